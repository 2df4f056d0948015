//! Installing from a URL. The scripted model's server stands in for a web server.

use dsh_tests::{Model, Reply};

use super::*;

fn served() -> (Dsh, String) {
    let bytes = fs::read(library("dsh-fixture-leaky")).unwrap();
    let redirect = |to: &str| Reply::refusal(302, "").header("location", to);
    let dsh = Dsh::with(Model::new(move |request| match request.target.rsplit('/').next().unwrap() {
        "leaky.so" => Reply::raw([bytes.clone()]),
        "latest" => redirect("v2/leaky.so"),
        "circle" => redirect("circle"),
        "local" => redirect("file:///leaky.so"),
        "stalls" => Reply::raw([&bytes[..99]]).then_hang(),
        "huge" => Reply::raw(vec![vec![0; 1 << 20]; 257]),
        _ => Reply::refusal(404, ""),
    }));
    (dsh, sha256(library("dsh-fixture-leaky")))
}

#[test]
fn a_url_needs_the_right_checksum() {
    let (dsh, sum) = served();
    let url = format!("{}/latest", dsh.model.url);
    assert_has(&install(&dsh, &url, &[]).exits(2).err, &["--sha256"]);
    install(&dsh, &url, &["--sha256", "abc"]).exits(2);
    assert!(dsh.requests().is_empty());
    for source in [&url, &path("dsh-fixture-leaky")] {
        refuses(&dsh, &["install", source, "--sha256", &"0".repeat(64)], &[&sum]);
    }
    let out = install(&dsh, &url, &["--sha256", &sum.to_uppercase()]).ok().out;
    assert_has(&out, &["contacts leaks.test\u{fffd}[2J", "writes nothing of note"]);
    assert_eq!(row(&dsh, "leaky")["state"], "active");
}

#[test]
fn a_failed_download_says_why_and_hides_credentials() {
    let (dsh, sum) = served();
    for (name, seconds, cause) in [
        ("absent?token=hush", "600", "404"),
        ("circle", "600", "more than 10 times"),
        ("local", "600", "only http and https"),
        ("stalls", "1", "more than 1 s"),
        ("huge", "600", "larger than 256 MiB"),
    ] {
        let url = format!("{}/{name}", dsh.model.url.replace("://", "://me:hush@"));
        let err = refuses(&dsh, &["install", &url, "--sha256", &sum, "--timeout", seconds], &[cause]);
        assert!(!err.contains("hush"), "{err}");
    }
}

#[test]
fn a_download_from_loopback_passes_the_proxy_by() {
    let ((mut dsh, sum), proxy) = (served(), Model::scripted([]));
    dsh.set("HTTP_PROXY", proxy.url.clone());
    install(&dsh, &format!("{}/leaky.so", dsh.model.url), &["--sha256", &sum]).ok();
    assert_eq!((dsh.requests().len(), proxy.requests().len()), (1, 0));
}
