//! Folders that are deleted, or cannot be written.

use std::fs;
use std::process::Command;

use dsh_tests::{Dsh, Remote, assert_has, binary};
use serde_json::json;

use super::{Probing, probes};

#[test]
fn a_library_that_was_deleted_with_the_cache_is_copied_again() {
    let mut dsh = Dsh::new([]);
    let cache = dsh.home.join("cache");
    dsh.set("DSH_CACHE_DIR", cache.display().to_string());
    let remote = Remote::bare(&dsh, &probes(&["a"]).replace("config =", "lazy = true\nconfig ="));
    fs::remove_dir_all(cache).unwrap();
    assert_eq!(remote.ask("a", json!("label")).unwrap(), "a");
}

#[test]
fn help_and_the_doctor_work_without_a_home_to_write_to() {
    let mut dsh = Dsh::new([]);
    // Nothing can be made below a file, by root either.
    dsh.set("DSH_HOME", dsh.file("file", "").join("dsh").display().to_string());
    dsh.env.remove("DSH_CACHE_DIR");
    assert_has(&dsh.invoke(&["--help"]).ok().out, &["--sandbox"]);
    assert_has(&dsh.invoke(&["doctor"]).exits(1).out, &["cannot write to", "dsh/cache"]);
    assert_has(&dsh.run(&[]).exits(2).err, &["cannot create"]);
    assert_eq!(fs::read_dir(&dsh.env["TMPDIR"]).unwrap().count(), 0);
}

#[test]
fn in_a_deleted_folder_an_absolute_workspace_works() {
    let dsh = Dsh::new([dsh_tests::Reply::text("done")]);
    let run = |flags: &str| {
        let script = format!("mkdir gone && cd gone && rmdir ../gone && exec \"$0\" {flags} run go");
        let mut shell = Command::new("sh");
        shell.args(["-c", &script]).arg(binary()).current_dir(&dsh.work).env_clear().envs(&dsh.env);
        shell.output().unwrap()
    };
    assert_eq!(run(&format!("--cwd {}", dsh.work.display())).stdout, b"done\n");
    assert_has(&String::from_utf8_lossy(&run("").stderr), &["the current folder no longer exists"]);
}
