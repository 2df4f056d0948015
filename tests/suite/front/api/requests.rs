//! The body of a past request, which is called exact only if it is what the provider got.

use std::sync::atomic::{AtomicUsize, Ordering};

use dsh_tests::{Dsh, Model, Reply, assert_has, until};
use serde_json::{Value, json};

use super::{Web, obedient};
use crate::models::servers::{ADAPTERS, answer, calls, text};

/// The start of a GIF of one pixel, and the same in Base64.
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\0\0";
const ENCODED_GIF: &str = "R0lGODlhAQABAAAA";

/// Its model thinks before each reply, in any dialect. It reads two images, is overloaded once, and then
/// delegates. After that it only answers.
fn eventful() -> Dsh {
    let steps = AtomicUsize::new(0);
    let dsh = Dsh::with(Model::new(move |request| {
        let step = steps.fetch_add(1, Ordering::SeqCst);
        let said = match step {
            0 => calls([("read", json!({ "file_path": "dot" })), ("read", json!({ "file_path": "dot" }))]),
            1 => return Reply::refusal(503, "overloaded"),
            2 => calls([("subagent", json!({ "description": "a task", "prompt": "look around" }))]),
            _ => text("done"),
        };
        answer(request, &said, step)
    }));
    dsh.file("dot", GIF);
    dsh
}

/// The route of each request of a session, with those of a subagent in the place where it began.
fn request_paths(web: &Web, session: &str) -> Vec<String> {
    let events = web.export(session);
    let own = events.iter().enumerate().take_while(|(at, event)| event["seq"] == *at);
    let paths_of = |(seq, event): (usize, &Value)| match event["type"].as_str().unwrap() {
        "model.request" | "side.request" => vec![format!("sessions/{session}/requests/{seq}")],
        "subagent.start" => request_paths(web, event["data"]["session"].as_str().unwrap()),
        _ => Vec::new(),
    };
    own.flat_map(paths_of).collect()
}

#[track_caller]
fn assert_all_exact(dsh: &Dsh, web: &Web, session: &str) {
    let paths = request_paths(web, session);
    assert_eq!(paths.len(), dsh.requests().len());
    for (path, request) in paths.iter().zip(dsh.requests()) {
        assert_eq!(web.get(path), json!({ "exact": true, "body": request.text }), "{}", request.target);
    }
}

#[test]
fn every_dialect_gives_the_bytes_that_its_provider_got() {
    for adapter in ADAPTERS {
        let dsh = eventful();
        let flags = ["--adapter", adapter, "--model", "m", "--set", "retry.first_wait_ms=1"];
        let web = Web::start(&dsh, &flags);
        let id = web.create();
        let command = |name: &str, args: &str| {
            web.ok(&format!("POST commands/{name}"), json!({ "session": id, "args": args }))
        };
        let run = |text: &str| assert_eq!(web.run(&id, text)["outcome"], "done", "{adapter}");

        let with_image = json!({ "text": "the \"海象\"\n", "images": [ENCODED_GIF], "wait": true });
        assert_eq!(web.ok(&format!("POST sessions/{id}/messages"), with_image)["outcome"], "done");
        command("effort", "high");
        // An adapter keeps a history of this size in several chunks.
        run(&"a walrus ".repeat(8000));
        run("a seal");
        command("rewind", "3 conversation");
        command("effort", "low");
        run("an orca");
        command("compact", "");
        command("model", "other");
        run("a narwhal");
        command("effort", "off");

        let log = json!(web.export(&id)).to_string();
        assert_has(
            &log,
            &["model.failure", "subagent.start", "context.rewind", "side.request", "context.summary"],
        );
        let requests = dsh.requests();
        assert_eq!(requests[2].text.matches(ENCODED_GIF).count(), 3, "{adapter}");
        assert_has(&requests[2].text, &["pondering"]);
        assert_eq!(requests.last().unwrap().body["model"], "other");
        assert_all_exact(&dsh, &web, &id);
        drop(web);
        assert_all_exact(&dsh, &Web::start(&dsh, &flags), &id);
    }
}

#[test]
fn a_body_that_cannot_be_proven_says_why() {
    let dsh = obedient();
    let web = Web::start(&dsh, &["--set", "llm.seed=1"]);
    let id = web.create();
    web.run(&id, "the seal");
    web.queue(&id, "hang");
    until("the second request", || dsh.requests().len() == 2);
    web.post(&format!("sessions/{id}/cancel"));
    let [whole, stopped] = &request_paths(&web, &id)[..] else { panic!("there are not two requests") };
    let verdict = |web: &Web, path: &str| {
        let reply = web.get(path);
        json!([reply["exact"], reply["code"]])
    };
    assert_eq!(verdict(&web, whole), json!([true, null]));
    assert_eq!(verdict(&web, stopped), json!([false, "unchecked"]));
    drop(web);

    // The body is as long as before.
    let web = Web::start(&dsh, &["--set", "llm.seed=2"]);
    assert_eq!(web.get(whole)["body"].as_str().unwrap().len(), dsh.requests()[0].text.len());
    assert_eq!(verdict(&web, whole), json!([false, "changed"]));
    web.post("plugins/deepseek/disable");
    assert_eq!(verdict(&web, whole), json!([false, "unavailable"]));
}
