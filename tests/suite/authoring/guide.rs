//! The guide's code is that of the scaffolds which it has the reader make.

use std::fs;

use dsh_tests::{Dsh, repository};

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_piece_of_code_is_in_the_scaffold_that_was_made_last() {
    let (dsh, guide) = (Dsh::new([]), fs::read_to_string(repository().join("docs/guide.md")).unwrap());
    let (mut scaffold, mut checked) = (String::new(), 0);
    for (language, code) in guide.split("```").skip(1).step_by(2).filter_map(|block| block.split_once('\n')) {
        if let Some(command) = code.lines().find(|line| line.starts_with("dsh plugin new")) {
            let args: Vec<_> = command.split(' ').skip(1).collect();
            dsh.invoke(&args).ok();
            let read = |file| fs::read_to_string(dsh.work.join(args[2]).join(file)).unwrap();
            scaffold = words(&["src/lib.rs", "tests/plugin.rs"].map(read).concat());
        }
        let quoted = match language {
            "rust" => code.to_owned(),
            "diff" => code.lines().filter_map(|line| line.strip_prefix(['-', ' '])).collect(),
            _ => continue,
        };
        assert!(scaffold.contains(&words(&quoted)), "this is not in the scaffold:\n{quoted}");
        checked += 1;
    }
    assert!(checked >= 4, "only {checked} pieces were found");
}
