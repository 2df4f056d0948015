//! A client's branches.

use dsh_tests::{Dsh, Model, Reply};
use serde_json::{Value, json};

use super::client::Client;
use super::{endless, has_delta};

#[test]
fn branches_run_side_by_side_with_the_clients_tools_and_answers() {
    let dsh = Dsh::with(Model::new(|request| match request.texts("user").last().unwrap().as_str() {
        "hang" => endless(),
        "order" if request.results().is_empty() => Reply::call("order", json!({})),
        _ => Reply::text("Done."),
    }));
    let mut client = Client::start(&dsh, &[]);
    let settings = json!({ "permissions": "careful" });
    let session = client
        .create(json!({ "settings": settings, "tools": [{ "name": "order" }], "answers": ["approvals"] }));
    let first = client.run(&session, "hello");
    client.result(first);
    let [slow, quick] = ["slow", "quick"].map(|description| {
        client.call("branch.open", json!({ "session": session, "description": description }))
    });
    let about = |branch: &Value| json!({ "session": session, "branch": branch["branch"] });
    let saying =
        |branch: &Value, text: &str| json!({ "session": session, "branch": branch["branch"], "text": text });

    let hanging = client.send("branch.run", saying(&slow, "hang"));
    assert_eq!(client.take(has_delta)["params"]["session"], slow["branch"]);
    let ordering = client.send("branch.run", saying(&quick, "order"));
    let approval = client.asked("user.ask");
    assert_eq!([&approval["params"]["session"], &approval["params"]["root"]], [&quick["branch"], &session]);
    client.reply(&approval, json!({ "chosen": ["once"] }));
    let call = client.asked("tool.call");
    assert_eq!(
        ["session", "branch", "cwd"].map(|key| &call["params"][key]),
        [&session, &quick["branch"], &quick["cwd"]]
    );
    client.reply(&call, json!({ "text": "ordered" }));
    assert_eq!(client.result(ordering)["answer"], "Done.");
    let events = client.events(ordering);
    assert!(events.iter().all(|event| event["type"] != "context.message"));
    assert_eq!(events.last().unwrap()["type"], "turn.end");

    client.call("request.cancel", json!({ "id": hanging }));
    assert_eq!(client.result(hanging)["outcome"], "cancelled");
    assert_eq!(client.events(hanging).last().unwrap()["type"], "turn.end");
    let hanging = client.send("branch.run", saying(&slow, "hang"));
    client.take(|message| has_delta(message) && message["params"]["request"] == hanging);
    client.call("session.cancel", json!({ "session": session }));
    assert_eq!(client.result(hanging)["outcome"], "cancelled");

    let other = client.create(json!({}));
    let foreign = json!({ "session": other, "branch": slow["branch"], "text": "hi" });
    assert_eq!(client.refused("branch.run", foreign), "-32000 not_found");
    client.call("branch.discard", about(&slow));
    assert_eq!(client.refused("branch.diff", about(&slow)), "-32000 not_found");
    assert_eq!(client.call("branch.adopt", about(&quick))["result"]["answer"], "Done.");
    let last = client.run(&session, "bye");
    client.result(last);
    assert_eq!(dsh.requests().pop().unwrap().texts("user"), ["hello", "order", "bye"]);
    assert_eq!(client.call("session.list", json!({}))["sessions"].as_array().unwrap().len(), 2);
}
