//! Skills' files, as people type, save and link them.

use std::os::unix::fs::symlink;
use std::process::Command;

use dsh_tests::{Remote, Session, assert_has};
use serde_json::json;

use super::{answering, listed, loading, skill, without_bundled};

#[test]
fn front_matter_reads_as_it_was_meant_however_it_was_typed_and_saved() {
    let typed = [
        ("description: >-\n  Ships a\n  release\n", "Ships a release"),
        ("description: |\n  Ships\n  ---\n  it\nlicense: MIT\n", "Ships --- it"),
        ("description: Use when: it is late\n", "Use when: it is late"),
        ("description: Ships\n  when: late\nlicense: MIT\n", "Ships when: late"),
        ("description:\n  Use when: late\n", "Use when: late"),
        (
            "description: Ships a\nrelease, see\nhttp://localhost/a\n",
            "Ships a release, see http://localhost/a",
        ),
        ("description:\t>\n\tShips a\n\trelease\nmetadata:\n\tname: other\n", "Ships a release"),
        ("description:Ships\n", "Ships"),
        ("Description : Ships\n", "Ships"),
        ("license: MIT\n description: Ships\n", "Ships"),
        ("  license: a: b\n  description: Ships\n", "Ships"),
        ("description:\u{a0}Ships\n", "Ships"),
        ("description: \"Ship\" or 'send'\n", "\"Ship\" or 'send'"),
        ("description: 'It's late'\n", "It's late"),
        ("description: \"In C:\\Users\"\n", "In C:\\Users"),
        ("description: [beta] Ships\n", "[beta] Ships"),
        ("description: *Ships* it\n", "*Ships* it"),
        ("description: `ship` it\n", "`ship` it"),
        ("description: Mends bug #12 now\n", "Mends bug #12 now"),
        ("# why\ndescription: Ships # a comment\n", "Ships"),
        ("description: 1.10\n", "1.10"),
        ("description: Old\ndescription: Ships\n", "Ships"),
        ("description: \"Ships\\e[2J\\n- evil: x\"\n", "Ships [2J - evil: x"),
        ("description: Ships.\nwhenToUse: On Fridays.\n", "Ships. On Fridays."),
        ("short: &a Ships\ndescription: *a\nallowed-tools: [a, b]\n", "Ships"),
        ("description: Ships\nallowed-tools: [a, b\nuser-invocable: \"Yes\"\n", "Ships"),
        ("", "Tag it."),
    ];
    let clean = skill("Ships 水", "", "Tag it.");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let utf16 = |order: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(order).collect::<Vec<_>>();
    let saved = [
        windows.clone().into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        clean.replace('\n', "\r").into(),
        format!("\n\n{}", clean.replace('\n', " \t\n")).into(),
    ];
    let typed = typed.map(|(front, meant)| (format!("---\n{front}---\nTag it.").into_bytes(), meant));
    let cases: Vec<_> = typed.into_iter().chain(saved.map(|bytes| (bytes, "Ships 水"))).collect();
    let names: Vec<_> = (0..cases.len()).map(|number| format!("s{number:02}")).collect();

    let dsh = loading(&names.iter().map(String::as_str).collect::<Vec<_>>());
    without_bundled(&dsh, "");
    for (name, (bytes, _)) in names.iter().zip(&cases) {
        dsh.file(format!(".claude/skills/{name}/SKILL.md"), bytes);
    }
    let err = dsh.run(&[]).ok().err;
    assert!(!err.contains("the skill "), "{err}");
    let meant: Vec<_> =
        names.iter().zip(&cases).map(|(name, (_, meant))| format!("{name}: {meant}")).collect();
    assert_eq!(listed(&dsh), meant);
    assert_eq!(dsh.results().len(), cases.len());
    dsh.results().iter().for_each(|result| assert_has(result, &["\">\nTag it.\n</skill>"]));
}

#[test]
fn linked_and_oddly_named_skills_load_and_each_file_beyond_repair_gives_one_warning() {
    let dsh = answering();
    without_bundled(&dsh, "");
    let root = dsh.work.join(".agents/skills");
    let file = |name: &str, bytes: &[u8]| drop(dsh.file(root.join(name), bytes));
    file("Flat Note.md", b"# Takes notes\nNo front matter.");
    file("folder/skill.md", skill("Renamed", "name: My Skill\n", "").as_bytes());
    file("latin/SKILL.md", b"Caf\xe9");
    file("README.md", b"About these skills");
    file("assets/logo.txt", b"No skill");
    let linked = dsh.file("../elsewhere/linked/SKILL.md", "Linked");
    symlink(linked.parent().unwrap(), root.join("linked")).unwrap();
    dsh.file(".claude/settings.json", "{}");
    symlink("../.agents/skills", dsh.work.join(".claude/skills")).unwrap();
    // The user's own links may lead anywhere.
    dsh.file("../home/skills/.keep", "");
    symlink(dsh.file("../dotfiles/own", "Own"), dsh.home.join("skills/own.md")).unwrap();

    let level = |at: usize| format!("a{}: &a{0} [{}]\n", at + 1, vec![format!("*a{at}"); 9].join(","));
    let bomb = format!("a0: &a0 lol\n{}", (0..12).map(level).collect::<String>());
    file("bomb.md", skill("Bomb", &bomb, "").as_bytes());
    file("deep.md", skill("Deep", &format!("a: {}{}\n", "[".repeat(99), "]".repeat(99)), "").as_bytes());
    file("open/SKILL.md", b"---\nname: open\nNever closed");
    file("binary/SKILL.md", b"\x89PNG\0\0");
    file("coloured.md", skill("\x1b[32mGreen\x1b[0m", "", "").as_bytes());
    file("keyless.md", b"---\nname: keyless\nShips it\n---\n");
    file("empty/SKILL.md", b"");
    file("huge/SKILL.md", &vec![b'x'; 300_000]);
    file("unsure.md", skill("Unsure", "disable-model-invocation: maybe\n", "").as_bytes());
    assert!(Command::new("mkfifo").arg(root.join("pipe.md")).status().unwrap().success());
    symlink("nowhere", root.join("dangling")).unwrap();
    symlink(dsh.file("../diary.md", "PRIVATE"), root.join("diary.md")).unwrap();
    symlink(dsh.file("credentials", "PRIVATE"), root.join("keys.md")).unwrap();

    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("one");
    session.run("two");
    let expected =
        ["flat-note: Takes notes", "my-skill: Renamed", "latin: Caf\u{fffd}", "linked: Linked", "own: Own"];
    assert_eq!(listed(&dsh), expected);
    assert_has(session.slash("/skills folder").unwrap()["prompt"].as_str().unwrap(), &["`my-skill`"]);
    let shown = session.slash("/skills").unwrap()["text"].as_str().unwrap().to_owned();
    let err = remote.finish().err;
    let problems = [
        "bomb.md is left out: its front matter has too many aliases",
        "deep.md is left out: its front matter has too many aliases, or is nested too deeply",
        "open/SKILL.md is left out: no `---` line",
        "binary/SKILL.md is left out: it is binary",
        "coloured.md is left out: its front matter has control characters",
        "keyless.md is left out: line 2 of its front matter is not `key: value`",
        "empty/SKILL.md is left out: it has no description",
        "huge/SKILL.md is left out: it is larger than 256 KiB",
        "unsure.md is left out: `disable-model-invocation` must be true or false",
        "pipe.md is left out: it is not a regular file",
        "dangling is left out: it is a link that leads nowhere",
        "diary.md is left out: it is a link to neither",
        "keys.md is left out: it is a link to neither",
        "latin/SKILL.md has bytes that are not text",
    ];
    for problem in problems {
        let line = format!("{}/{problem}", root.display());
        assert_has(&err, &[&line]);
        assert_has(&shown, &[&line]);
    }
    assert_eq!(err.matches("the skill ").count(), problems.len(), "{err}");
    assert!(dsh.requests().iter().all(|request| !request.text.contains("PRIVATE")));
}
