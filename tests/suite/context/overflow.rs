//! A provider whose window is smaller than dsh thinks.

use std::sync::Mutex;

use dsh_tests::{Dsh, Model, Remote, Reply, Session, assert_has};
use serde_json::json;

use super::{counted, is_side, last, output, provider, shown, sides, tokens, too_long, wordy};

#[test]
fn one_overflow_teaches_the_real_window() {
    let dsh =
        provider(20_000, (0..12).map(|at| Reply::calls([output(at, 12_000)])).collect(), Reply::text("gist"));
    let remote = Remote::start(&dsh, &["--set", "deepseek.max_tokens=1000"]);
    let session = Session::create(&remote, json!({}));
    assert_eq!(session.run("go")["answer"], "done");
    assert!(dsh.events_of("model.failure").len() == 1 && dsh.events_of("context.prune").len() > 1);
    assert_has(&shown(&session, "/context"), &["of 20,000 tokens"]);
}

#[test]
fn when_the_output_that_is_asked_for_overflows_less_is_asked_for() {
    let dsh = provider(20_000, vec![Reply::calls([output(0, 4000)])], Reply::text("gist"));
    dsh.run(&[]).ok();
    let asked: Vec<_> = dsh.requests().iter().map(|request| request.body["max_tokens"].clone()).collect();
    assert_eq!(asked, [250_000, 5000, 5000]);
    assert!(dsh.results()[0].len() > 4000);

    // A new process has not learnt the window, and its first request is for a summary.
    let remote = Remote::start(&dsh, &[]);
    let session = Session::resume(&remote, &dsh.events()[0]["data"]["id"]);
    assert_has(&shown(&session, "/compact"), &["Replaced 2 earlier messages"]);
    assert_eq!((sides(&dsh).len(), &last(&dsh).body["max_tokens"]), (2, &json!(5000)));
}

#[test]
fn a_summary_that_overflows_is_made_in_pieces_even_if_no_window_is_ever_named() {
    let steps = Mutex::new((0..14).map(wordy));
    let dsh = Dsh::with(Model::new(move |request| match (is_side(request), tokens(request)) {
        (true, 3000..) | (_, 12_000..) => Reply::refusal(400, "Your input exceeds the context window."),
        (true, _) => Reply::text(if request.text.contains("step0.") || request.text.contains("zero") {
            "zero"
        } else {
            "lost"
        }),
        (_, input) => counted(steps.lock().unwrap().next().unwrap_or(Reply::text("done")), input),
    }));
    dsh.run(&["--adapter", "openai", "--model", "m"]).ok();
    assert!(!dsh.events_of("side.failure").is_empty() && dsh.events_of("side.reply").len() > 2);
    assert_eq!(dsh.events_of("model.failure").len(), 1);
    assert!(last(&dsh).texts("user")[1].ends_with("zero"), "each piece carries the summary so far");
}

#[test]
fn when_nothing_is_gained_the_turn_stops_and_says_why() {
    let dsh = Dsh::with(Model::new(|_| too_long(600)));
    let task = "word ".repeat(200);
    let err = dsh.invoke(&["run", "--set", "deepseek.max_tokens=100", &task]).exits(1).err;
    assert_has(&err, &["cannot be made smaller", "tools alone take", "maximum context length is 600"]);
    assert_eq!((dsh.requests().len(), dsh.events_of("context.prune").len()), (1, 0));

    // A provider that refuses everything from some point on, summaries too.
    let steps = Mutex::new((0..5).map(wordy));
    let dsh = Dsh::with(Model::new(move |_| {
        steps.lock().unwrap().next().unwrap_or(Reply::refusal(413, "too large"))
    }));
    assert_has(&dsh.run(&[]).exits(1).err, &["even a small part", "cannot be made smaller", "too large"]);
    assert!(dsh.events_of("context.summary").is_empty() && sides(&dsh).len() < 8);
}

#[test]
fn a_body_that_is_too_large_is_shrunk_but_teaches_no_window() {
    let dsh =
        Dsh::new([Reply::calls([output(0, 40_000)]), Reply::refusal(413, "too large"), Reply::text("done")]);
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    assert_eq!(session.run("go")["answer"], "done");
    assert!(dsh.results()[0].len() < 20_000);
    assert_has(&shown(&session, "/context"), &["of 1,000,000 tokens"]);
}
