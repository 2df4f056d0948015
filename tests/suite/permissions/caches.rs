//! Package managers work, on caches of the workspace's own.

use std::path::Path;

use dsh_tests::{Dsh, Reply, assert_has};

use super::{calling, content, prepare, results, with_own_home};

dsh_tests::on_both_back_ends!(
    caches_belong_to_the_workspace,
    a_cache_past_its_bound_is_removed,
    a_read_only_command_has_a_private_temp_folder,
    what_the_user_has_installed_can_be_used_and_not_changed,
);

const VARIABLES: &str = "$XDG_CACHE_HOME $npm_config_cache $PIP_CACHE_DIR $UV_CACHE_DIR $CARGO_HOME $GOCACHE $GOMODCACHE $PNPM_HOME";

fn caches_belong_to_the_workspace(backend: &str) {
    let fill = format!(
        "for cache in {VARIABLES}; do mkdir -p $cache && touch $cache/a; done; echo $CARGO_HOME | tee $TMPDIR/first"
    );
    let look = format!("for cache in {VARIABLES}; do ls $cache/a; done 2>/dev/null | wc -l");
    let reach = format!("{look}; cat $(cat $TMPDIR/first)/a || touch $(cat $TMPDIR/first)/b || echo refused");
    let done = || Reply::text("done");
    let dsh = with_own_home(Dsh::new([
        Reply::bash(&fill),
        done(),
        Reply::bash(&look),
        done(),
        Reply::bash(&reach),
        done(),
    ]));
    dsh.file("../other/file", "");
    let [first] = results(&dsh, &[backend]);
    assert_eq!(first.lines().count(), 1, "{first}");
    assert_eq!(results(&dsh, &[backend]), ["8\n"]);
    dsh.run(&["--set", backend, "--cwd", "../other"]).ok();
    let other = &dsh.results()[0];
    assert!(other.starts_with("0\n") && other.ends_with("refused\n"), "{other}");
    prepare(&dsh, "test -z \"$(ls -A ~)\"");
}

fn a_cache_past_its_bound_is_removed(backend: &str) {
    // As Go leaves its modules: read-only.
    let fill = "mkdir -p $GOMODCACHE $PIP_CACHE_DIR; touch $PIP_CACHE_DIR/small
        head -c 3000000 /dev/zero > $GOMODCACHE/large; chmod -R a-w $GOPATH; echo $GOPATH";
    let dsh = Dsh::with(dsh_tests::Model::new(move |request| match &request.results()[..] {
        [] => Reply::bash(fill),
        [folder] => {
            dsh_tests::until("the trimming", || !Path::new(folder.trim()).exists());
            Reply::bash("ls $PIP_CACHE_DIR; mkdir $GOPATH")
        }
        _ => Reply::text("done"),
    }));
    assert_eq!(results::<2>(&dsh, &[backend, "sandbox.cache_mb=2"])[1], "small\n");
}

fn a_read_only_command_has_a_private_temp_folder(backend: &str) {
    for flags in [&["--sandbox", "read-only"][..], &["--plan"]] {
        let dsh = calling(
            ["echo kept > $TMPDIR/a; mktemp", "cat $TMPDIR/a; touch made ../tmp/made"].map(Reply::bash),
        );
        dsh.run(&[&["--set", backend], flags].concat()).ok();
        let [made, later] = &dsh.results()[..] else { panic!() };
        assert_has(later, &["kept\n", "refused a change of ", "work/made"]);
        assert!(made.starts_with('/') && !Path::new(made.trim()).parent().unwrap().exists(), "{made}");
        assert_eq!(["made", "../tmp/made"].map(|path| content(&dsh, path)), [None, None]);
    }
}

fn what_the_user_has_installed_can_be_used_and_not_changed(backend: &str) {
    let command = "cd $XDG_CACHE_HOME/ms-playwright; mkdir other; echo > one/browser; cat one/browser
        cat $CARGO_HOME/config.toml $CARGO_HOME/registry/{cache/r/*,index/r/.cache/it/oa/itoa}; : cargo";
    let dsh = with_own_home(calling([Reply::bash(command)]));
    for (path, text) in [
        (".cache/ms-playwright/one/browser", "browser "),
        (".cargo/config.toml", "config "),
        (".cargo/registry/cache/r/itoa-1.0.0.crate", "crate "),
        (".cargo/registry/cache/r/unused-1.0.0.crate", "unused "),
        (".cargo/registry/index/r/.cache/it/oa/itoa", "index"),
    ] {
        dsh.file(format!("../user/{path}"), text);
    }
    dsh.file("Cargo.lock", "[[package]]\nname = \"itoa\"\nversion = \"1.0.0\"\n");
    assert_has(&results::<1>(&dsh, &[backend])[0], &["\nbrowser config crate index"]);
}

#[test]
fn pnpm_finds_the_store_that_its_note_names() {
    let check = "pnpm() { grep -c $PNPM_HOME/store app/node_modules/.modules.yaml; }; pnpm add a";
    let dsh = with_own_home(calling([Reply::bash(check)]));
    let note = format!("storeDir: {}/.local/share/pnpm/store/v10\n", dsh.env["HOME"]);
    dsh.file("app/node_modules/.modules.yaml", &note);
    assert_eq!(results(&dsh, &[]), ["1\n"]);
    assert_eq!(content(&dsh, "app/node_modules/.modules.yaml").unwrap(), note);
}

#[test]
fn a_cache_that_the_user_has_made_writable_is_used() {
    let dsh = with_own_home(calling([Reply::bash("echo ${npm_config_cache-none} ${CARGO_HOME-none}")]));
    prepare(&dsh, "mkdir -p ~/.npm ~/.cargo/registry");
    assert_eq!(results(&dsh, &["sandbox.writable=['~/.npm', '~/.cargo/registry']"]), ["none none\n"]);
}

/// These fetch real packages from the registries that the machine is set up for.
mod real {
    use super::*;

    dsh_tests::on_both_back_ends!(@ needs_registries_and_bubblewrap, "bubblewrap", This, node, python, rust);
    dsh_tests::on_both_back_ends!(@ needs_registries_and_namespaces, "landlock", OldKernel, node, python, rust);

    /// From a subfolder of a repository and with nobody to approve: adds a dependency, tests and commits.
    fn adds_a_dependency(backend: &str, files: &[(&str, &str)], add: &str, test: &str) {
        let commit = "git add -A . && git -c user.name=a -c user.email=a@example.com commit -qm added";
        let mut dsh = calling([add, test, commit].map(Reply::bash));
        // The registries' addresses and certificates, and the toolchains, are those of whoever runs the tests.
        let of_tools =
            ["CARGO_HOME", "HOME", "NODE_", "NPM_", "PIP_", "PYENV", "REQUESTS_", "RUSTUP_", "SSL_"];
        let wanted = |name: &str| {
            of_tools.iter().any(|start| name.starts_with(start)) || name.to_uppercase().ends_with("_PROXY")
        };
        dsh.env.extend(std::env::vars().filter(|(name, _)| wanted(name)));
        dsh.file(".gitignore", "node_modules\n.venv\ntarget\n__pycache__\n");
        files.iter().for_each(|(path, text)| drop(dsh.file(format!("app/{path}"), text)));
        prepare(&dsh, "git init -q");
        dsh.run(&["--set", backend, "--cwd", "app"]).ok();
        let results = dsh.results();
        assert!(
            results.iter().all(|result| !result.contains("[exit code") && !result.contains("sandbox")),
            "{results:#?}"
        );
        assert!(dsh.events_of("approval.decision").is_empty());
        prepare(&dsh, "test $(git log --format=%s) = added");
    }

    fn node(backend: &str) {
        let files = [
            ("package.json", r#"{ "scripts": { "test": "node test.js" } }"#),
            ("test.js", "require('assert').ok(require('is-number')('42'))"),
        ];
        adds_a_dependency(backend, &files, "npm install --no-audit is-number@7", "npm test");
    }

    fn python(backend: &str) {
        let files = [("test_six.py", "import six\nassert six.PY3\n")];
        let add = "python3 -m venv .venv && .venv/bin/pip install six==1.16.0 && .venv/bin/pip freeze > requirements.txt";
        adds_a_dependency(backend, &files, add, ".venv/bin/python test_six.py");
    }

    fn rust(backend: &str) {
        let files = [
            ("Cargo.toml", "[package]\nname = 'app'\nedition = '2024'\n"),
            ("src/lib.rs", "#[test]\nfn formats() { assert_eq!(itoa::Buffer::new().format(42), \"42\") }"),
        ];
        adds_a_dependency(backend, &files, "cargo add itoa@1", "cargo test");
    }
}
