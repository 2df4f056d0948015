//! Starting, opening a browser, and ending.

use std::fs;
use std::net::TcpListener;
use std::process::Command;

use dsh_tests::{Dsh, assert_has, until};
use rustix::process::Signal;
use serde_json::Value;

use super::client::parts;
use super::{GATED, Web, obedient};

/// Names a script as the browser. It records its arguments, and exits with the code in the file `closed`.
fn stand_in(dsh: &Dsh, row: &str, lasts: bool) {
    let wait = if lasts {
        "until test -s closed; do sleep 0.02; done; echo gone >&2; exit $(cat closed)"
    } else {
        ""
    };
    let record = "cd \"$(dirname \"$0\")\"; printf '%s\\n' \"$@\" > part; mv part arguments";
    let script = dsh.file("browser.sh", format!("{record}; {wait}"));
    dsh.configure(&format!("plugins.{row}.config.browser = ['sh', {script:?}]"));
}

fn arguments(dsh: &Dsh) -> String {
    let file = dsh.work.join("arguments");
    until("the browser", || file.exists());
    let text = fs::read_to_string(&file).unwrap();
    fs::remove_file(file).unwrap();
    text
}

#[test]
fn what_prevents_a_start_is_named() {
    let mut dsh = obedient();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    assert_has(&dsh.invoke(&["web", "--no-open", "--port", &port]).exits(2).err, &[&port, "--port"]);
    let start = |dsh: &Dsh, more: &[&str]| dsh.invoke(&[&["web", "--no-open", "--port", "0"], more].concat());
    assert_has(&start(&dsh, &["--allow-host", "http://desk.lan/"]).exits(2).err, &["is no host"]);
    assert_has(&start(&dsh, &["--help"]).ok().out, &["--allow-host"]);
    dsh.set("PATH", "");
    assert_has(&dsh.invoke(&["desktop"]).exits(2).err, &["no Chromium", "desktop.browser"]);
    let web = Web::of(dsh.start(&["--set", "web.browser=['./absent']", "web", "--port", "0"]));
    until("the advice", || web.running.err().contains("open the address yourself"));
    web.get("state");
    dsh.set("DSH_WEB_TOKEN", "short");
    assert_has(&start(&dsh, &[]).exits(2).err, &["at least 16"]);
}

#[test]
fn the_browser_gets_a_ticket_that_works_once() {
    let dsh = obedient();
    stand_in(&dsh, "web", false);
    let web = Web::of(dsh.start(&["web", "--port", "0"]));
    let (address, ticket) = parts(&arguments(&dsh));
    assert!(address == web.address && ticket != web.token);
    web.get("state");
    let exchange = || web.raw("POST /api/token", &[("authorization", &format!("Bearer {ticket}"))], b"");
    assert_has(&exchange().text(), &[&web.token]);
    exchange().fails(401);
}

#[test]
fn the_desktop_ends_with_its_window_and_leaves_nothing() {
    for (closed, code) in [(Some("0"), 0), (Some("3"), 2), (None, 143)] {
        let dsh = obedient();
        stand_in(&dsh, "desktop", true);
        let running = dsh.start(&["desktop"]);
        let arguments = arguments(&dsh);
        let value = |flag: &str| arguments.lines().find_map(|line| line.strip_prefix(flag)).unwrap();
        let (address, token) = parts(value("--app="));
        let mut web = Web { running, address, token };
        web.token = web.post("token")["token"].as_str().unwrap().to_owned();
        assert!(!arguments.contains(&web.token) && fs::exists(value("--user-data-dir=")).unwrap());
        web.queue(&web.create(), "hang");
        until("the request", || dsh.requests().len() == 1);
        match closed {
            Some(closed) => drop(dsh.file("closed", closed)),
            None => web.running.signal(Signal::TERM),
        }
        let outcome = web.running.wait().exits(code);
        assert_eq!((&*outcome.out, outcome.err.contains("gone")), ("", code == 2), "{}", outcome.err);
        assert!(!fs::exists(value("--user-data-dir=")).unwrap());
        assert_eq!(dsh.events_of("turn.end").len(), 1);
    }
}

#[test]
fn a_signal_ends_the_turn_and_the_streams() {
    let dsh = obedient();
    let web = Web::start(&dsh, &[]);
    let id = web.create();
    let streams = [web.follow(&id), web.send("GET events", Value::Null)];
    web.queue(&id, GATED);
    web.queue(&id, "never");
    until("the command", || dsh.work.join("began").exists());
    web.running.signal(Signal::TERM);
    // The host warns of each plugin whose stop it has to give up on.
    assert_eq!(web.running.wait().exits(143).err, "");
    assert!(streams.into_iter().all(|stream| stream.text().contains("event: state")));
    assert_eq!((dsh.events_of("turn.start").len(), dsh.events_of("turn.end").len()), (1, 1));
}

/// What `xdotool ARGS` prints; nothing if it fails, as a search without a match does.
fn xdotool(args: &[&str]) -> String {
    String::from_utf8(Command::new("xdotool").args(args).output().unwrap().stdout).unwrap()
}

#[test]
#[ignore = "scripts/try-desktop runs it"]
fn the_native_window_takes_a_chat_and_an_approval() {
    let mut dsh = obedient();
    dsh.env.extend(std::env::vars().filter(|(name, _)| name == "DISPLAY" || name == "XAUTHORITY"));
    let running = dsh.start(&["desktop", "--approval", "always"]);
    let window = |title| xdotool(&["search", "--name", title]);
    until("the page", || !window(" · dsh$").is_empty());
    // Without a window manager, keys go to the window under the pointer.
    xdotool(&["mousemove", "700", "400"]);
    xdotool(&["type", "$ touch approved"]);
    xdotool(&["key", "Return"]);
    until("the question", || !window("^●").is_empty());
    let file = dsh.work.join("approved");
    assert!(!file.exists());
    xdotool(&["key", "shift+Tab"]);
    // A question takes no answer in its first moment.
    until("the approved command", || {
        xdotool(&["key", "1"]);
        file.exists()
    });
    until("the answer", || !dsh.events_of("turn.end").is_empty());
    assert_eq!(dsh.events_of("turn.end")[0]["data"]["answer"], "done");
    running.signal(Signal::TERM);
    running.wait().exits(143);
    until("the window to close", || window("dsh").is_empty());
}
