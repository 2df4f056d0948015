//! Choosing a loop for one session.

use dsh_tests::{Dsh, Model, Remote, Reply, Session, assert_has};
use serde_json::{Value, json};

/// A row `mine` beside the profile's loop, which gives this answer without a model.
fn own_loop(answer: &str, rest: &str) -> String {
    format!(
        "[plugins.mine]\nuse = 'script'\nentry_prefix = 'mine/'\n{rest}\n[plugins.mine.config]\nprovides = ['loop']\n\
         source = '''host.provide('loop', {{ turn: () => ({{ outcome: 'done', answer: '{answer}' }}) }})'''\n"
    )
}

fn answering() -> Dsh {
    Dsh::with(Model::new(|request| Reply::text(&format!("{} asked", request.texts("user").len()))))
}

fn text(effect: Result<Value, String>) -> String {
    effect.unwrap()["text"].as_str().unwrap().to_owned()
}

#[test]
fn the_flag_starts_a_bundled_loop_which_a_resume_and_a_fork_keep() {
    let dsh = answering();
    assert_has(&dsh.run(&["--loop", "nonesuch"]).exits(2).err, &["no loop \"nonesuch\"", "loop-reflect"]);
    assert!(dsh.logs().is_empty());

    assert_eq!(dsh.run(&["--loop", "loop-reflect"]).ok().out, "2 asked\n");
    let id = dsh.events()[0]["data"]["id"].as_str().unwrap().to_owned();
    assert_eq!(dsh.run(&["--resume", &id]).ok().out, "4 asked\n");
    let fork = dsh.invoke(&["session", "fork", &id]).ok().out;
    assert_eq!(dsh.run(&["--resume", fork.trim()]).ok().out, "6 asked\n");
    assert_eq!(dsh.run(&["--resume", &id, "--loop", "loop"]).ok().out, "5 asked\n");
    assert_eq!(dsh.run(&["--resume", &id]).ok().out, "6 asked\n");
}

#[test]
fn many_sessions_choose_at_once_and_keep_the_profiles_limits() {
    let dsh = Dsh::with(Model::new(|_| Reply::calls([("bash", json!({ "command": "echo $RANDOM" }))])));
    dsh.configure("plugins.loop.config.max_steps = 1");
    let remote = Remote::start(&dsh, &[]);
    let on_demand = || {
        let rows = remote.inspect()["rows"].as_array().unwrap().clone();
        rows.iter().filter(|row| row["manifest"]["name"] == "loop-reflect").count()
    };
    let sessions = [(); 8].map(|()| Session::create(&remote, json!({})));
    assert_has(&text(sessions[0].slash("/loop")), &["* loop-default", "  loop-reflect"]);
    assert_eq!(on_demand(), 0);
    let choose = |session: &Session| {
        let (payload, context) = (json!({ "name": "loop-reflect" }), json!({ "session": session.id }));
        remote.request(
            json!({ "service": "agents", "method": "choose_loop", "payload": payload, "context": context }),
        )
    };
    for call in sessions.each_ref().map(choose) {
        remote.end(call).unwrap();
    }
    assert_eq!(on_demand(), 1);
    assert_has(&text(sessions[7].slash("/loop")), &["* loop-reflect"]);
    assert_has(&sessions[0].run("go").to_string(), &["limit of 1 steps"]);

    dsh.configure("plugins.loop.config.max_steps = 2");
    remote.change("reload", json!({})).unwrap();
    assert_has(&sessions[1].run("go").to_string(), &["limit of 2 steps"]);
}

#[test]
fn a_row_of_the_users_is_inherited_reloaded_and_missed() {
    let dsh = answering();
    dsh.configure(&own_loop("first", "lazy = true"));
    let remote = Remote::start(&dsh, &[]);
    let parent = Session::create(&remote, json!({}));
    let nested_in = |outer: &Session| Session::create(&remote, json!({ "parent": { "session": outer.id } }));
    let child = nested_in(&parent);
    let grandchild = nested_in(&child);
    assert_eq!(text(parent.slash("/loop mine")), "The loop is now mine.");
    assert_eq!(grandchild.run("go")["answer"], "first");
    assert_eq!(Session::create(&remote, json!({})).run("go")["answer"], "1 asked");
    child.slash("/loop loop-default").unwrap();
    assert_has(&grandchild.run("go").to_string(), &["asked"]);

    // The turn begins while the row restarts, and waits for it.
    dsh.configure(&own_loop("second", ""));
    remote.change("reload", json!({})).unwrap();
    remote.call("host", "restart", json!({ "id": "mine" })).unwrap();
    dsh_tests::until("a turn of the new row", || {
        let result = parent.run("go");
        assert!(
            result["answer"] == "second" || result.to_string().contains("stopped during the call"),
            "{result}"
        );
        result["answer"] == "second"
    });

    let requests = dsh.requests().len();
    for config in [own_loop("third", "enabled = false"), String::new()] {
        dsh.configure(&config);
        remote.change("reload", json!({})).unwrap();
        let result = parent.run("go");
        assert_eq!(result["outcome"], "failed");
        assert_has(result["reason"].as_str().unwrap(), &["mine", "/loop NAME", "loop-default, "]);
    }
    assert_eq!(dsh.requests().len(), requests);
    assert_has(&text(parent.slash("/loop")), &["\"mine\", is gone"]);
    parent.slash("/loop loop-default").unwrap();
    assert_eq!(parent.run("go")["outcome"], "done");
}

#[test]
fn a_log_cannot_name_a_plugin_that_the_profile_does_not_have() {
    let dsh = answering();
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    let rows = remote.inspect()["rows"].as_array().unwrap().len();
    let library = dsh_tests::fixture_use("agent", "verdict");
    for name in [library.as_str().unwrap(), "script", "tools", ""] {
        let choice = json!({ "session": session.id, "type": "loop.choice", "data": { "name": name } });
        remote.call("log", "append", choice).unwrap();
        assert_has(&session.run("go").to_string(), &["there is no loop"]);
    }
    assert_has(&session.slash("/loop script").unwrap_err(), &["there is no loop"]);
    assert_eq!(remote.inspect()["rows"].as_array().unwrap().len(), rows);
}
