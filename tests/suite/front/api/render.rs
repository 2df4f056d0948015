//! Markdown and colours as data.

use serde_json::json;

use super::client::Web;
use super::obedient;

#[test]
fn texts_are_rendered_in_one_request_within_limits() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let code = json!({ "kind": "code", "text": "let", "language": "rust" });
    let texts = json!([{ "kind": "markdown", "text": "<b>" }, code]);
    let expected = json!([
        { "nodes": [{ "type": "verbatim", "children": ["<b>"] }] },
        { "colors": [[[0, 3, "keyword"]]] },
    ]);
    assert_eq!(web.ok("POST render", json!({ "texts": texts })), expected);

    let too_long = json!({ "kind": "code", "text": "a".repeat((4 << 20) + 1) });
    let unknown_field = json!({ "kind": "code", "text": "", "html": true });
    for texts in [vec![code; 257], vec![too_long], vec![unknown_field]] {
        web.send("POST render", json!({ "texts": texts })).fails(422);
    }
}

#[test]
fn a_stream_says_when_more_of_a_long_log_follows() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    for _ in 0..12 {
        web.run(&id, &"word ".repeat(20_000));
    }
    let events = web.export(&id);
    for _open_and_then_closed in 0..2 {
        let mut stream = web.follow(&id);
        let mut updates = vec![stream.next_of("update").1];
        while updates.last().unwrap()["more"] == true {
            updates.push(stream.next_of("update").1);
        }
        assert!(updates.len() > 1);
        assert_eq!(updates.last().unwrap()["events"].as_array().unwrap().last(), events.last());
        web.post(&format!("sessions/{id}/close"));
    }
}
