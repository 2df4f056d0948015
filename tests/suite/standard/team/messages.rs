//! Teammates and their messages.

use dsh_tests::{Remote, assert_has, fixture_row};

use super::*;

fn team_tools(request: &Request) -> Vec<String> {
    let mut tools = request.tools();
    tools.retain(|tool| tool.starts_with("team"));
    tools.sort();
    tools
}

#[test]
fn teams_are_off_by_default() {
    let dsh = Dsh::new([Reply::text("done")]);
    dsh.run(&[]).ok();
    assert_eq!(team_tools(&dsh.requests()[0]), [""; 0]);
}

#[test]
fn a_run_waits_for_its_teammates_and_its_answer_has_their_news() {
    // Ada works only once the lead has tried to answer.
    let (answered, gate) = std::sync::mpsc::channel();
    let gate = std::sync::Mutex::new(gate);
    let model = Model::new(move |request| {
        match (&*asker(request), request.results().len()) {
            ("lead", 1) => drop(answered.send(())),
            ("ada", 0) => gate.lock().unwrap().recv().unwrap(),
            _ => {}
        }
        follow(request)
    });
    let dsh = team_with(model, "");
    let work =
        [json!(["write", { "file_path": "a.txt", "content": "a" }]), spawn("eve", []), json!("written")];
    let outcome = dsh.invoke(&["run", &plan([spawn("Ada", work), json!("too early")])]).ok();
    assert_eq!(outcome.out, "heard: ada: written\n(ada is idle.)\n");
    assert!(dsh.work.join("a.txt").exists());

    let ada = last(&dsh, "ada");
    assert_eq!(team_tools(&last(&dsh, "lead")), ["team_message", "team_task", "teammate"]);
    assert_eq!(team_tools(&ada), ["team_message", "team_task"]);
    assert_eq!((ada.texts("user").len(), dsh.logs().len()), (1, 2));
    let [start] = &stored(&dsh, "subagent.start")[..] else { panic!("expected one start") };
    let call = stored(&dsh, "tool.call").into_iter().find(|call| call["data"]["name"] == "teammate").unwrap();
    assert_eq!((&start["parent"], &start["data"]["description"]), (&call["seq"], &json!("ada")));
}

#[test]
fn messages_reach_a_name_the_lead_or_all_and_wake_the_idle() {
    let dsh = team(&format!(
        "config.max_teammates = 2\n{}",
        fixture_row("user", "agent", "user", "config.answers = []")
    ));
    let remote = Remote::start(&dsh, &[]);
    let lead = Session::create(&remote, json!({}));
    let (steps, expected): (Vec<_>, Vec<_>) = [
        (wait(), "No teammate is working."),
        (send("all", "anyone?"), "you have no teammates"),
        (spawn("ada", [wait(), json!("woken")]), "ada is working"),
        (spawn("ADA", []), "is taken"),
        (spawn("all", []), "is taken"),
        (spawn("a b", []), "a name has"),
        (spawn("bob", [json!("ready")]), "bob is working"),
        (spawn("cy", []), "full at 2 (max_teammates)"),
        (send("lead", "me"), "you are lead"),
        (send("ada", " "), "is empty"),
    ]
    .into_iter()
    .unzip();
    // With a user there, the turn ends while Ada still waits.
    lead.run(&plan(steps));
    let results = last(&dsh, "lead").results();
    expected.iter().enumerate().for_each(|(at, part)| assert_has(&results[at], &[part]));
    until("Bob's answer and Ada's wait", || {
        heard(&last(&dsh, "lead")).len() == 1 && dsh.requests().iter().any(|it| asker(it) == "ada")
    });

    lead.run(&plan([send("@Bob", &plan([send("all", "news"), send("lead", "psst"), json!("told")]))]));
    until("all answers", || heard(&last(&dsh, "lead")).len() == 5);
    let mut news = heard(&last(&dsh, "lead"));
    news.sort();
    let expected = [
        "ada: woken\n(ada is idle.)",
        "bob: news",
        "bob: psst",
        "bob: ready\n(bob is idle.)",
        "bob: told\n(bob is idle.)",
    ];
    assert_eq!(news, expected);
    let ada = last(&dsh, "ada");
    assert_eq!(
        (&ada.results()[0][..], &heard(&ada)[1..]),
        ("New messages follow.", &["bob: news".into()][..])
    );
}

#[test]
fn a_ping_pong_ends_at_the_limit_until_the_next_prompt() {
    let model = Model::new(|request| {
        let latest = request.messages().last().unwrap();
        match latest["content"].as_str().unwrap().ends_with("]\nping") {
            true => {
                let to = if asker(request) == "ada" { "bob" } else { "ada" };
                Reply::call("team_message", json!({ "to": to, "text": "ping" }))
            }
            false => follow(request),
        }
    });
    let dsh = team_with(model, "config.max_messages = 7");
    let remote = Remote::start(&dsh, &[]);
    let lead = Session::create(&remote, json!({}));
    lead.run(&plan([spawn("ada", []), spawn("bob", [])]));
    for total in [9, 16] {
        assert_eq!(lead.run(&plan([send("ada", "ping")]))["outcome"], "done");
        assert_eq!(stored(&dsh, "team.message").len(), total);
    }
    assert_has(&last(&dsh, "ada").results().pop().unwrap(), &["not sent", "7 messages (max_messages)"]);
}

#[test]
fn a_teammate_has_the_leads_model_and_mode_and_asks_the_leads_user() {
    let user = fixture_row("user", "agent", "user", "config.answers = ['once']");
    let dsh = team(&format!("{user}[plugins.modes.config.modes.few]\ntools = ['team/*', 'write']\n"));
    let remote = Remote::start(&dsh, &[]);
    let lead = Session::create(&remote, json!({}));
    for line in ["/model other-model", "/mode few", "/permissions approval always"] {
        lead.slash(line).unwrap();
    }
    let write = json!(["write", { "file_path": "a.txt", "content": "a" }]);
    lead.run(&plan([spawn("ada", [write, json!("written")]), wait()]));
    let ada = last(&dsh, "ada");
    assert_eq!((&ada.body["model"], ada.tools().len()), (&json!("other-model"), 3));
    assert_eq!(dsh.asked().len(), 1);
    assert_has(&dsh.asked()[0].to_string(), &["a.txt"]);
    assert!(dsh.work.join("a.txt").exists());

    lead.slash("/model third-model").unwrap();
    lead.run(&plan([send("ada", "again"), wait()]));
    assert_eq!(last(&dsh, "ada").body["model"], "third-model");
}

#[test]
fn a_teammate_does_not_wait_for_a_lead_that_waits_for_it() {
    let dsh = team("");
    let task = plan([spawn("ada", [wait(), "gave up".into()]), "my part is done".into()]);
    assert_has(&dsh.invoke(&["run", &task]).ok().out, &["gave up"]);
    assert_has(&last(&dsh, "ada").results()[0], &["Everybody is waiting"]);
}
