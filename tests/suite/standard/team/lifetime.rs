//! A team through a crash, a resume, a fork, a cancel and an unload.

use dsh_tests::{Remote, assert_has};

use super::*;

/// A lead whose teammate Ada has claimed #1 and is waiting for the model, as the lead is for Ada.
fn busy<'a>(dsh: &Dsh, remote: &'a Remote) -> Session<'a> {
    let lead = Session::create(remote, json!({}));
    let ada = spawn("ada", [task("claim", 1), json!(HANG)]);
    lead.send("run", &plan([add("one", &[]), add("two", &[1]), ada]));
    until_step(dsh, "ada", 1);
    until("the lead's answer", || {
        stored(dsh, "model.reply").iter().any(|reply| reply.to_string().contains("heard: "))
    });
    lead
}

fn open_sessions(remote: &Remote) -> usize {
    remote.call("host", "list", json!({ "point": "session.open" })).unwrap().as_array().unwrap().len()
}

#[test]
fn the_roster_the_board_and_unread_messages_survive_a_kill() {
    let dsh = team("");
    let first = Remote::start(&dsh, &[]);
    let lead = Session::create(&first, json!({}));
    let bob = spawn("bob", [task("claim", 2), json!("mine")]);
    let ada = spawn("ada", [task("claim", 1), json!(HANG)]);
    lead.run(&plan([add("one", &[]), add("two", &[]), bob]));
    lead.send("run", &plan([ada, wait()]));
    until_step(&dsh, "ada", 1);
    let id = lead.id.clone();
    // Ada is in mid-request, so this waits in memory. It is sent as a front end would call the tool.
    let tools = first.call("host", "list", json!({ "point": "tool" })).unwrap();
    let tool = tools.as_array().unwrap().iter().find(|tool| tool["name"] == "team_message").unwrap();
    let payload = json!({ "arguments": { "to": "ada", "text": plan([json!("got it")]) } });
    let call =
        json!({ "entry": tool["id"], "method": "invoke", "payload": payload, "context": { "session": id } });
    first.end(first.request(call)).unwrap();
    drop(first);

    let second = Remote::start(&dsh, &[]);
    let lead = Session::resume(&second, &id);
    assert_has(&shown(&lead), &["ada  failed", "bob  idle", "#1 [ready] one\n#2 [claimed by bob] two"]);
    assert_eq!(open_sessions(&second), 2, "Bob is not needed yet");
    lead.run(&plan([send("all", "back")]));
    let news = heard(&last(&dsh, "lead"));
    let failure = "ada: (ada has failed: the process ended.)\nIts claim on #1 is released.";
    assert_eq!(news[..2], ["bob: mine\n(bob is idle.)", failure]);
    assert_eq!(heard(&last(&dsh, "ada"))[1..], ["lead: PLAN [\"got it\"]", "lead: back"]);
    let bob = last(&dsh, "bob");
    assert_eq!((heard(&bob).len(), &bob.results()[0][..]), (2, "#2 [claimed by bob] two"));
}

#[test]
fn a_teammate_of_an_earlier_run_has_no_more_permission_than_its_lead_has_now() {
    let dsh = team("");
    let write = |path: &str| [json!(["write", { "file_path": path, "content": "x" }]), json!("tried")];
    let first = Remote::start(&dsh, &[]);
    let lead = Session::create(&first, json!({}));
    lead.slash("/permissions full-access").unwrap();
    lead.run(&plan([spawn("ada", write("../before"))]));
    assert!(dsh.work.join("../before").exists());
    let id = lead.id;
    first.finish().ok();

    let second = Remote::start(&dsh, &[]);
    let lead = Session::resume(&second, &id);
    let writes = |path| {
        lead.run(&plan([send("ada", &plan(write(path)))]));
        dsh.work.join(path).exists()
    };
    assert_eq!([writes("../after"), writes("inside")], [false, true]);
    lead.slash("/permissions read-only").unwrap();
    assert!(!writes("narrowed"));
    assert_eq!(last(&dsh, "ada").results().len(), 4);
}

#[test]
fn a_fork_has_the_board_and_none_of_the_teammates() {
    let dsh = team("");
    let remote = Remote::start(&dsh, &[]);
    let lead = Session::create(&remote, json!({}));
    let ada = spawn("ada", [task("claim", 1), task("done", 1), task("claim", 2), json!("half")]);
    lead.run(&plan([add("one", &[]), add("two", &[1]), ada]));
    let before = shown(&lead);
    let fork = Session::resume(&remote, &lead.slash("/fork").unwrap()["session"]);
    assert_eq!(shown(&fork), "There are no teammates.\n\n#1 [done by ada] one\n#2 [ready] two");

    fork.run(&plan([send("ada", "hello"), dismiss("ada"), spawn("ada", [task("claim", 2), json!("new")])]));
    assert!(last(&dsh, "lead").results()[3..5].iter().all(|result| result.contains("no teammate \"ada\"")));
    assert_eq!(last(&dsh, "ada").results(), ["#2 [claimed by ada] two"]);
    assert_eq!(shown(&lead), before);
}

#[test]
fn teammates_stop_with_their_lead_and_go_on_when_told() {
    for how in ["cancel", "clear", "/team stop", "close"] {
        let dsh = team("");
        let remote = Remote::start(&dsh, &[]);
        let lead = busy(&dsh, &remote);
        match how {
            "/team stop" => drop(lead.slash(how).unwrap()),
            _ => lead.call(how),
        }
        if how == "close" {
            until("the teammate to close", || open_sessions(&remote) == 0);
            Session::resume(&remote, &lead.id);
        }
        until("the teammate to stop", || shown(&lead).contains("ada  stopped"));
        assert_has(&shown(&lead), &["#1 [claimed by ada]"]);
        if how != "/team stop" {
            lead.call("when_idle");
            assert_eq!(stored(&dsh, "turn.start").len(), 2, "{how} woke somebody");
        }

        lead.run(&plan([send("ada", &plan([task("done", 1), json!("finished")]))]));
        let news = heard(&last(&dsh, "lead"));
        assert_eq!(news, ["ada: (ada was stopped before it finished.)", "ada: finished\n(ada is idle.)"]);
        assert_has(&shown(&lead), &["#1 [done by ada] one\n#2 [ready] two"]);
    }
}

#[test]
fn unloading_closes_the_teammates_and_leaves_nothing() {
    let dsh = team("");
    let remote = Remote::start(&dsh, &[]);
    let lead = busy(&dsh, &remote);
    remote.change("unmount", json!({ "id": "team" })).unwrap();
    lead.call("when_idle");
    assert_eq!(open_sessions(&remote), 1);
    assert!(stored(&dsh, "turn.end").iter().any(|end| end["data"]["outcome"] == "cancelled"));
    for point in ["tool", "prompt.section", "slash", "turn.before", "turn.after"] {
        let entries = remote.call("host", "list", json!({ "point": point })).unwrap();
        assert!(entries.as_array().unwrap().iter().all(|entry| entry["row"] != "team"), "{point}");
    }
    assert!(!remote.inspect()["calls"].to_string().contains("when_"));

    remote.change("mount", json!({ "id": "team", "use": "team" })).unwrap();
    assert_has(&shown(&lead), &["ada  stopped", "#1 [claimed by ada]"]);
}

#[test]
fn what_a_dismissed_teammate_had_not_read_goes_back_to_the_lead() {
    let dsh = team("");
    let remote = Remote::start(&dsh, &[]);
    let lead = Session::create(&remote, json!({}));
    let running = lead.send("run", &plan([spawn("ada", [json!(HANG)]), json!(HANG)]));
    until_step(&dsh, "ada", 0);
    until_step(&dsh, "lead", 1);
    remote.call("agents", "halt", json!({ "session": lead.id, "turn": 1 })).unwrap();
    remote.end(running).unwrap();
    lead.run(&plan([send("ada", "the walrus is blue"), dismiss("ada"), json!("done")]));
    let result = last(&dsh, "lead").results().pop().unwrap();
    assert_eq!(result, "ada is dismissed.\n\nada had not read this, from lead:\nthe walrus is blue");
}
