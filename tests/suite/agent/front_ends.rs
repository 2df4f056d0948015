//! `dsh run`, plain `dsh` and the demo.

use std::process::Stdio;

use dsh_tests::{DONE, Dsh, Model, Reply, assert_has, chunk, until};
use rustix::process::Signal;
use serde_json::{Value, json};

use super::{done, say, toys};

fn without_a_model() -> Dsh {
    let mut dsh = Dsh::new([]);
    dsh.env.retain(|name, _| !["DEEPSEEK_API_KEY", "OPENAI_BASE_URL"].contains(&name.as_str()));
    dsh
}

#[test]
fn json_prints_the_sessions_events_and_nothing_else() {
    let dsh = Dsh::new([Reply::bash("echo hi"), done(), Reply::refusal(401, "revoked")]);
    let lines =
        |out: String| out.lines().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<Value>>();
    let first = lines(dsh.run(&["--json"]).ok().out);
    assert_eq!(first, dsh.events());
    let second = lines(dsh.run(&["--json", "--continue"]).exits(1).out);
    assert_eq!(second, dsh.events()[first.len()..]);
    assert_has(second.last().unwrap()["data"]["reason"].as_str().unwrap(), &["revoked"]);
}

#[test]
fn piped_input_is_added_to_the_task_or_is_the_task() {
    let dsh = Dsh::new([done(), done()]);
    for args in [&["run", "explain", "this"][..], &["run"]] {
        let mut running = dsh.start(args);
        running.write("\u{feff}error: 水\n");
        running.finish().ok();
    }
    let tasks: Vec<_> = dsh.requests().iter().flat_map(|request| request.texts("user")).collect();
    assert_eq!(tasks, ["explain this\n\nerror: 水\n", "error: 水\n"]);

    let endless = dsh
        .command(&["run", "--adapter", "deepseek"])
        .stdin(std::fs::File::open("/dev/zero").unwrap())
        .output()
        .unwrap();
    assert_eq!(
        (endless.status.code(), &endless.stderr[..]),
        (Some(2), &b"dsh: the piped input is larger than 16 MiB\n"[..])
    );
}

#[test]
fn an_answer_that_is_cut_off_is_printed_and_exits_with_1() {
    let dsh = Dsh::new([Reply::raw([chunk(json!({ "content": "half" }), Some("length")), DONE.into()])]);
    let outcome = dsh.run(&[]).exits(1);
    assert_eq!(outcome.out, "half\n");
    assert_has(&outcome.err, &["limit on output"]);
}

#[test]
fn a_signal_during_a_stream_or_a_tool_ends_the_turn_in_the_log() {
    let stream = Reply::raw([chunk(json!({ "content": "half" }), None)]).then_hang();
    for (reply, last) in [(stream, "model.request"), (Reply::call("hang", json!({})), "tool.call")] {
        for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
            let dsh = Dsh::new([reply.clone()]);
            dsh.configure(&toys());
            let mut running = dsh.start(&["run", "go"]);
            running.close_stdin();
            until("the turn", || dsh.requests().len() == 1 && !dsh.events_of(last).is_empty());
            running.signal(signal);
            assert_eq!(running.finish().exits(code).out, "");
            assert_eq!(dsh.events().last().unwrap()["data"]["outcome"], "cancelled");
            assert_eq!(dsh.events_of("tool.call").len(), dsh.events_of("tool.result").len());
        }
    }
}

#[test]
fn ctrl_c_while_input_is_awaited_exits_with_130() {
    let dsh = Dsh::new([]);
    let running = dsh.start(&["run", "go"]);
    until("the note", || running.err().contains("waiting for the end of the piped input"));
    running.signal(Signal::INT);
    running.wait().exits(130);
    assert!(dsh.logs().is_empty());
}

#[test]
fn a_reader_that_goes_away_ends_the_run_quietly() {
    let dsh = Dsh::new([done()]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = dsh
        .command(&["run", "--adapter", "deepseek", "--json", "go"])
        .stdin(Stdio::null())
        .stdout(writer)
        .output()
        .unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(1), &b""[..]));
}

#[test]
fn escape_sequences_stay_text_in_the_progress_and_a_piped_answer_is_exact() {
    let dsh = Dsh::new([say("\x1b]0;title\x07\u{9b}2J"), Reply::text("a\x1b[1mb")]);
    dsh.configure(&toys());
    let outcome = dsh.run(&[]).ok();
    assert_eq!(outcome.out, "a\x1b[1mb\n");
    assert_has(&outcome.err, &["␛]0;title␇\u{fffd}2J"]);
    assert!(!outcome.err.contains(|c: char| c.is_control() && c != '\n'), "{:?}", outcome.err);
}

#[test]
fn on_a_pipe_each_line_is_a_turn_of_one_session() {
    let dsh = Dsh::with(Model::new(|request| Reply::text(&request.texts("user").join("+"))));
    let mut running = dsh.start(&[]);
    running.write("one\r\n\n");
    until("the first answer", || running.out() == "one\n");
    running.write("two");
    assert_eq!(running.finish().ok().out, "one\none+two\n");
}

#[test]
fn without_a_model_dsh_says_how_to_get_one() {
    for args in [&[][..], &["run", "go"]] {
        let dsh = without_a_model();
        let outcome = dsh.invoke(args).exits(2);
        assert_has(&outcome.err, &["DEEPSEEK_API_KEY", "OPENAI_BASE_URL", "--profile demo"]);
        assert!(outcome.err.lines().count() <= 8 && dsh.logs().is_empty(), "{}", outcome.err);
    }
}

#[test]
fn the_demo_runs_the_real_tools_in_a_scratch_folder_and_says_that_it_is_scripted() {
    for args in [&["--profile", "demo"][..], &["--profile", "demo", "run", "fix the failing test"]] {
        let mut dsh = without_a_model();
        let temp = dsh.work.with_file_name("tmp");
        dsh.set("DSH_ADAPTER", "deepseek");
        let outcome = dsh.invoke(args).ok();
        assert_has(&outcome.err, &["no model is called", "scripted", "│ FAIL: add 2 3 gave -1", "│ ok\n"]);
        assert_has(&outcome.out, &["passes"]);
        assert_eq!([&dsh.work, &temp].map(|folder| folder.read_dir().unwrap().count()), [0, 0]);
        assert!(dsh.requests().is_empty() && dsh.logs().is_empty());
    }
}

#[test]
fn a_task_that_begins_with_a_dash_is_told_how_to_get_through() {
    let dsh = Dsh::new([done()]);
    assert_has(&dsh.invoke(&["run", "- fix it"]).exits(2).err, &["begins with `-`, put `--` before it"]);
    dsh.invoke(&["run", "--", "- fix it"]).ok();
    assert_eq!(dsh.requests()[0].texts("user"), ["- fix it"]);
}
