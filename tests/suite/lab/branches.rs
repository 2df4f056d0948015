//! The `branches` service: the private copy, adoption, and what is left afterwards.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use dsh_tests::{Dsh, KEY, Machine, Model, Remote, Reply, Session, assert_has, fixture_row, until};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::points::script_row;

/// The scripted model obeys `run COMMAND` and `read FILE`, and answers anything else.
fn obedient() -> Dsh {
    Dsh::with(Model::new(|request| {
        let message = request.messages().last().unwrap();
        let order = message["content"].as_str().filter(|_| message["role"] == "user");
        match order.and_then(|order| order.split_once(' ')) {
            Some(("run", command)) => Reply::bash(command),
            Some(("read", path)) => Reply::call("read", json!({ "file_path": path })),
            _ => Reply::text("done"),
        }
    }))
}

/// Runs a script outside dsh, and gives what it prints.
#[track_caller]
fn shell(folder: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    bash.args(["-ec", script]).current_dir(folder).env("GIT_CONFIG_GLOBAL", "/dev/null");
    let output = bash.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Each path with its kind, mode, target and content.
fn tree(folder: &Path) -> String {
    shell(folder, "find . -printf '%p %y %m %l\\n' | sort; find . -type f -exec cksum {} + | sort")
}

const INIT: &str = "git init -q; git config user.name A; git config user.email a@example.com";

fn call(session: &Session, service: &str, method: &str, payload: Value) -> Result<Value, String> {
    let context = json!({ "session": session.id, "cwd": session.cwd });
    let request = json!({ "service": service, "method": method, "payload": payload, "context": context });
    session.remote.end(session.remote.request(request))
}

/// The data of a stored session's events of one type.
pub fn logged(dsh: &Dsh, session: &Value, kind: &str) -> Vec<Value> {
    let log = dsh.home.join(format!("sessions/{}.jsonl", session.as_str().unwrap()));
    let text = fs::read_to_string(log).unwrap();
    let events = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    events.filter(|event| event["type"] == kind).map(|event| event["data"].clone()).collect()
}

/// Whether nothing is left of the copy that had this folder, under any name.
pub fn is_removed(cwd: &Path) -> bool {
    let folder = cwd.ancestors().find(|folder| folder.parent().unwrap().ends_with("branches")).unwrap();
    ["", "old"].iter().all(|extension| !folder.with_extension(extension).exists())
}

struct Branch<'a> {
    parent: &'a Session<'a>,
    own: Session<'a>,
    cwd: PathBuf,
}

impl<'a> Branch<'a> {
    #[track_caller]
    fn open(parent: &'a Session<'a>) -> Self {
        let opened = call(parent, "branches", "open", json!({ "description": "try" })).unwrap();
        let own =
            Session { remote: parent.remote, id: opened["session"].clone(), cwd: opened["cwd"].clone() };
        Self { parent, cwd: opened["cwd"].as_str().unwrap().into(), own }
    }

    fn call(&self, method: &str, mut payload: Value) -> Result<Value, String> {
        payload["branch"] = self.own.id.clone();
        call(self.parent, "branches", method, payload)
    }

    #[track_caller]
    fn run(&self, text: &str) {
        let message = json!({ "content": [{ "type": "text", "text": text }] });
        assert_eq!(self.call("run", json!({ "message": message })).unwrap()["outcome"], "done");
    }

    /// Gives the output of a command that must succeed.
    #[track_caller]
    fn exec(&self, command: &str) -> String {
        let executed = self.call("exec", json!({ "command": format!("set -e; {command}") })).unwrap();
        assert_eq!(executed["code"], 0, "{executed}");
        executed["output"].as_str().unwrap().to_owned()
    }

    fn adopt(&self) -> Result<Value, String> {
        self.call("adopt", json!({ "reason": "good" }))
    }
}

#[test]
fn every_kind_of_change_is_adopted_in_one_turn_that_a_rewind_undoes() {
    let dsh = obedient();
    shell(
        &dsh.work,
        "echo old > edited; echo x > gone; echo x > script; echo x > to-folder; mkdir -p to-file/deep real; \
         echo x > to-file/deep/x; ln -s edited link; ln -s real was-link; echo '*.log' > .gitignore; echo 1 > mine",
    );
    let remote = Remote::start(&dsh, &[]);
    let parent = Session::create(&remote, json!({}));
    parent.run("hello");
    let [kept, other] = [(); 2].map(|()| Branch::open(&parent));
    other.run("run echo other > edited; touch stray");
    kept.run(
        "run echo new > edited; rm -r gone to-folder to-file was-link; chmod +x script; mkdir to-folder was-link empty; \
         echo x > to-folder/x; echo x > was-link/x; echo x > to-file; ln -sf script link; printf '\\0\\377' > binary; \
         echo secret > run.log",
    );
    assert_eq!(dsh.requests().last().unwrap().texts("user")[0], "hello");
    dsh.file("mine", "2\n");
    fs::write(kept.cwd.join("mine"), "1\n").unwrap();
    let before = tree(&dsh.work);
    let diff = kept.call("diff", json!({})).unwrap();
    assert_has(diff["text"].as_str().unwrap(), &["-old\n+new\n", "new mode 100755", "Binary files"]);
    assert!(!diff["text"].as_str().unwrap().contains("secret"));

    let stranger = Session::create(&remote, json!({}));
    let refusal = call(&stranger, "branches", "adopt", json!({ "branch": kept.own.id })).unwrap_err();
    assert!(refusal.starts_with("not_found"), "{refusal}");
    let without_mine = |tree: String| tree.lines().filter(|line| !line.contains("mine")).collect::<String>();
    let expected = without_mine(tree(&kept.cwd));
    let adopted = kept.adopt().unwrap();
    assert_eq!(without_mine(tree(&dsh.work)), expected);
    assert_eq!(shell(&dsh.work, "cat mine"), "2\n");
    assert_eq!(adopted["result"]["answer"], "done");
    let listed = call(&parent, "changes", "list", json!({ "turn": 2 })).unwrap();
    let listed: Vec<_> = listed["files"].as_array().unwrap().iter().map(|file| &file["path"]).collect();
    assert_eq!(json!(listed), adopted["files"]);
    assert_has(parent.slash("/diff").unwrap()["text"].as_str().unwrap(), &["-old\n+new\n"]);

    assert_has(&other.adopt().unwrap_err(), &["conflict: ", "changed edited"]);
    assert!(!dsh.work.join("stray").exists());
    other.call("discard", json!({ "reason": "worse" })).unwrap();
    assert!(!kept.cwd.exists() && !other.cwd.exists());
    let ends = logged(&dsh, &parent.id, "branch.end");
    assert_eq!(
        json!([ends[0]["adopted"], ends[1]["adopted"], ends[1]["reason"]]),
        json!([true, false, "worse"])
    );
    parent.run("next");
    assert_has(&dsh.requests().last().unwrap().text, &["echo new > edited"]);

    let report = parent.slash("/rewind 2").unwrap()["text"].as_str().unwrap().to_owned();
    assert_eq!(tree(&dsh.work), before, "{report}");
    assert!(!report.contains("stray") && !report.contains("branches/"), "{report}");
    parent.run("again");
    assert!(dsh.requests().last().unwrap().results().is_empty());
}

#[test]
fn git_and_links_in_a_copy_do_not_reach_the_original() {
    let dsh = obedient();
    shell(
        &dsh.work,
        &format!(
            "mkdir -p main/app; cd main; {INIT}; echo 1 > app/a; echo 1 > sibling; git add .; git commit -qm first; \
             git worktree add -q ../linked; cd ../linked/app; echo 2 > a; echo key > hidden.key; mkfifo pipe; \
             ln -s \"$PWD/a\" absolute; mkdir -p cache .venv/bin; touch -d 2001-02-03 old; touch .venv/pyvenv.cfg; \
             echo 'Signature: 8a477f597d28d172789f06886806bc55' | tee cache/CACHEDIR.TAG > .venv/CACHEDIR.TAG; \
             echo \"$PWD\" > .venv/app.pth"
        ),
    );
    let app = dsh.work.join("linked/app");
    let remote = Remote::start(&dsh, &["--set", "sandbox.hidden=['**/*.key']"]);
    let parent = Session::create(&remote, json!({ "cwd": app }));
    let before = tree(&dsh.work);
    let branch = Branch::open(&parent);
    assert_eq!(branch.exec("ls; date -r old +%F"), "a\nabsolute\nold\n2001-02-03\n");
    assert_eq!(branch.exec("cat .venv/app.pth"), format!("{}\n", branch.cwd.display()));
    assert_eq!(branch.exec("git status -suno"), " M a\n");
    branch.exec("echo 3 > absolute; echo 3 > ../sibling; git commit -qam second; ln -s \"$PWD/a\" made");
    assert_ne!(branch.call("exec", json!({ "command": format!("touch {app:?}/x") })).unwrap()["code"], 0);

    let inner = Branch::open(&branch.own);
    assert_eq!(inner.exec("git log --format=%s; echo 4 > inner"), "second\nfirst\n");
    assert_has(&call(&inner.own, "branches", "open", json!({})).unwrap_err(), &["branches.max_depth"]);
    inner.adopt().unwrap();
    assert_eq!(tree(&dsh.work), before);

    assert_eq!(branch.adopt().unwrap()["files"], json!(["a", "inner", "made"]));
    assert_eq!(shell(&app, "cat a ../sibling hidden.key; git log --format=%s"), "3\n1\nkey\nfirst\n");
    assert_eq!(fs::read_link(app.join("made")).unwrap(), app.join("a"));
    let told = ["Not brought from the branch: commits", "outside the workspace (../sibling)"];
    assert_has(logged(&dsh, &parent.id, "branch.end")[0]["reason"].as_str().unwrap(), &told);
    parent.run("next");
    assert_has(&dsh.requests().last().unwrap().text, &told);
}

#[test]
fn an_adoption_that_is_refused_or_fails_changes_nothing() {
    // Modes do not hold root back.
    if rustix::process::geteuid().is_root() {
        Machine::OtherUser.enter();
    }
    let dsh = obedient();
    shell(&dsh.work, "echo 1 > a; mkdir folder locked ../elsewhere; echo 1 > locked/z; echo key > secret");
    let remote = Remote::start(&dsh, &["--set", "sandbox.hidden=['secret']"]);
    let parent = Session::create(&remote, json!({}));
    let branch = Branch::open(&parent);
    branch.run("run echo 2 > a; touch b folder/new; echo 2 > locked/z; seq 100000");
    let spill = dsh.results()[0].split_whitespace().find(|word| word.contains("/spill/")).unwrap().to_owned();
    let spill = &spill[spill.find('/').unwrap()..spill.find(".txt").unwrap() + 4];
    let refused = |words: &[&str]| {
        let before = tree(&dsh.work);
        assert_has(&branch.adopt().unwrap_err(), words);
        assert_eq!(tree(&dsh.work), before);
    };

    parent.slash("/plan").unwrap();
    refused(&["denied: ", "plan mode"]);
    parent.slash("/plan off").unwrap();
    fs::write(branch.cwd.join("secret"), "mine").unwrap();
    assert!(!branch.call("diff", json!({})).unwrap().to_string().contains("-key"));
    refused(&["denied: ", "secret"]);
    fs::remove_file(branch.cwd.join("secret")).unwrap();
    shell(&dsh.work, "rmdir folder; ln -s ../elsewhere folder");
    refused(&["conflict: ", "folder/new"]);
    shell(&dsh.work, "rm folder; mkdir folder; chmod 555 locked");
    refused(&["nothing was adopted", "locked/z"]);
    fs::set_permissions(dsh.work.join("locked"), fs::Permissions::from_mode(0o755)).unwrap();

    branch.adopt().unwrap();
    parent.run(&format!("run tail -n 1 {spill}"));
    assert_eq!(dsh.results().last().unwrap().trim(), "100000");

    let locked = Branch::open(&parent);
    locked.exec("mkdir -p x/y; touch x/y/z; chmod 0 x/y; chmod 500 x");
    parent.call("close");
    until("the copy to go", || is_removed(&locked.cwd));
    assert_eq!(logged(&dsh, &parent.id, "branch.end")[1]["reason"], "its session was closed");
}

#[test]
fn limits_are_kept_and_a_kill_leaves_files_only_until_the_next_branch() {
    let dsh = obedient();
    dsh.file("a", "12345");
    let limits =
        ["--set", "branches.max_open=1", "--set", "branches.max_files=3", "--set", "branches.max_bytes=9"];
    let [killed, survivor] = [(); 2].map(|()| Remote::start(&dsh, &limits));
    let [lost, living] = [&killed, &survivor].map(|remote| Session::create(remote, json!({})));
    let [orphan, alive] = [&lost, &living].map(Branch::open);
    kill_process(Pid::from_raw(killed.pid() as i32).unwrap(), Signal::KILL).unwrap();
    let refusal = |session: &Session| call(session, "branches", "open", json!({})).unwrap_err();
    assert_has(&refusal(&living), &["branches.max_open"]);

    let remote = Remote::start(&dsh, &limits);
    let resumed = Session::resume(&remote, &lost.id);
    assert_eq!(logged(&dsh, &lost.id, "branch.end")[0]["session"], orphan.own.id);
    dsh.file("b", "12345");
    assert_has(&refusal(&resumed), &["more than 9 bytes (`branches.max_bytes`)"]);
    shell(&dsh.work, ": > b; touch c");
    assert_has(&refusal(&resumed), &["more than 3 files (`branches.max_files`)"]);
    shell(&dsh.work, "rm b c");
    let last = Branch::open(&resumed).cwd;
    // Another test's dsh may be the one that sweeps.
    until("the sweep", || is_removed(&orphan.cwd));
    assert!(alive.cwd.join("a").exists());

    remote.finish().ok();
    assert!(is_removed(&last));
    assert_eq!(logged(&dsh, &lost.id, "branch.end").len(), 2);
}

#[test]
fn many_files_and_a_submodule_are_adopted_and_rewound_and_a_key_stays_hidden() {
    let dsh = obedient();
    dsh.file("app/settings", format!("{KEY}\n"));
    shell(
        &dsh.work,
        &format!(
            "mkdir library; cd library; {INIT}; echo 1 > a; git add .; git commit -qm library; cd ../app; {INIT}; \
             git -c protocol.file.allow=always submodule -q add ../library; git add .; git commit -qm app"
        ),
    );
    let app = dsh.work.join("app");
    let remote = Remote::start(&dsh, &[]);
    let parent = Session::create(&remote, json!({ "cwd": app }));
    let before = tree(&app);
    let branch = Branch::open(&parent);
    // The second output is cut in the middle of the key.
    for command in ["cat settings", "cat settings; head -c 15985 /dev/zero | tr '\\0' x"] {
        let output = branch.exec(command);
        assert!(!output.contains(&KEY[KEY.len() - 8..]), "{output}");
    }
    assert_eq!(
        branch.exec("git status -s; cd library; echo 2 > a; git add a; git log --format=%s"),
        "library\n"
    );
    assert_eq!(tree(&app), before);

    // More than go into one call.
    branch.exec("mkdir node_modules; cd node_modules; touch $(seq 600)");
    assert_eq!(branch.adopt().unwrap()["files"].as_array().unwrap().len(), 601);
    assert_eq!(shell(&app, "cat library/a; ls node_modules | wc -l | tr -d ' '"), "2\n600\n");
    parent.slash("/rewind 1").unwrap();
    assert_eq!(tree(&app), before);
}

/// The tool `attempt` makes a file in a branch, and adopts that.
const ATTEMPT: &str = r#"
host.tool({ name: "attempt", description: "Tries.", parameters: { type: "object" } }, async (args, ctx) => {
  const { session: branch } = await ctx.call("branches", "open", {});
  await ctx.call("branches", "run", { branch, message: { content: [{ type: "text", text: "inside" }] } });
  await ctx.call("branches", "exec", { branch, command: "echo new > made" });
  return (await ctx.call("branches", "adopt", { branch })).files.join();
});"#;

#[test]
fn an_adoption_within_a_tool_call_is_approved_and_rewound() {
    for (last_answer, is_adopted) in [("once", true), ("no", false)] {
        let dsh =
            Dsh::new([Reply::call("attempt", json!({})), Reply::text("in the branch"), Reply::text("done")]);
        let answers = format!("config.answers = ['once', 'once', '{last_answer}']");
        dsh.configure(&format!(
            "{}\n{}",
            script_row("attempt", ATTEMPT),
            fixture_row("user", "agent", "user", &answers)
        ));
        let remote = Remote::start(&dsh, &["--set", "approval.policy=always"]);
        let session = Session::create(&remote, json!({}));
        assert_eq!(session.run("go")["answer"], "done");
        let last = dsh.requests().pop().unwrap();
        assert_eq!(dsh.asked().len(), 3, "{:?} {:?}", dsh.asked(), last.results());
        assert_eq!(dsh.work.join("made").exists(), is_adopted, "{:?}", last.results());
        assert_eq!(last.text.contains("in the branch"), is_adopted);
        assert_ne!(last.messages().last().unwrap()["role"], "assistant");
        session.slash("/rewind 1").unwrap();
        assert!(!dsh.work.join("made").exists());
    }
}
