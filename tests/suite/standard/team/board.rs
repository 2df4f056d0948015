//! The task board.

use std::sync::Barrier;

use dsh_tests::{Remote, assert_has, fixture_row};

use super::*;

#[test]
fn of_six_teammates_that_claim_at_once_one_gets_the_task() {
    let names = ["a", "b", "c", "d", "e", "f"];
    let start = Barrier::new(names.len());
    let model = Model::new(move |request| {
        if asker(request) != "lead" && request.results().len() < 2 {
            start.wait();
        }
        follow(request)
    });
    let dsh = team_with(model, "");
    let any = json!(["team_task", { "action": "claim" }]);
    let tasks = ["prize", "two", "three", "four"].map(|title| add(title, &[]));
    let racers = names.map(|name| spawn(name, [task("claim", 1), any.clone(), json!("over")]));
    dsh.invoke(&["run", &plan(tasks.into_iter().chain(racers))]).ok();

    let results = names.map(|name| last(&dsh, name).results());
    let winners: Vec<_> = names.iter().zip(&results).filter(|(_, got)| got[0].ends_with("] prize")).collect();
    let [(winner, _)] = winners[..] else { panic!("{results:?}") };
    let refusal = format!("#1 cannot be claimed: it is claimed by {winner}");
    assert_eq!(results.iter().filter(|got| got[0].contains(&refusal)).count(), 5, "{results:?}");
    assert_eq!(results.iter().filter(|got| got[1].contains("no task is ready")).count(), 3, "{results:?}");
    let claims = stored(&dsh, "team.task").into_iter().filter(|event| event["data"]["status"] == "claimed");
    assert_eq!(claims.map(|event| event["data"]["id"].clone()).collect::<Vec<_>>(), [1, 2, 3, 4]);
}

#[test]
fn dependencies_order_the_work_and_bad_changes_are_refused() {
    let depend = |id, on| json!(["team_task", { "action": "edit", "id": id, "depends_on": [on] }]);
    let detail = json!(["team_task", { "action": "edit", "id": 2, "details": "In full." }]);
    let (steps, expected): (Vec<_>, Vec<_>) = [
        (add(" lay\nbricks\u{7} ", &[]), "#1 [ready] lay bricks"),
        (add("roof", &[1]), "#2 [blocked by #1] roof"),
        (add("paint", &[2, 2]), "#3 [blocked by #2] paint"),
        (add("lost", &[9]), "there is no task #9"),
        (add(" ", &[]), "give a title"),
        (depend(1, 3), "#1 cannot depend on #3: that would be a cycle"),
        (depend(1, 1), "a cycle"),
        (task("claim", 2), "it is blocked by #1"),
        (task("done", 1), "you have no claim on #1"),
        (task("remove", 2), "#2 is needed by #3"),
        (task("remove", 3), "#3 [removed]"),
        (add("tiles", &[]), "#4 [ready]"),
        (task("claim", 1), "#1 [claimed by lead]"),
        (depend(1, 4), "cannot change"),
        (task("remove", 1), "release it first"),
        (task("done", 1), "Ready: #2, #4"),
        (detail, "#2 [ready] roof"),
        (task("claim", 2), "#2 [claimed by lead] roof\nIn full."),
        (spawn("ada", [task("done", 2), task("release", 2), json!("no")]), "ada is working"),
        (wait(), "New messages follow."),
        (task("release", 2), "#2 [ready]"),
        (
            json!(["team_task", { "action": "list" }]),
            "#1 [done by lead] lay bricks\n#2 [ready] roof\n#4 [ready] tiles",
        ),
    ]
    .into_iter()
    .unzip();
    let dsh = team("");
    dsh.invoke(&["run", &plan(steps)]).ok();
    let results = last(&dsh, "lead").results();
    assert_eq!(results.len(), expected.len());
    results.iter().zip(expected).for_each(|(result, part)| assert_has(result, &[part]));
    assert!(last(&dsh, "ada").results().iter().all(|result| result.contains("you have no claim on #2")));
}

#[test]
fn a_failed_or_dismissed_teammate_loses_its_claim_and_an_idle_one_keeps_it() {
    // With a user there, the lead's turn does not wait for the teammate that hangs.
    let dsh = team(&fixture_row("user", "agent", "user", "config.answers = []"));
    let remote = Remote::start(&dsh, &[]);
    let lead = Session::create(&remote, json!({}));
    let mates = [("ada", 1, FAIL), ("bob", 2, "later"), ("cy", 3, HANG)]
        .map(|(name, id, end)| spawn(name, [task("claim", id), json!(end)]));
    lead.send("run", &plan(["one", "two", "three"].map(|title| add(title, &[])).into_iter().chain(mates)));
    until_step(&dsh, "cy", 1);
    until("both reports", || heard(&last(&dsh, "lead")).len() == 2);
    lead.send("steer", &plan([dismiss("cy"), send("cy", "hello")]));
    until_step(&dsh, "lead", 8);
    lead.call("when_idle");

    let request = last(&dsh, "lead");
    assert_eq!(request.results()[6], "cy is dismissed. Its claim on #3 is released.");
    assert_has(&request.results()[7], &["there is no teammate \"cy\"; the team is: lead, ada, bob"]);
    assert_has(&heard(&request).concat(), &["ada has failed", "provider refuses", "claim on #1 is released"]);
    let board = "#1 [ready] one\n#2 [claimed by bob] two\n#3 [ready] three";
    assert_has(&shown(&lead), &["ada  failed", "bob  idle", board]);
}

#[test]
fn events_of_version_1_open_and_later_ones_are_refused() {
    let dsh = team("");
    let remote = Remote::start(&dsh, &[]);
    let [lead, other] = [(); 2].map(|()| Session::create(&remote, json!({})));
    let append = |kind: &str, data: Value| {
        remote.call("log", "append", json!({ "session": lead.id, "type": kind, "data": data })).unwrap();
    };
    append("team.join", json!({ "name": "ada", "session": other.id, "lead": lead.id, "version": 1 }));
    append("team.join", json!({ "name": "bob", "session": "gone", "lead": lead.id, "version": 1 }));
    append("team.message", json!({ "from": "lead", "to": ["ada", "bob"], "text": "go", "version": 1 }));
    append(
        "team.task",
        json!({ "id": 1, "title": "t", "details": "d", "depends_on": [], "status": "claimed", "owner": "ada",
            "version": 1 }),
    );
    append(
        "team.report",
        json!({ "name": "ada", "outcome": "done", "events": 1, "text": "ok", "version": 1 }),
    );
    append("team.leave", json!({ "name": "bob", "version": 1 }));
    let roster = format!("ada  idle     session {}", other.id.as_str().unwrap());
    assert_eq!(shown(&lead), format!("{roster}\n\n#1 [claimed by ada] t"));

    // The sample names a session that is not the lead's to drive.
    lead.run(&plan([send("ada", "hello")]));
    assert_eq!(heard(&last(&dsh, "lead")), ["ada: ok"]);
    assert_has(&dsh.results()[0], &["is not nested in this one"]);

    append("team.task", json!({ "version": 2 }));
    assert_has(&lead.slash("/team").unwrap_err(), &["needs a later dsh"]);
}
