//! What each back end holds commands to.

use std::path::Path;

use dsh_tests::{Machine, Reply, assert_has};

use super::{calling, content, past, prepare, results, user};

dsh_tests::on_both_back_ends!(
    writes_stay_in_the_workspace_and_the_temp_folder,
    levels_and_settings_move_the_fence,
    an_approved_command_runs_outside_and_the_next_inside,
    a_note_names_the_path_that_failed,
    a_childs_own_failure_is_not_blamed_on_the_sandbox,
    the_refusals_of_package_managers_are_recognised,
    cargo_builds,
    the_network_can_be_turned_off,
    plan_mode_has_no_network,
    dshs_own_folders_are_safe_when_the_workspace_is_home,
    other_processes_get_no_signal,
);

fn writes_stay_in_the_workspace_and_the_temp_folder(backend: &str) {
    let dsh = calling(
        [
            "echo in > in; mkdir d; mv in d; cp d/in $TMPDIR; echo >/dev/null; cat ../kept >/dev/stderr",
            "echo out > ../out",
            "ln -s .. up; echo out > up/out; echo went on",
            "rm ../kept; mv ../kept .; truncate -s0 ../kept; ln ../kept hard; echo > hard",
        ]
        .map(Reply::bash),
    );
    dsh.file("../kept", "kept\n");
    let [inside, outside, linked, _] = results(&dsh, &[backend]);
    assert_eq!(inside, "kept\n");
    let refusal = format!("refused a change of {}", dsh.work.with_file_name("out").display());
    assert_has(&outside, &["[exit code 1. The sandbox", &refusal, "`sandbox.writable`", "`escalate`"]);
    assert!(linked.ends_with("went on\n"), "{linked}");
    let found = ["../tmp/in", "../kept", "../out"].map(|path| content(&dsh, path));
    assert_eq!(found, [Some("in\n".into()), Some("kept\n".into()), None]);
}

fn levels_and_settings_move_the_fence(backend: &str) {
    for (setting, written) in [
        ("sandbox.level=read-only", [false; 4]),
        ("sandbox.writable=['../more']", [true, true, true, false]),
        ("sandbox.level=full-access", [true; 4]),
    ] {
        let paths = ["in", "../tmp/in", "../more/in", "../out"];
        let dsh = calling([Reply::bash(&format!("touch {}", paths.join(" ")))]);
        dsh.file("../more/file", "");
        let [result] = results(&dsh, &[backend, setting]);
        assert_eq!(paths.map(|path| content(&dsh, path).is_some()), written, "{setting}");
        assert_eq!(result.contains("`escalate`"), !written[3], "{result}");
    }
}

fn an_approved_command_runs_outside_and_the_next_inside(backend: &str) {
    let dsh = calling([past("echo one > ../out"), Reply::bash("echo two > ../out")]);
    dsh.configure(&user(&["once"]));
    results::<2>(&dsh, &[backend]);
    assert_eq!(content(&dsh, "../out").unwrap(), "one\n");
}

fn a_note_names_the_path_that_failed(backend: &str) {
    let dsh = calling(["echo > \"$PWD/../my folder/a\"", "cd ../side; touch a"].map(Reply::bash));
    prepare(&dsh, "mkdir '../my folder' ../side");
    let [spaced, relative] = results(&dsh, &[backend]);
    assert_has(&spaced, &["/my folder/a: it is outside", "`grant`"]);
    assert_has(&relative, &["/side/a: it is outside"]);
}

fn a_childs_own_failure_is_not_blamed_on_the_sandbox(backend: &str) {
    let dsh = calling(
        [
            "false",
            "touch script; ./script",
            "../script",
            "echo 'git@example.invalid: Permission denied (publickey).'; exit 255",
            "echo 'test: cannot open ./data: Permission denied; Read-only file system'; exit 1",
        ]
        .map(Reply::bash),
    );
    dsh.file("../script", "");
    for result in results::<5>(&dsh, &[backend]) {
        assert!(result.contains("[exit code") && !result.contains("sandbox"), "{result}");
    }
}

fn the_refusals_of_package_managers_are_recognised(backend: &str) {
    let cause = if backend.ends_with("bubblewrap") { "Read-only file system" } else { "Permission denied" };
    let cargo = format!("error: failed to create directory `../cache`\n\nCaused by:\n  {cause}");
    let npm = "npm error Log files were not written due to an error writing to the directory: ../cache";
    let dsh = calling([&cargo, npm].map(|text| Reply::bash(&format!("echo '{text}'; exit 1"))));
    for result in results::<2>(&dsh, &[backend]) {
        assert_has(&result, &["/cache: it is outside the sandbox's writable folders"]);
    }
}

fn cargo_builds(backend: &str) {
    let mut dsh = calling([Reply::bash("cargo run --offline --quiet")]);
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    dsh.set("PATH", format!("{toolchain}:{}", dsh.env["PATH"]));
    dsh.file("Cargo.toml", "[package]\nname = 'a'\nedition = '2024'\n[workspace]\n");
    dsh.file("src/main.rs", "fn main() { println!(\"built\") }");
    assert_eq!(results(&dsh, &[backend]), ["built\n"]);
}

fn the_network_can_be_turned_off(backend: &str) {
    for open in [true, false] {
        let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let port = server.local_addr().unwrap().port();
        let dsh = calling([Reply::bash(&format!("exec 3<>/dev/tcp/127.0.0.1/{port} && echo reached"))]);
        let [result] = results(&dsh, &[backend, &format!("sandbox.network={open}")]);
        assert_has(&result, &[if open { "reached" } else { "The sandbox has no network" }]);
        assert_eq!(dsh.requests()[0].texts("system")[0].contains("no network"), !open);
    }
}

fn plan_mode_has_no_network(backend: &str) {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let dsh = calling([Reply::bash(&format!("exec 3<>/dev/tcp/127.0.0.1/{port}"))]);
    dsh.run(&["--set", backend, "--plan"]).ok();
    assert_has(&dsh.results()[0], &["The sandbox has no network", "no way past"]);
}

fn dshs_own_folders_are_safe_when_the_workspace_is_home(backend: &str) {
    let script = "touch notes; echo planted > .zshrc; mv .config moved; mkdir -p .config/dsh .local/share/dsh/rules; touch .config/dsh/config.toml";
    let mut dsh = calling([Reply::bash(script)]);
    dsh.env.remove("DSH_HOME");
    dsh.set("HOME", dsh.work.display().to_string());
    let [result] = results(&dsh, &[backend]);
    for path in [".config/dsh/config.toml", ".local/share/dsh/rules", "moved", ".zshrc"] {
        assert!(!dsh.work.join(path).exists(), "{path}");
    }
    let confined = backend.ends_with("bubblewrap");
    assert_eq!(content(&dsh, "notes").is_some(), confined);
    assert_has(
        &result,
        if confined {
            &["refused to move", "undid a change of"]
        } else {
            &["Landlock cannot protect", "needs approval"]
        },
    );
}

fn other_processes_get_no_signal(backend: &str) {
    let dsh = calling([Reply::bash(&format!(
        "kill -0 {0}; echo $?; test -e /proc/{0}; echo $?",
        std::process::id()
    ))]);
    let [result] = results(&dsh, &[backend]);
    let expected = match (backend.ends_with("bubblewrap"), Machine::current()) {
        (true, _) => "1\n1\n",
        (false, Machine::OldKernel) => "0\n0\n",
        (false, _) => "1\n0\n",
    };
    assert!(result.ends_with(expected), "{result}");
}
