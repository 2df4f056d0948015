//! Where the editor shows something other than the model has.

use super::*;

#[test]
fn a_read_tells_the_model_of_unsaved_changes() {
    let read = || Reply::call("read", json!({ "file_path": "notes.txt" }));
    let dsh = Dsh::new([read(), read(), Reply::text("done")]);
    let file = dsh.file("notes.txt", "one\r\ntwo\r\n");
    let mut editor = Editor::start(&dsh, &[], json!({ "fs": { "readTextFile": true } }));
    editor.new_session(&dsh.work, json!([]));
    let id = editor.begin("go");
    for buffer in ["one\ntwo\n".to_owned(), format!("one\nthree {}\n", dsh_tests::KEY)] {
        let request = editor.question("fs/read_text_file");
        assert_eq!(request["params"]["path"], json!(file));
        editor.answer(&request, json!({ "content": buffer }));
    }
    editor.ends(id, "end_turn");
    let [saved, unsaved] = dsh.results().try_into().unwrap();
    assert!(!saved.contains("unsaved"), "{saved}");
    assert_has(&unsaved, &["unsaved changes", "-two\n+three"]);
    assert!(!unsaved.contains(dsh_tests::KEY));
}

#[test]
fn a_line_marks_what_was_cleared_or_rewound() {
    let dsh = Dsh::new([Reply::text("One.")]);
    let mut editor = Editor::open(&dsh, &[]);
    editor.prompt("first");
    assert_has(&said(&editor.prompt("/rewind 1")), &["forgotten the rewound messages"]);
    assert_has(&said(&editor.prompt("/clear")), &["forgotten all messages above"]);
}
