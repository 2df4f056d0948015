//! Script plugins that a profile mounts.

use std::fs;

use dsh_tests::{Dsh, Remote, Reply, Session, assert_has, until};
use serde_json::json;

use super::entries_of;

fn greeter(word: &str) -> String {
    format!(
        "host.tool({{ name: 'greet', description: 'Greets.' }}, (): string => `{word} ${{config.who}}`);\n"
    )
}

const ROW: &str = "[plugins.mine]\nuse = 'script'\nconfig = { file = 'mine.ts', settings.who = 'you' }\n";

fn greetings(times: usize) -> Dsh {
    Dsh::new((0..times).flat_map(|_| [Reply::call("greet", json!({})), Reply::text("done")]))
}

#[test]
fn a_file_is_followed_and_a_broken_version_leaves_the_last_one_running() {
    let dsh = greetings(3);
    dsh.file(dsh.home.join("mine.ts"), format!("\u{feff}{}", greeter("hello").replace('\n', "\r\n")));
    dsh.configure(ROW);
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.run("one");
    dsh.file(dsh.home.join("mine.ts"), greeter("hi") + "host.section('new', 'x')");
    until("the new version", || entries_of(&remote, "mine").len() == 2);
    session.run("two");
    dsh.file(dsh.home.join("mine.ts"), greeter("never") + "absent();");
    until("the warning", || remote.err().contains("goes on as it was"));
    assert_has(&remote.err(), &["absent is not defined", "mine.ts:2:"]);
    session.run("three");
    assert_eq!(dsh.results(), ["hello you", "hi you", "hi you"]);
}

#[test]
fn a_missing_file_is_named_and_a_workspaces_script_runs_only_as_it_was_trusted() {
    let dsh = greetings(1);
    dsh.configure(ROW);
    assert_has(&dsh.invoke(&["plugin", "list"]).out, &["cannot read", "mine.ts"]);
    dsh.configure("");
    dsh.file(".dsh/config.toml", ROW);
    dsh.file(".dsh/mine.ts", greeter("trusted"));
    dsh.invoke(&["trust"]).ok();
    dsh.file(".dsh/mine.ts", greeter("changed"));
    assert_has(&dsh.run(&[]).ok().err, &["mine.ts changed since"]);
    assert_eq!(dsh.results(), ["trusted you"]);
}

#[test]
fn scripts_provide_stream_and_stop_in_order_like_any_plugin() {
    let provider = "host.provide('counter', { async count({ to }, ctx) {
        for (let n = 1; n <= to; n++) await ctx.send(n);
        if (to > 99) throw Object.assign(new Error('too far'), { code: 'far' });
        return ctx.context.mark;
    } })";
    let consumer = "let sum = 0;
        for await (const n of host.stream('counter', 'count', { to: 50 })) sum += n;
        const mark = await host.call('counter', 'count', { to: 0 }, { mark: 'm' });
        const code = await host.call('counter', 'count', { to: 100 }).catch((error) => error.code);
        host.add('seen', `${sum} ${mark} ${code}`, null);
        host.add('seen', 'briefly', null).remove();
        setInterval(() => {}, 10);
        host.onStop(async () => {
            const data = btoa(await host.call('counter', 'count', { to: 1 }, { mark: 'stopped' }));
            await host.call('files', 'write', { path: 'last', data });
        });";
    let dsh = Dsh::new([]);
    dsh.configure(&format!(
        "[plugins.consumer]\nuse = 'script'\nconfig = {{ injects = ['counter', 'files'], source = {consumer:?} }}\n\
         [plugins.provider]\nuse = 'script'\nconfig = {{ provides = ['counter'], source = {provider:?} }}\n"
    ));
    let remote = Remote::start(&dsh, &[]);
    assert_eq!(entries_of(&remote, "consumer"), ["seen 1275 m far"], "{}", remote.row("consumer"));
    remote.change("unmount", json!({ "id": "provider" })).unwrap();
    assert_eq!(remote.row("consumer")["state"], "pending");
    assert_eq!(fs::read_to_string(dsh.work.join("last")).unwrap(), "stopped");
    assert!(!remote.inspect()["calls"].as_array().unwrap().iter().any(|call| call["callee"] == "engine"));
}

#[test]
fn a_cancel_ends_the_calls_of_a_handler_and_a_runaway_fails_only_its_row() {
    let source = "host.tool({ name: 'wait', description: '' }, (_, ctx) => ctx
            .call('processes', 'run', { program: 'sh', args: ['-c', 'touch begun; sleep 1000'] })
            .catch(() => setTimeout(() => host.add('seen', `cancelled ${ctx.cancelled}`, null), 50)));
        host.tool({ name: 'throws', description: '' }, () => { Promise.reject(new Error('stray')); null.x; });
        host.tool({ name: 'spin', description: '' }, () => { for (;;); });";
    let calls = ["wait", "throws", "spin"].map(|name| Reply::call(name, json!({})));
    let dsh = Dsh::new(calls.into_iter().chain([Reply::text("done")]));
    dsh.configure(&format!("[plugins.mine]\nuse = 'script'\nconfig.source = {source:?}"));
    let remote = Remote::start(&dsh, &[]);
    let session = Session::create(&remote, json!({}));
    session.send("run", "go");
    until("the command", || dsh.work.join("begun").exists());
    session.call("cancel");
    until("the handler to hear", || entries_of(&remote, "mine").contains(&"seen cancelled true".to_owned()));
    assert!(!remote.inspect()["calls"].as_array().unwrap().iter().any(|call| call["callee"] == "sandbox"));

    assert_eq!(session.run("again")["answer"], "done");
    let [_, thrown, spun] = dsh.results().try_into().unwrap();
    assert_has(&thrown, &["TypeError", "mine.ts:4:"]);
    assert_has(&spun, &["without a pause"]);
    assert_has(&remote.err(), &["stray"]);
    assert_eq!((remote.row("mine")["state"].clone(), entries_of(&remote, "mine")), (json!("failed"), vec![]));
}

#[test]
fn a_script_is_installed_upgraded_and_removed() {
    let dsh = greetings(2);
    let files = || fs::read_dir(dsh.home.join("plugins/scripts")).unwrap().count();
    dsh.configure("# mine\n");
    dsh.file("greeter.ts", greeter("hello"));
    assert_has(
        &dsh.invoke(&["plugin", "install", "greeter.ts", "--config", "who=all"]).ok().out,
        &["Installed"],
    );
    dsh.run(&[]).ok();
    assert_eq!(dsh.results(), ["hello all"]);
    dsh.file("greeter.ts", "const = 1");
    assert_has(
        &dsh.invoke(&["plugin", "install", "greeter.ts"]).exits(1).err,
        &["SyntaxError", "1 | const = 1"],
    );
    dsh.file("greeter.ts", greeter("hi"));
    assert_has(&dsh.invoke(&["plugin", "install", "greeter.ts"]).ok().out, &["Upgraded"]);
    dsh.run(&[]).ok();
    assert_eq!((dsh.results(), files()), (vec!["hi all".to_owned()], 1));
    dsh.invoke(&["plugin", "remove", "greeter"]).ok();
    assert_eq!((fs::read_to_string(dsh.home.join("config.toml")).unwrap().trim(), files()), ("# mine", 0));
}
