//! Who may depend on whom.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use dsh_tests::{Dsh, Remote, repository};
use serde_json::{Value, json};

#[test]
fn the_host_knows_only_the_abi_and_plugins_only_the_contracts() {
    let metadata = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--format-version=1"])
        .current_dir(repository())
        .output();
    let metadata: Value = serde_json::from_slice(&metadata.unwrap().stdout).unwrap();
    let mut checked = 0;
    for package in metadata["packages"].as_array().unwrap() {
        let manifest = Path::new(package["manifest_path"].as_str().unwrap());
        let allowed: &[&str] = match package["name"].as_str().unwrap() {
            "dsh-abi" => &[],
            "dsh" | "dsh-sdk" => &["dsh-abi"],
            "dsh-services" => &["dsh-sdk", "dsh-lock", "dsh-text"],
            "dsh-embed" => &["dsh", "dsh-abi", "dsh-sdk", "dsh-services"],
            "dsh-testkit" => &["dsh-sdk", "dsh-services"],
            _ if manifest.starts_with(repository().join("plugins")) => &[
                "dsh-sdk",
                "dsh-services",
                "dsh-archive",
                "dsh-child",
                "dsh-eval-results",
                "dsh-front-end",
                "dsh-fs",
                "dsh-highlight",
                "dsh-http",
                "dsh-jobs",
                "dsh-lock",
                "dsh-lookalike",
                "dsh-nesting",
                "dsh-permission",
                "dsh-preview",
                "dsh-project",
                "dsh-screen",
                "dsh-snapshot",
                "dsh-text",
            ],
            _ if manifest.starts_with(repository().join("support")) => {
                &["dsh-sdk", "dsh-services", "dsh-fs", "dsh-project", "dsh-text"]
            }
            _ => continue,
        };
        checked += 1;
        let is_ruled = |each: &&Value| {
            each["path"].is_string() && !(each["name"] == "dsh-fuzz" && each["kind"] == "dev")
        };
        for dependency in package["dependencies"].as_array().unwrap().iter().filter(is_ruled) {
            assert!(
                allowed.contains(&dependency["name"].as_str().unwrap()),
                "{} depends on {}",
                package["name"],
                dependency["name"]
            );
        }
    }
    let crates = |folder| {
        folders_in(&repository().join(folder)).iter().filter(|it| it.join("Cargo.toml").exists()).count()
    };
    assert_eq!(checked, 2 + crates("plugin-api") + plugin_crates().len() + crates("support"));
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_dir()).collect()
}

fn plugin_crates() -> Vec<PathBuf> {
    folders_in(&repository().join("plugins")).iter().flat_map(|role| folders_in(role)).collect()
}

#[test]
fn each_plugin_crate_is_in_one_library_and_can_be_one_itself() {
    let libraries = folders_in(&repository().join("libraries"));
    let sources: String =
        libraries.iter().map(|it| fs::read_to_string(it.join("src/lib.rs")).unwrap()).collect();
    for folder in plugin_crates() {
        let manifest: toml::Table = fs::read_to_string(folder.join("Cargo.toml")).unwrap().parse().unwrap();
        let name = manifest["package"]["name"].as_str().unwrap().replace('-', "_");
        assert_eq!(sources.matches(&format!("{name}::plugins()")).count(), 1, "{name}");
        assert!(manifest["features"].get("library").is_some(), "{name}");
        let source = fs::read_to_string(folder.join("src/lib.rs")).unwrap();
        assert!(source.contains("#[cfg(feature = \"library\")]\ndsh_sdk::export!(plugins());"), "{name}");
    }
}

#[test]
fn each_bundled_plugin_is_found_by_its_name() {
    let index = fs::read_to_string(repository().join("plugins/README.md")).unwrap();
    let crates = plugin_crates();
    let inspection = Remote::bare(&Dsh::new([]), "").inspect();
    for name in inspection["bundled"].as_array().unwrap().iter().map(|name| name.as_str().unwrap()) {
        assert!(crates.iter().any(|it| it.ends_with(name)) || index.contains(&format!("`{name}`")), "{name}");
    }
}

/// The host starts such a row with an empty config, and so would not act on a default of one of these formats.
#[test]
fn no_bundled_plugin_has_a_default_that_the_host_must_resolve() {
    let dsh = Dsh::new([]);
    let remote = Remote::bare(&dsh, "");
    for library in folders_in(&repository().join("libraries")) {
        let path = dsh_tests::library(&format!("dsh-lib-{}", library.file_name().unwrap().display()));
        let mut values = vec![remote.call("host", "describe", json!({ "path": path })).unwrap()];
        while let Some(value) = values.pop() {
            let format = value["format"].as_str().or(value["items"]["format"].as_str()).unwrap_or_default();
            let is_special = ["secret", "path", "file", "service"].iter().any(|word| format.contains(word));
            let has_default = !value["default"].is_null() && value["default"] != json!([]);
            assert!(!(is_special && has_default), "{value}");
            values.extend(value.as_array().into_iter().flatten().cloned());
            values.extend(value.as_object().into_iter().flat_map(|fields| fields.values().cloned()));
        }
    }
}

#[test]
fn the_host_has_no_word_for_model_tool_or_session() {
    let mut paths = vec![repository().join("host/src"), repository().join("plugin-api/abi/src")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let text = fs::read_to_string(&path).unwrap().to_lowercase();
        for word in text.split(|c: char| !c.is_alphabetic()).map(|word| word.trim_end_matches('s')) {
            assert!(
                !["model", "tool", "session", "agent", "llm", "mcp", "ollama"].contains(&word),
                "{} says {word}",
                path.display()
            );
        }
    }
}
