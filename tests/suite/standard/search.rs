//! Finding tools by search, when there are too many to send.

use dsh_tests::{Dsh, Reply, assert_has, fixture_row};
use serde_json::json;

fn shelf(count: usize) -> String {
    fixture_row("shelf", "agent", "shelf", &format!("config.count = {count}"))
}

fn shelved(dsh: &Dsh, request: usize) -> Vec<String> {
    dsh.requests()[request]
        .tools()
        .into_iter()
        .filter(|name| name.starts_with("shelf__") || name == "tool_search")
        .collect()
}

#[test]
fn up_to_the_threshold_every_tool_is_sent() {
    let dsh = Dsh::new([Reply::text("done")]);
    dsh.configure(&shelf(30));
    dsh.run(&[]).ok();
    assert_eq!(shelved(&dsh, 0), (0..30).map(|n| format!("shelf__item{n}x")).collect::<Vec<_>>());
}

#[test]
fn past_it_tools_are_found_then_sent_and_stay_after_a_resume() {
    let search = |query: &str| Reply::call("tool_search", json!({ "query": query }));
    let done = || Reply::text("done");
    let dsh = Dsh::new([
        search("zebra"),
        search("shelf__item7x"),
        Reply::call("shelf__item7x", json!({})),
        done(),
        search("fetches Item12x"),
        done(),
    ]);
    dsh.configure(&shelf(200));
    dsh.run(&[]).ok();
    assert_eq!(shelved(&dsh, 0), ["tool_search"]);
    assert_eq!(shelved(&dsh, 2), ["tool_search", "shelf__item7x"]);
    let results = dsh.results();
    assert_has(&results[0], &["No tool fits", "200 shelf__*"]);
    assert_eq!(results[1..], ["shelf__item7x: Fetches thing 7.", "thing 7"]);

    dsh.run(&["--continue"]).ok();
    assert_eq!(shelved(&dsh, 4), ["tool_search", "shelf__item7x"]);
    assert!(dsh.results()[3].starts_with("shelf__item12x: "), "the rare word decides: {:?}", dsh.results());
    assert_eq!(shelved(&dsh, 5).len(), 7);
}
