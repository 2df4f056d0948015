//! The agent's own Rust plugins.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, binary};
use serde_json::json;

use super::{CREATOR, named, user};

fn source(body: &str) -> Reply {
    let content = format!(
        "use dsh_sdk::{{Host, NoConfig, Plugin, Result}};
         async fn start(host: Host, _: NoConfig) -> Result<()> {{
             dsh_services::tools::Tool::new(\"process_id\", \"Tells its process.\").add(&host, async |_: NoConfig| {body});
             Ok(())
         }}
         dsh_sdk::export!(Plugin::new(\"teller\", start));"
    );
    Reply::call("write", json!({ "file_path": "teller/src/lib.rs", "content": content }))
}

#[test]
#[ignore = "builds a crate with cargo; run scripts/test-all"]
fn needs_cargo_a_rust_plugin_is_written_built_mounted_called_and_installed() {
    let mount = || Reply::call("plugin_mount", json!({ "path": "teller" }));
    let call = || Reply::call("process_id", json!({}));
    let mut dsh = Dsh::new([
        named("plugin_new", "teller"),
        source("Ok(absent)"),
        mount(),
        source("Ok(std::process::id().to_string())"),
        mount(),
        call(),
        named("plugin_install", "teller"),
        call(),
        Reply::text("done"),
    ]);
    // Shared with scripts/check-scaffolds, so that the dependencies are built once.
    let target = binary().ancestors().nth(2).unwrap().join("scaffolds");
    fs::create_dir_all(&target).unwrap();
    for (name, folder) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
        dsh.set(name, env::var(name).unwrap_or_else(|_| format!("{}/{folder}", env::var("HOME").unwrap())));
    }
    dsh.set("CARGO_TARGET_DIR", target.display().to_string());
    dsh.set("CARGO_NET_OFFLINE", "true");
    dsh.configure(&format!("plugins.sandbox.config.writable = [{target:?}]\n{}", user(&["once", "once"])));
    let remote = Remote::start(&dsh, &CREATOR);
    let turn = Session::create(&remote, json!({})).send("run", "go");
    let began = Instant::now();
    while dsh.requests().len() < 6 && began.elapsed() < Duration::from_secs(1200) {
        thread::sleep(Duration::from_millis(100));
    }
    assert_eq!(remote.end(turn).unwrap()["answer"], "done");

    let [made, _, broken, _, mounted, apart, installed, within] = dsh.results().try_into().unwrap();
    assert_has(&made, &["teller/src/lib.rs"]);
    assert_has(&broken, &["the build failed", "cannot find value `absent`", "src/lib.rs:3"]);
    assert_has(&mounted, &["runs in row `teller`", "tool `process_id`"]);
    assert_has(&installed, &["Installed `teller`", "tool `process_id`"]);
    assert_ne!(apart.parse::<u32>().unwrap(), remote.pid());
    assert_eq!(within, remote.pid().to_string());
    let asked = dsh.asked()[0].to_string();
    assert_has(&asked, &["teller/Cargo.toml", "std::process::id()", "serde_json@"]);
    assert!(!asked.contains("plugin-api/sdk/src"), "{asked}");
}
