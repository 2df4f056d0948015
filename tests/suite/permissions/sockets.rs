//! Which Unix sockets a command can reach. Each one here is the test's own.

use std::io::ErrorKind;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use dsh_tests::{Dsh, Reply, assert_has};
use serde_json::json;

use super::{calling, content, decisions, results, user};

dsh_tests::on_both_back_ends!(
    sockets_from_outside_are_refused_wherever_they_lie,
    a_listed_socket_is_reached_but_not_in_plan_mode,
    commands_reach_their_own_and_each_others_sockets,
    an_approval_can_grant_one_socket,
);

/// A command that connects to a socket. An `@` begins an abstract name.
fn connect(address: &str) -> String {
    format!(
        r#"perl -MSocket -e '($name = shift) =~ s/^@/\0/; socket(S, AF_UNIX, SOCK_STREAM, 0);
        connect(S, pack("S a*", AF_UNIX, $name)) or die "connect: $!\n"; print "reached\n"' {address}"#
    )
}

fn listen(dsh: &Dsh, path: &str) -> UnixListener {
    let listener = UnixListener::bind(dsh.work.join(path)).unwrap();
    listener.set_nonblocking(true).unwrap();
    listener
}

fn was_reached(listener: &UnixListener) -> bool {
    !listener.accept().is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

fn sockets_from_outside_are_refused_wherever_they_lie(backend: &str) {
    for setting in ["sandbox.network=true", "sandbox.network=false", "sandbox.level=read-only"] {
        let name =
            format!("dsh-test-{}-{:?}-{}", std::process::id(), std::thread::current().id(), setting.len());
        let name = name.replace(['(', ')'], "");
        let paths = ["../beside", "../tmp/temp", "./inside"];
        let mut calls: Vec<_> = paths.iter().map(|path| connect(path)).collect();
        calls.push(connect(&format!("@{name}")));
        calls.push(format!(
            "mv inside moved; ln -s ../beside link; {}; {}",
            connect("moved"),
            connect("link")
        ));
        let dsh = calling(calls.iter().map(|command| Reply::bash(command)));
        let nameless = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
        nameless.set_nonblocking(true).unwrap();
        let listeners: Vec<_> = paths.iter().map(|path| listen(&dsh, path)).chain([nameless]).collect();
        let results = results::<5>(&dsh, &[backend, setting]);
        assert!(!listeners.iter().any(was_reached), "{setting}: {results:?}");
        assert_has(&results[0], &["refused the socket ", "/beside", "`sandbox.sockets`", "`grant`"]);
    }
}

fn a_listed_socket_is_reached_but_not_in_plan_mode(backend: &str) {
    for (flags, expected) in [(&[][..], [true, true, false]), (&["--plan"], [false; 3])] {
        let paths = ["../listed", "../folder/any", "../other"];
        let dsh = calling(paths.map(|path| Reply::bash(&connect(path))));
        dsh.file("../folder/file", "");
        let listeners = paths.map(|path| listen(&dsh, path));
        dsh.run(
            &[&["--set", backend, "--set", "sandbox.sockets=['../listed', '../folder']"], flags].concat(),
        )
        .ok();
        assert_eq!(listeners.each_ref().map(was_reached), expected, "{:?}", dsh.results());
    }
}

fn commands_reach_their_own_and_each_others_sockets(backend: &str) {
    let name =
        format!("@dsh-own-{}-{:?}", std::process::id(), std::thread::current().id()).replace(['(', ')'], "");
    let serve = |address: &str| {
        format!(
            r#"perl -MSocket -e '($name = shift) =~ s/^@/\0/; socket(S, AF_UNIX, SOCK_STREAM, 0);
            bind(S, pack("S a*", AF_UNIX, $name)) && listen(S, 5) or die $!; exit if fork; sleep 600' {address}"#
        )
    };
    let dsh = calling([
        Reply::bash(&format!("{} && {} && {}", serve("own"), serve(&name), connect("own"))),
        Reply::bash(&format!("mkdir sub; cd sub; {} && {}", connect("../own"), connect(&name))),
    ]);
    assert_eq!(results(&dsh, &[backend]), ["reached\n", "reached\nreached\n"]);
}

fn an_approval_can_grant_one_socket(backend: &str) {
    let granted =
        json!({ "command": format!("{}; touch ../out", connect("../wanted")), "grant": "../wanted" });
    let dsh = calling([
        Reply::call("bash", granted),
        Reply::bash(&connect("../wanted")),
        Reply::bash(&connect("../other")),
    ]);
    dsh.configure(&user(&["once"]));
    let [_wanted, other] = ["../wanted", "../other"].map(|path| listen(&dsh, path));
    let [first, second, _] = results(&dsh, &[backend]);
    assert!(first.starts_with("reached\n") && second == "reached\n", "{first} {second}");
    assert!(!was_reached(&other) && content(&dsh, "../out").is_none());
    assert_eq!(decisions(&dsh), ["user true"]);
}
