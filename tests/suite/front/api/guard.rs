//! Who may use the server, and how much they may send.

use dsh_tests::assert_has;
use serde_json::{Value, json};

use super::{Web, obedient, pages};

#[test]
fn only_a_listed_host_with_the_token_and_no_foreign_origin_is_served() {
    let dsh = obedient();
    dsh.configure(&(pages() + "[plugins.web.config]\nhosts = ['Desk.lan']"));
    let web = Web::start(&dsh, &["--allow-host", "192.168.1.5:80"]);
    let (own, wrong) = (format!("http://{}", web.address), format!("Bearer {}x", web.token));
    for line in
        ["GET /api/sessions", "GET /api/events", "POST /api/token", "GET /api/x/clock", "PUT /api/x/echo/a"]
    {
        let with = |headers: &[(&str, &str)]| web.raw(line, headers, b"");
        for origin in ["http://other.test", "null", "http://127.0.0.1:1", &format!("{own}.other.test")] {
            assert_has(&with(&[("origin", origin)]).fails(403), &["another site"]);
        }
        for host in ["other.test", "", "localhost.other.test", "other.test@localhost", "192.168.1.6"] {
            assert_has(&with(&[("host", host)]).fails(403), &["--allow-host"]);
        }
        for given in ["", "Bearer", &wrong, &web.token] {
            assert_has(&with(&[("authorization", given)]).fails(401), &["unauthorized"]);
        }
        for host in ["desk.LAN:3080", "192.168.1.5:3080", "localhost:9", "[::1]:9", &web.address] {
            assert_eq!(with(&[("host", host), ("origin", &format!("http://{host}"))]).status, 200, "{host}");
        }
    }
    let anonymous = |line: &str| web.raw(line, &[("authorization", "")], b"");
    anonymous(&format!("GET /api/sessions?token={}", web.token)).fails(401);
    anonymous("GET /api/nothing").fails(401);
    for line in ["GET /", "GET /panel-scripts/clock"] {
        web.raw(line, &[("host", "other.test")], b"").fails(403);
    }

    for (path, status, kind) in [
        ("/", 200, "text/html"),
        ("/sessions/abc", 200, "text/html"),
        ("/core/api.js", 200, "text/javascript"),
        ("/panel-scripts/clock", 200, "text/javascript"),
        ("/../page/core/api.js", 404, "application/json"),
        ("/api/state", 401, "application/json"),
    ] {
        let response = anonymous(&format!("GET {path}"));
        let header = |name: &str| response.headers[name].clone();
        assert_eq!(response.status, status, "{path}");
        assert_has(&header("content-type"), &[kind]);
        let policy = header("content-security-policy");
        assert_has(&policy, &["default-src 'none'", "script-src 'self';", "frame-ancestors 'none'"]);
        assert_eq!(
            ["x-content-type-options", "referrer-policy", "cache-control"].map(header),
            ["nosniff", "no-referrer", "no-store"]
        );
        assert!(
            !response.headers.keys().any(|name| name.starts_with("access-control") || name == "set-cookie")
        );
        assert!(!response.text().contains(&web.token));
    }
}

#[test]
fn a_body_that_is_too_large_or_malformed_is_refused_in_the_usual_form() {
    let dsh = obedient();
    dsh.configure(&pages());
    let web = Web::start(&dsh, &[]);
    let messages = format!("POST /api/sessions/{}/messages", web.create());
    let padded = |size: usize| format!("{{}}{}", " ".repeat(size - 2)).into_bytes();
    for (line, limit, status) in
        [("POST /api/sessions", 1 << 20, 201), ("POST /api/x/echo", 1 << 20, 200), (&messages, 32 << 20, 422)]
    {
        assert_eq!(web.raw(line, &[], &padded(limit)).status, status);
        assert_has(&web.raw(line, &[], &padded(limit + 1)).fails(413), &["too_large", "1 MiB, or 32 MiB"]);
    }
    web.raw(&messages, &[], b"{").fails(400);
    web.raw(&messages, &[], "[".repeat(100_000).as_bytes()).fails(422);
    web.raw(&messages, &[("content-type", "text/plain")], b"{}").fails(415);
    assert_has(&web.raw(&messages, &[], br#"{"txet": "a"}"#).fails(422), &["txet"]);
    assert_has(&web.raw("POST /api/x/echo", &[], b"\xff").fails(400), &["UTF-8"]);
    web.send("PUT sessions", json!({})).fails(405);
    web.send("GET nothing", Value::Null).fails(404);
    assert!(dsh.requests().is_empty());
}

#[cfg(target_os = "linux")]
dsh_tests::on_both_back_ends!(a_confined_command_does_not_find_the_token);

#[cfg(target_os = "linux")]
fn a_confined_command_does_not_find_the_token(backend: &str) {
    let mut dsh = obedient();
    dsh.set("DSH_WEB_TOKEN", "walrus-0123456789abcdef");
    dsh.set("CONTROL", "seal-0123456789abcdef");
    let web = Web::of(dsh.start(&["--set", backend, "web", "--no-open", "--port", "0"]));
    assert_eq!(web.token, dsh.env["DSH_WEB_TOKEN"]);
    let (pid, session) = (web.running.pid(), web.create());
    let places =
        format!("env; cat /proc/{pid}/environ /proc/{pid}/cmdline; find ~ $TMPDIR -type f -exec cat {{}} +");
    // Only the names come out, since the result would have a secret itself hidden.
    web.run(&session, &format!("$ ({places}) 2>/dev/null | grep -aoE '(walrus|seal)-0123' | sort -u"));
    assert_eq!(dsh.results()[0].trim(), "seal-0123");
}
