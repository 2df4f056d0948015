//! Where `web_fetch` goes, and its limits.

use std::io::Write;

use dsh_tests::assert_has;
use flate2::write::GzEncoder;

use super::site::{Site, answer, endless, redirect};
use super::{allow, calling, fetch, logged, results};

#[test]
fn a_private_server_sees_no_connection_unless_it_is_allowed() {
    let closed = Site::new(|_| answer(200, "text/plain", "private"));
    let to = closed.url.clone();
    let open = Site::new(move |request| match &*request.target {
        "/away" => redirect(&to),
        "/file" => redirect("file:///no/such/file"),
        _ => answer(200, "text/plain", "by name"),
    });
    let spelled = ["127.0.0.1", "localhost", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"];
    let direct = spelled.map(|host| fetch(closed.url.replace("127.0.0.1", host)));
    let by_name = open.url.replace("127.0.0.1", "localhost");
    let more = [open.at("/away"), open.at("/file"), "file:///no/such/file".into(), "docs".into(), by_name];
    let dsh = calling(direct.into_iter().chain(more.map(fetch)));
    let [direct @ .., away, to_file, file, bare, by_name] = results::<10>(&dsh, &[&allow(&[&open])]);
    for result in direct.iter().chain([&away]) {
        assert_has(result, &["refused", "not a public address", "tool-web.allow"]);
    }
    assert_has(&away, &[&format!("it redirects to {}", closed.url)]);
    for result in [to_file, file, bare] {
        assert_has(&result, &["must be a whole http:// or https:// URL"]);
    }
    assert!(by_name.ends_with("\n\nby name"), "{by_name}");
    assert_eq!(closed.connections(), 0);
}

#[test]
fn credentials_stay_with_their_origin() {
    let other = Site::new(|_| answer(200, "text/plain", "arrived"));
    let to = other.url.replace("//", "//me:pw@");
    let site = Site::new(move |request| match &*request.target {
        "/" => redirect("/next"),
        "/next" => redirect(&to),
        _ => answer(200, "text/html", "<a href=/x>x</a>"),
    });
    let secret = site.url.replace("//", "//me:pw@");
    let dsh = calling([fetch(&secret), fetch(format!("{secret}/page"))]);
    let [moved, page] = results(&dsh, &[&allow(&[&site, &other])]);
    assert_has(&moved, &[&format!("from {}/.", other.url), "arrived"]);
    assert!(page.contains(&format!("[x]({}/x)", site.url)) && !page.contains("pw"), "{page}");
    assert_eq!(site.requests()[1].headers["authorization"], "Basic bWU6cHc=");
    let sent: Vec<_> = other.requests()[0].headers.keys().cloned().collect();
    assert_eq!(sent, ["accept", "accept-encoding", "host", "user-agent"]);
}

#[test]
fn size_and_redirects_are_limited() {
    let zipped = |size: usize| {
        let mut encoder = GzEncoder::new(Vec::new(), Default::default());
        encoder.write_all("z".repeat(size).as_bytes()).unwrap();
        answer(200, "text/plain\r\ncontent-encoding: gzip", encoder.finish().unwrap())
    };
    let site = Site::new(move |request| match &*request.target {
        "/fits" => zipped(1000),
        "/swells" => zipped(1001),
        "/stated" => b"HTTP/1.1 200 X\r\ncontent-length: 1001\r\n\r\n".to_vec(),
        "/endless" => endless(&"x".repeat(1001)),
        _ => redirect("/loop"),
    });
    let dsh = calling(["/fits", "/swells", "/stated", "/endless", "/loop"].map(|path| fetch(site.at(path))));
    let settings = [&*allow(&[&site]), "tool-web.max_bytes=1000", "tool-web.max_redirects=2"];
    let [fits, large @ .., looped] = results::<5>(&dsh, &settings);
    assert!(fits.ends_with(&format!("\n{}", "z".repeat(1000))), "{fits}");
    for result in large {
        assert_has(&result, &["past the limit of 1000 bytes (tool-web.max_bytes)"]);
    }
    assert_has(&looped, &["more than 2 redirects"]);
    assert_eq!(site.requests().iter().filter(|request| request.target == "/loop").count(), 3);
}

#[test]
fn a_silent_server_and_a_slow_page_time_out() {
    // The parser compares each attribute with all before it, which would take many minutes.
    let slow = format!("<p {}>", (0..500_000).map(|n| format!("a{n} ")).collect::<String>());
    let site = Site::new(move |request| match &*request.target {
        "/head" => Vec::new(),
        "/body" => endless("so far"),
        _ => answer(200, "text/html", &slow),
    });
    let dsh = calling(["/head", "/body", "/slow"].map(|path| fetch(site.at(path))));
    for result in results::<3>(&dsh, &[&allow(&[&site]), "tool-web.timeout_ms=400"]) {
        assert_has(&result, &["timed out after 400 ms (tool-web.timeout_ms)"]);
    }
}

#[test]
fn each_type_passes_or_is_refused_by_name() {
    let site = Site::new(|request| match &*request.target {
        "/json" => answer(200, "application/problem+json", r#"{"a": "<b>_水_"}"#),
        "/png" => answer(200, "image/png", b"\x89PNG\r\n\x1a\n\0"),
        "/pdf" => answer(200, "application/pdf", "%PDF-1.7"),
        "/blob" => answer(200, "application/octet-stream", "\x7fELF\0"),
        "/long" => answer(200, "text/plain", "a line\n".repeat(20_000)),
        _ => answer(404, "text/html", "<h1>No such page</h1>"),
    });
    let dsh = calling(["/json", "/png", "/pdf", "/blob", "/long", "/gone"].map(|path| fetch(site.at(path))));
    let [json, _, pdf, blob, long, gone] = results(&dsh, &[&allow(&[&site])]);
    assert!(json.starts_with("[Untrusted content") && json.ends_with(r#"{"a": "<b>_水_"}"#), "{json}");
    assert_has(&pdf, &["(application/pdf) is no page"]);
    assert_has(&blob, &["(application/octet-stream) is no page"]);
    assert!(long.starts_with("[Untrusted content") && long.len() < 51_000 && long.contains("spill"));
    assert_has(&gone, &["HTTP 404 Not Found", "[Untrusted content", "No such page"]);
    let logged = logged(&dsh);
    assert_eq!(logged[1]["content"][1]["media_type"], "image/png");
    assert_eq!((&logged[5]["is_error"], &logged[5]["data"]["status"]), (&true.into(), &404.into()));
}
