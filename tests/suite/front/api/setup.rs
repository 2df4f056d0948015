//! The first run.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use dsh_tests::{Dsh, KEY, assert_has};
use serde_json::json;

use super::providers::keep_providers_local;
use super::{Web, column, obedient};

fn keyless() -> Dsh {
    let mut dsh = obedient();
    keep_providers_local(&dsh);
    dsh.env.remove("DEEPSEEK_API_KEY");
    // With an address, one of these would count as set up.
    dsh.configure(
        "plugins.anthropic.enabled = false\nplugins.ollama.enabled = false\nplugins.openai.enabled = false",
    );
    dsh
}

/// The key that a new session's turn sends.
fn key_in_use(web: &Web, dsh: &Dsh) -> String {
    assert_eq!(web.run(&web.create(), "hello")["answer"], "Noted: hello");
    dsh.requests().pop().unwrap().headers["authorization"].replace("Bearer ", "")
}

#[test]
fn a_key_is_saved_privately_and_counts_at_once() {
    let mut dsh = keyless();
    let url = dsh.env.remove("DEEPSEEK_BASE_URL").unwrap();
    let (web, file) = (Web::start(&dsh, &[]), dsh.home.join(".env"));
    let mode = || fs::metadata(&file).unwrap().permissions().mode() & 0o777;
    let setup = web.get("setup");
    assert_eq!((&setup["ready"], &setup["file"]), (&json!(false), &json!(file)));
    assert_eq!(column(&setup["providers"], "key_variable")[..2], ["DEEPSEEK_API_KEY", "GEMINI_API_KEY"]);
    for (bad, status) in [
        (json!({ "adapter": "walrus", "key": KEY }), 404),
        (json!({ "adapter": "deepseek", "key": "a\nDSH_SANDBOX=full-access" }), 422),
        (json!({ "adapter": "deepseek", "key": KEY, "base_url": "localhost" }), 422),
    ] {
        web.send("POST setup", bad).fails(status);
    }
    assert!(!file.exists());

    let route = web.ok("POST setup", json!({ "adapter": "deepseek", "key": format!(" {KEY}\n") }));
    assert_eq!((&route["name"], &web.get("setup")["ready"]), (&json!("deepseek"), &json!(true)));
    assert_eq!((key_in_use(&web, &dsh), mode()), (KEY.to_owned(), 0o600));

    fs::write(&file, "\u{feff}export DEEPSEEK_API_KEY = old\r\n# DEEPSEEK_API_KEY=note\r\nOTHER=\"a b\"")
        .unwrap();
    fs::set_permissions(&file, fs::Permissions::from_mode(0o644)).unwrap();
    web.ok("POST setup", json!({ "adapter": "deepseek", "key": "a#$b" }));
    let kept = "# DEEPSEEK_API_KEY=note\r\nOTHER=\"a b\"\r\nDEEPSEEK_API_KEY='a#$b'\r\n";
    assert_eq!((&*fs::read_to_string(&file).unwrap(), mode()), (kept, 0o600));
    assert_eq!(key_in_use(&web, &dsh), "a#$b");

    // A quoted value may go on over several lines, whatever they look like.
    let kept = "NOTE=\"one \\\"\nDEEPSEEK_API_KEY=quoted\nthree\" # why\n";
    fs::write(&file, format!("DEEPSEEK_API_KEY='old\nOTHER=key'\n{kept}")).unwrap();
    web.ok("POST setup", json!({ "adapter": "deepseek", "key": "lines" }));
    assert_eq!(fs::read_to_string(&file).unwrap(), format!("{kept}DEEPSEEK_API_KEY='lines'\n"));

    // As PowerShell saves it, and with carriage returns alone.
    let wide = "\u{feff}OTHER=水\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (old, key) in [(wide, "wide"), (Vec::from("DEEPSEEK_API_KEY=old\rOTHER=水\r"), "returns")] {
        fs::write(&file, old).unwrap();
        web.ok("POST setup", json!({ "adapter": "deepseek", "key": key }));
        assert_eq!(fs::read_to_string(&file).unwrap(), format!("OTHER=水\nDEEPSEEK_API_KEY='{key}'\n"));
    }

    web.ok("POST setup", json!({ "adapter": "deepseek", "base_url": format!("{url}/moved") }));
    key_in_use(&web, &dsh);
    assert_has(&dsh.requests().pop().unwrap().target, &["/moved/"]);
}

#[test]
fn a_second_provider_becomes_the_usual_one_and_what_would_not_count_is_not_saved() {
    let mut dsh = obedient();
    keep_providers_local(&dsh);
    dsh.set("ANTHROPIC_API_KEY", "from-the-process");
    dsh.env.remove("DEEPSEEK_API_KEY");
    dsh.file(".env", format!("DEEPSEEK_API_KEY={KEY}"));
    dsh.invoke(&["trust"]).ok();
    let web = Web::start(&dsh, &[]);
    for (adapter, origin) in [("anthropic", "$ANTHROPIC_API_KEY"), ("deepseek", "work/.env:1")] {
        let refused = web.send("POST setup", json!({ "adapter": adapter, "key": "another" })).fails(422);
        assert_has(&refused, &[origin, "outranks"]);
    }
    assert!(!dsh.home.join(".env").exists());
    web.ok("POST setup", json!({ "adapter": "openai", "key": "second", "model": "m" }));
    assert_eq!(key_in_use(&web, &dsh), "second");
    assert_eq!(web.ok("POST setup", json!({ "adapter": "deepseek" }))["name"], "deepseek");
    assert_eq!(key_in_use(&web, &dsh), KEY);
    assert_ne!(dsh.requests().pop().unwrap().body["model"], "m");
}
