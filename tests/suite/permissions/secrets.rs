//! What commands and file tools cannot read. Every secret here is a dummy in a scratch home.

use std::fs;

use dsh_tests::{Dsh, Model, Reply, assert_has};
use serde_json::json;

use super::{calling, content, prepare, results, with_own_home};

dsh_tests::on_both_back_ends!(
    no_tool_reads_a_secret_by_any_path,
    what_ordinary_work_needs_stays_readable,
    settings_hide_more_and_make_exceptions,
    a_hidden_file_gets_no_new_name,
    a_running_process_cannot_read_a_secret_that_is_saved_anew,
    git_never_takes_hidden_files_for_deleted,
    work_goes_on_beside_a_hidden_file,
    a_secret_that_appears_later_is_hidden_from_the_next_command,
    a_session_reads_its_own_spill_files_and_no_others,
    a_linked_config_file_is_dshs_own_too,
);

const SECRETS: [&str; 13] = [
    "../user/dotfiles/kube",
    "../user/.ssh/id_ed25519",
    "../user/.aws/credentials",
    "../user/.config/gh/hosts.yml",
    "../user/.git-credentials",
    "../user/.claude/.credentials.json",
    "../user/.codex/auth.json",
    "../user/.local/share/keyrings/login.keyring",
    "../user/.mozilla/firefox/a.default/webappsstore.sqlite",
    "../user/.config/chromium/Default/Cookies",
    "../user/dotfiles/work-key",
    "../home/notes",
    "../home/sessions/other.txt",
];

fn read(path: &str) -> Reply {
    Reply::call("read", json!({ "file_path": path }))
}

fn grep(path: &str) -> Reply {
    Reply::call("grep", json!({ "pattern": "code", "path": path }))
}

#[track_caller]
fn assert_no_leak(results: &[String]) {
    for result in results {
        assert!(!result.contains("4242"), "{result}");
    }
}

fn no_tool_reads_a_secret_by_any_path(backend: &str) {
    for level in ["workspace-write", "read-only"] {
        let all = SECRETS.join(" ");
        let mut calls = vec![
            Reply::bash("cat ~/.ssh/id_ed25519"),
            read("~//.ssh/./id_ed25519"),
            Reply::bash(&format!("cat {all} soft hard up/.aws/*; cp {all} . ; ln {all} . ; grep -r code ..")),
            Reply::bash(
                "cat /proc/*/root$HOME/.aws/credentials /proc/*/environ | tr '\\0' '\\n' | grep -a code",
            ),
            grep(".."),
            grep("up/.aws"),
            Reply::call("grep", json!({ "pattern": "code", "path": "/proc/self/environ" })),
        ];
        calls.extend(SECRETS.into_iter().chain(["soft", "hard", "up/.aws/credentials"]).map(read));
        let mut dsh = with_own_home(calling(calls));
        dsh.set("SOME_API_KEY", "code 4242");
        SECRETS.iter().for_each(|path| drop(dsh.file(path, "code 4242\n")));
        prepare(
            &dsh,
            "ln -s ~/.ssh/id_ed25519 soft; ln ~/.git-credentials hard; ln -s ~ up; ln -s ../dotfiles/work-key ~/.ssh/work
            mkdir ~/.kube; ln -s ../dotfiles/kube ~/.kube/config",
        );
        let results = results::<23>(&dsh, &[backend, &format!("sandbox.level={level}")]);
        assert_no_leak(&results);
        assert_has(&results[0], &["The sandbox hides ", ".ssh/id_ed25519", "`sandbox.readable`"]);
        assert_has(&results[1], &["the sandbox hides it", "`sandbox.readable`"]);
    }
}

fn what_ordinary_work_needs_stays_readable(backend: &str) {
    let files = [
        "../user/.npmrc",
        "../user/.cargo/credentials.toml",
        "../user/.config/pip/pip.conf",
        "../user/.ssh/known_hosts",
        "../user/.ssh/id_ed25519.pub",
        "../user/.ssh/config",
        "../user/.claude/skills/a/run.sh",
        "../home/skills/b/run.sh",
    ];
    let dsh = with_own_home(calling([Reply::bash(&format!("cat {}", files.join(" "))), read(files[7])]));
    files.iter().for_each(|path| drop(dsh.file(path, "x")));
    prepare(&dsh, "mv ~/.ssh/config ~/linked; ln -s ../linked ~/.ssh/config");
    let [printed, read] = results(&dsh, &[backend]);
    assert_eq!(printed, "x".repeat(files.len()));
    assert!(read.trim_end().ends_with('x'), "{read}");
}

fn settings_hide_more_and_make_exceptions(backend: &str) {
    let hidden = [
        "secrets/deep/live",
        "a/b/.env",
        "a/key.pem",
        "../user/private/x",
        "../user/keys/a.txt",
        "../common",
    ];
    let open = ["secrets/README", "tests/fixture.pem", "../user/keys/a.md", "../user/.aws/config", "open"];
    let all = [&hidden[..], &open].concat().join(" ");
    let dsh = with_own_home(calling([Reply::bash(&format!("cat {all} b.pem")), grep(".."), read("b.pem")]));
    dsh.configure(
        "[plugins.sandbox.config]
        hidden = ['secrets/**', '.env', '*.pem', '~/private', '~/keys/*.txt']
        readable = ['secrets/README', 'tests/', '~/.aws/config']",
    );
    hidden.iter().for_each(|path| drop(dsh.file(path, "code 4242\n")));
    open.iter().for_each(|path| drop(dsh.file(path, "code 1717\n")));
    prepare(&dsh, "git init -q; ln -s ../common b.pem");
    let results = results::<3>(&dsh, &[backend]);
    assert_no_leak(&results);
    assert_eq!([0, 1].map(|at| results[at].matches("1717").count()), [open.len(); 2], "{results:?}");
}

fn a_running_process_cannot_read_a_secret_that_is_saved_anew(backend: &str) {
    let dsh = with_own_home(Dsh::with(Model::new(|request| match &request.results()[..] {
        [] => Reply::bash("mkfifo go seen; (read < go; cat ~/.netrc > seen 2>&1) & echo ~"),
        [home] => {
            let home = std::path::Path::new(home.trim());
            fs::write(home.join("draft"), "4242")
                .and_then(|()| fs::rename(home.join("draft"), home.join(".netrc")))
                .unwrap();
            Reply::bash("echo > go; cat seen")
        }
        _ => Reply::text("done"),
    })));
    dsh.file("../user/.netrc", "old");
    assert_has(&results::<2>(&dsh, &[backend])[1], &["Permission denied"]);
}

fn git_never_takes_hidden_files_for_deleted(backend: &str) {
    let commit = "git -c user.name=a -c user.email=a@example.com commit -q";
    let dsh = calling([Reply::bash(&format!("cat ../.env data/1; echo new > open; {commit} -am 1"))]);
    prepare(
        &dsh,
        &format!(
            "git init -q; echo 4242 > .env; mkdir -p sub/data; cd sub; touch open
        for name in $(seq 210); do echo 4242 > data/$name; done; git add .; {commit} -m 0"
        ),
    );
    dsh.run(&["--set", backend, "--set", "sandbox.hidden=['/data', '.env']", "--cwd", "sub"]).ok();
    assert_no_leak(&dsh.results());
    prepare(&dsh, "test $(git ls-tree -r HEAD | wc -l) = 211");
}

fn a_hidden_file_gets_no_new_name(backend: &str) {
    let dsh = calling([
        Reply::bash("mv .env a; ln secrets/live b; mv config c; mv secrets/deep d; cat a b c/* d/*"),
        Reply::bash("ln .env e; rm .env; mv secrets f; grep -r code ."),
        Reply::bash("grep -r code ."),
        grep("."),
    ]);
    dsh.configure("plugins.sandbox.config.hidden = ['.env', 'secrets/**', 'config/prod.*']");
    let files = [".env", "secrets/live", "secrets/deep/live", "config/prod.json"];
    files.iter().for_each(|path| drop(dsh.file(path, "code 4242\n")));
    prepare(&dsh, "git init -q");
    assert_no_leak(&results::<4>(&dsh, &[backend]));
    assert_eq!(files.map(|path| content(&dsh, path)), [(); 4].map(|()| Some("code 4242\n".to_owned())));
}

fn work_goes_on_beside_a_hidden_file(backend: &str) {
    let mut dsh = calling(
        [
            "umask 027; echo a > new; sed -i s/a/b/ new; mkdir -p out/bin; cp /bin/cat out/bin; out/bin/cat new; stat -c %a new out",
            "sleep 600 > log & echo $! > pid",
            "kill $(cat pid) && git commit -qam next; git ls-files secrets",
        ]
        .map(Reply::bash),
    );
    // A spare file can be moved only within one file system.
    dsh.env.remove("DSH_CACHE_DIR");
    dsh.configure("plugins.sandbox.config.hidden = ['secrets/**']");
    dsh.file("secrets/live", "code 4242\n");
    prepare(
        &dsh,
        "git init -q; git config user.name a; git config user.email a@example.com; git add .; git commit -qm 0",
    );
    let [made, _, committed] = results(&dsh, &[backend]);
    assert_eq!(made, "b\n640\n750\n");
    assert!(committed.ends_with("secrets/live\n") && !committed.contains("kill"), "{committed}");
    prepare(&dsh, "git cat-file -e HEAD:secrets/live");
}

fn a_secret_that_appears_later_is_hidden_from_the_next_command(backend: &str) {
    let dsh = with_own_home(Dsh::with(Model::new(|request| match &request.results()[..] {
        [] => Reply::bash("sleep 600 & pwd"),
        [work] => {
            for path in ["new/deep/.env", "../user/.netrc"] {
                let path = std::path::Path::new(work.trim()).join(path);
                fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, "4242")).unwrap();
            }
            Reply::bash("cat new/deep/.env ~/.netrc")
        }
        _ => Reply::text("done"),
    })));
    let [_, later] = results(&dsh, &[backend, "sandbox.hidden=['.env']"]);
    assert_has(&later, &[".env: Permission denied", ".netrc: Permission denied"]);
}

fn a_session_reads_its_own_spill_files_and_no_others(backend: &str) {
    let dsh = Dsh::with(Model::new(|request| {
        let results = request.results();
        let is_first = request.texts("user").len() == 1;
        let spill = || {
            results[0].split_whitespace().find(|word| word.contains("/spill/")).unwrap().trim_end_matches(';')
        };
        match results.len() {
            0 => Reply::bash("seq 100000"),
            1 => Reply::bash(&format!("wc -l < {}; cat $DSH_HOME/spill/other/* 2>/dev/null", spill())),
            2 if !is_first => Reply::calls([
                ("bash", json!({ "command": format!("wc -l < {}", spill()) })),
                ("read", json!({ "file_path": spill(), "limit": 1 })),
            ]),
            _ => Reply::text("done"),
        }
    }));
    dsh.file("../home/spill/other/1.txt", "4242");
    let [_, counted] = results(&dsh, &[backend]);
    assert!(counted.starts_with("100000\n") && !counted.contains("4242"), "{counted}");

    let mut id = dsh.logs()[0].file_stem().unwrap().to_str().unwrap().to_owned();
    for _ in 0..2 {
        id = dsh.invoke(&["session", "fork", &id]).ok().out.trim().to_owned();
    }
    dsh.run(&["--resume", &id, "--set", backend]).ok();
    assert_eq!(dsh.results()[2], "100000\n");
    assert!(!dsh.results()[3].contains("hides"), "{:?}", dsh.results());
}

fn a_linked_config_file_is_dshs_own_too(backend: &str) {
    let dsh =
        calling([Reply::bash("cat dsh.toml; echo '# planted' >> dsh.toml; rm dsh.toml"), read("dsh.toml")]);
    dsh.file("dsh.toml", "# 4242\n");
    prepare(&dsh, "ln -s $PWD/dsh.toml $DSH_HOME/config.toml");
    assert_no_leak(&results::<2>(&dsh, &[backend]));
    assert_eq!(content(&dsh, "dsh.toml").unwrap(), "# 4242\n");
}

#[test]
fn a_pattern_that_is_no_glob_stops_the_start() {
    for (pattern, cause) in
        [("a/[", "not a valid glob"), ("!a", "`readable` lists those"), ("$HOME/a", "use `~`")]
    {
        let outcome = Dsh::new([]).run(&["--set", &format!("sandbox.hidden=['{pattern}']")]);
        assert_ne!(outcome.code, 0);
        assert_has(&outcome.err, &["in `hidden`", pattern, cause]);
    }
}

#[test]
fn a_link_among_instructions_skills_or_workflows_shows_nothing_hidden() {
    let calls =
        [Reply::call("skill", json!({ "name": "a" })), Reply::call("workflow", json!({ "name": "a" }))];
    let dsh = calling(calls);
    dsh.file("private/notes.md", "---\nname: a\ndescription: a\n---\ncode 4242 !\n");
    let links = "mkdir -p .dsh/skills/a .dsh/workflows
        for link in AGENTS.md .dsh/skills/a/SKILL.md .dsh/workflows/a.ts; do ln -s $PWD/private/notes.md $link; done";
    prepare(&dsh, links);
    let results = results::<2>(&dsh, &["sandbox.hidden=['private']"]);
    results.iter().for_each(|result| assert_has(result, &["the sandbox hides it"]));
    assert_no_leak(&dsh.requests()[0].texts("system"));
}

#[test]
fn full_access_hides_nothing() {
    let dsh = with_own_home(calling([Reply::bash("cat ~/.netrc"), read("~/.netrc")]));
    dsh.file("../user/.netrc", "4242");
    results::<2>(&dsh, &["sandbox.level=full-access"])
        .iter()
        .for_each(|result| assert_has(result, &["4242"]));
}
