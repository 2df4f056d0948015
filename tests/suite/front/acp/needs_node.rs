//! The official TypeScript SDK as the client.

use std::process::Command;

use dsh_tests::{binary, repository};

use super::*;

#[test]
#[ignore = "needs Node.js; scripts/test-all runs it"]
fn the_official_sdk_completes_a_permission_request_a_cancel_and_a_load() {
    let modules = std::env::var("DSH_TEST_NODE_MODULES").expect("DSH_TEST_NODE_MODULES names a node_modules");
    let dsh = Dsh::new([
        escalated("echo allowed > ../outside"),
        Reply::call("write", json!({ "file_path": "a", "content": "a\n" })),
        Reply::text("Written."),
        escalated("touch ../never"),
        Reply::text("Loaded."),
    ]);
    let mut node = Command::new("node");
    node.arg(repository().join("tests/acp/client.mjs")).arg(modules).arg(binary());
    let output = node.current_dir(&dsh.work).env_clear().envs(&dsh.env).output().unwrap();
    // The SDK reports on stderr any message that does not fit its schema.
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stderr)), (Some(0), ""));
    let seen: Value = serde_json::from_slice(&output.stdout).unwrap();
    let updates = |part: &str| seen[part].as_array().unwrap();

    assert_eq!(seen["stops"], json!(["end_turn", "cancelled", "end_turn"]));
    assert_eq!(each(&calls(updates("live")), "status"), ["completed", "completed", "failed"]);
    assert_eq!(calls(updates("loaded")), calls(updates("live")));
    assert_eq!(joined(updates("loaded"), "user_message_chunk"), "allowcancel");
    assert_eq!(said(updates("loaded")), "Written.Loaded.");
    assert_eq!(["outside", "never"].map(|it| dsh.work.with_file_name(it).exists()), [true, false]);
}
