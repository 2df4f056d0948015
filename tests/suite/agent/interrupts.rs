//! What Ctrl+C keeps, and what it drops.

use dsh_tests::{Dsh, KEY, Remote, Reply, chunk, fixture_row, until};
use rustix::process::Signal;
use serde_json::json;

use super::{Session, done};

#[test]
fn a_commands_output_so_far_is_kept_and_passes_the_hooks() {
    let withheld =
        "The tool ran, but its result is withheld: the hook `hook` of row `policy` failed: told to fail";
    let policy = fixture_row("policy", "agent", "hook", "required = true\nconfig.act = 'fail_after'");
    for (config, start) in [("", "begun\n[secret 1 hidden by dsh]\n"), (&policy, withheld)] {
        // The spill file shows when the output has come through.
        let dsh = Dsh::new([Reply::bash("echo begun; cat keys; seq 20000; sleep 600"), done()]);
        dsh.file("keys", format!("{KEY}\n"));
        dsh.configure(config);
        let mut running = dsh.start(&["run", "go"]);
        running.close_stdin();
        until("the output", || {
            let mut folders = std::fs::read_dir(dsh.home.join("spill")).into_iter().flatten().flatten();
            folders.any(|folder| folder.path().read_dir().is_ok_and(|files| files.count() > 0))
        });
        running.signal(Signal::INT);
        running.wait().exits(130);
        dsh.run(&["--continue"]).ok();
        let [result] = &dsh.results()[..] else { panic!("expected one result") };
        assert!(result.starts_with(start), "{result}");
        assert!(result.ends_with("when the turn was cancelled."), "{result}");
        assert!(!format!("{:?}", dsh.events()).contains(KEY));
    }
}

#[test]
fn the_text_of_a_reply_so_far_is_kept_and_half_a_call_is_not() {
    let call = json!([{ "index": 0, "id": "a", "function": { "name": "bash", "arguments": "{" } }]);
    let half = Reply::raw([chunk(json!({ "content": "so far", "tool_calls": call }), None)]).then_hang();
    let dsh = Dsh::new([half, done()]);
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let feed = remote.begin("log", "subscribe", json!({ "session": session.id }));
    session.send("run", "first");
    until("the delta", || format!("{:?}", remote.items(feed)).contains("so far"));
    session.call("cancel");
    let reply = &dsh.events_of("model.reply")[0]["data"];
    assert_eq!([&reply["stop"], &reply["model"]], ["interrupted", "deepseek-flash"]);
    assert_eq!(reply["content"], json!([{ "type": "text", "text": "so far" }]));
    session.run("second");
    assert_eq!(dsh.requests()[1].texts("assistant"), ["so far"]);
}
