//! An install loses nothing and breaks nothing, whatever the config's file and whenever it is killed.

use std::os::unix::fs::{PermissionsExt, symlink};

use dsh_tests::until;
use rustix::process::Signal;

use super::*;

#[test]
fn the_config_keeps_its_encoding_line_ends_mode_and_link() {
    let text = "# 水\r\nplugins.loop.config.max_steps = 9 # nine\r\nhost.stop_timeout_ms = 900\nplugins.llm = { config = { model = 'm' } }";
    let added = "\r\n\r\n[plugins.leaky]\r\nuse = \"leaky\"";
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for encode in encodings {
        let dsh = Dsh::new([]);
        let (real, link) = (dsh.file("dotfiles/dsh.toml", encode(text)), dsh.home.join("config.toml"));
        fs::set_permissions(&real, fs::Permissions::from_mode(0o640)).unwrap();
        symlink("../work/dotfiles/dsh.toml", &link).unwrap();
        install(&dsh, &path("dsh-fixture-leaky"), &[]).ok();
        assert_eq!(fs::read(&real).unwrap(), encode(&format!("{text}{added}")));
        plugin(&dsh, &["remove", "leaky"]).ok();
        assert_eq!(fs::read(&real).unwrap(), encode(text));
        assert!(link.is_symlink() && real.metadata().unwrap().permissions().mode() & 0o777 == 0o640);
    }
}

#[test]
fn a_new_config_is_private_and_one_that_cannot_be_edited_is_refused() {
    let (dsh, leaky) = (Dsh::new([]), path("dsh-fixture-leaky"));
    install_greet(&dsh);
    let file = dsh.home.join("config.toml");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    fs::set_permissions(&file, fs::Permissions::from_mode(0o400)).unwrap();
    refuses(&dsh, &["install", &leaky], &["config.toml is read-only"]);
    refuses(&dsh, &["remove", "greet"], &["config.toml is read-only"]);
    fs::remove_file(&file).unwrap();
    dsh.file(&file, b"# caf\xe9\n");
    refuses(&dsh, &["install", &leaky], &["config.toml is not UTF-8"]);
    dsh.configure("\nkey = 'hush-hush\n");
    assert!(!refuses(&dsh, &["install", &leaky], &["config.toml:2"]).contains("hush"));
}

#[test]
fn what_would_not_start_is_not_installed() {
    let (dsh, leaky) = (Dsh::new([]), path("dsh-fixture-leaky"));
    for (flaw, cause) in [("refusal", "told to fail"), ("crash", "crashed"), ("7", "must be one of")] {
        refuses(&dsh, &["install", &leaky, "--config", &format!("flaw={flaw}")], &[cause]);
        refuses(&dsh, &["install", &leaky, "--config", &format!("flaw={flaw}"), "--safe"], &[cause]);
    }
    dsh.file(".dsh/config.toml", "[plugins.loop]\nuse = 'loop-reflect'\n");
    dsh.invoke(&["trust"]).ok();
    refuses(&dsh, &["install", &loops(&dsh), "--plugin", "loop-crafted"], &[".dsh/config.toml:2", "wins"]);

    install(&dsh, &leaky, &[]).ok();
    dsh.file(".dsh/config.toml", "[plugins.leaky]\nrequired = true\n");
    dsh.invoke(&["trust"]).ok();
    refuses(&dsh, &["remove", "leaky"], &[".dsh/config.toml:1"]);
}

#[test]
fn a_plugin_that_breaks_the_profile_can_be_removed() {
    let dsh = Dsh::new([]);
    install_greet(&dsh);
    dsh.configure(&config(&dsh).replace("greeting", "greting"));
    dsh.invoke(&["--dump-config"]).exits(2);
    refuses(&dsh, &["install", &path("dsh-fixture-leaky")], &["would not load", "greting"]);
    plugin(&dsh, &["remove", "greet"]).ok();
    assert_eq!(state(&dsh), Default::default());
}

#[test]
fn installs_at_once_keep_each_others_rows() {
    let dsh = Dsh::new([]);
    let names = ["leak1", "leak2", "leak3", "leak4"];
    let files =
        names.map(|name| variant(&dsh, &format!("{name}.so"), "dsh-fixture-leaky", &[("leaky", name)]));
    for running in files.map(|file| dsh.start(&["plugin", "install", &file])) {
        running.finish().ok();
    }
    names.iter().for_each(|name| assert_eq!(row(&dsh, name)["state"], "active"));
}

/// The new library fits only the new config, so a mix of the two states would not boot.
#[test]
fn a_killed_upgrade_leaves_the_old_state_or_the_new() {
    let dsh = Dsh::new([]);
    let bundle = |key: &str| {
        let file = variant(&dsh, "greet.so", "dsh-example-greet", &[("greeting", key)]);
        dsh.file("layer.toml", format!("[plugins.greet]\nuse = 'greet'\nconfig.{key} = 'x'\n"));
        plugin(&dsh, &["pack", &file, "--layer", "layer.toml", "-o", key]).ok();
    };
    ["greeting", "salutary"].into_iter().for_each(bundle);
    install(&dsh, "salutary", &[]).ok();
    let upgraded = state(&dsh);
    let staged = |name: &str| {
        let mut folders = fs::read_dir(dsh.home.join("plugins")).unwrap().flatten();
        folders.any(|folder| folder.path().join(name).exists())
    };
    let committed = || config(&dsh).contains("salutary");
    for (stage, reached) in
        [&(|| staged("greet.so")) as &dyn Fn() -> bool, &|| staged("receipt"), &committed].iter().enumerate()
    {
        install(&dsh, "greeting", &[]).ok();
        let running = dsh.start(&["plugin", "install", "salutary"]);
        until("the install to get that far", || reached() || committed());
        running.signal(Signal::KILL);
        running.finish();
        let found = row(&dsh, "greet");
        assert_eq!(found["state"], "active", "at stage {stage}");
        assert_eq!(found["config"]["required"][0], if committed() { "salutary" } else { "greeting" });
        install(&dsh, "salutary", &[]).ok();
        assert_eq!(state(&dsh), upgraded, "at stage {stage}");
    }
}
