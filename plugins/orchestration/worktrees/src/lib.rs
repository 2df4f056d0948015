//! `worktrees`: git worktrees for sessions and subagents.
//!
//! A checkout runs the repository's filters, so git runs through `processes`, confined as any command is.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, ensure};
use dsh_project::git::NO_HOOKS;
use dsh_sdk::{Host, Next, NoConfig, Plugin, Result, context};
use dsh_services::CallContext;
use dsh_services::processes::{Activity, Processes, Run, Spawn};
use dsh_services::worktrees::{Create, FOLDER, Release, Released, Worktree, Worktrees};
use dsh_text::one_line;
use tokio::sync::Mutex;

/// Makes the folder `$1` ignore itself, and adds the worktree `$2` on the new branch `$3`.
/// The other arguments are options for git.
const ADD: &str =
    r#"mkdir -p "$1" && echo '*' > "$1/.gitignore" && git "${@:4}" worktree add --quiet -b "$3" "$2" HEAD"#;

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("worktrees", start)
            .description("Gives a session or a subagent a git worktree of its own")
            .provides::<Worktrees>()
            .follows::<Processes>()
            .starts("git")
            .writes("git worktrees, in `.dsh/worktrees` in the workspace")
            .without_io()
            .unmappable()
            .dormant(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

struct Service {
    host: Host,
    /// git fails on a worktree that another git has only half made or removed.
    one_at_a_time: Mutex<()>,
}

async fn start(host: Host, _: NoConfig) -> Result<()> {
    let service = Rc::new(Service { host: host.clone(), one_at_a_time: Mutex::default() });
    host.provide::<Worktrees>().state(service).on(Service::create).on(Service::release).add();
    Ok(())
}

impl Service {
    async fn create(&self, _: Create) -> Result<Worktree> {
        let _lock = self.one_at_a_time.lock().await;
        let here = CallContext::try_current()?.cwd.unwrap_or_else(|| self.host.environment().cwd.clone());
        let found = self.git(None, &["rev-parse", "--show-prefix", "HEAD"]).await;
        let found = found.context("a worktree needs a git repository that has a commit")?;
        let prefix = found.lines().next().unwrap_or_default();

        let name = format!("{:08x}", fastrand::u32(..));
        let branch = format!("dsh/{name}");
        let place = format!("{FOLDER}/{name}");
        let script = ["-c", ADD, "bash", FOLDER, &place, &branch];
        let add = Run {
            program: "bash".to_owned(),
            args: script.into_iter().chain(NO_HOOKS).map(str::to_owned).collect(),
            shown: Some(format!("git worktree add -b {branch} {place}")),
            ..Run::default()
        };
        self.output(add).await.context("cannot make a worktree")?;
        let top = here.join(place);
        let counterpart: PathBuf = top.join(prefix).components().collect();
        // The commit may have nothing in the caller's folder.
        let cwd = if counterpart.is_dir() { counterpart } else { top.clone() };
        Ok(Worktree { top, cwd, branch })
    }

    async fn release(&self, Release { worktree }: Release) -> Result<Released> {
        let _lock = self.one_at_a_time.lock().await;
        let Err(why) = self.remove(&worktree).await else { return Ok(Released::default()) };
        let Worktree { top, branch, .. } = worktree;
        let kept = if top.exists() {
            format!("The work is in the worktree {} (branch {branch}). It stays: {why:#}.", top.display())
        } else {
            format!("The worktree is gone, and its branch {branch} stays: {why:#}.")
        };
        Ok(Released { kept: Some(kept) })
    }

    /// Fails with the reason if anything would be lost.
    async fn remove(&self, Worktree { top, branch, .. }: &Worktree) -> Result<()> {
        let inside = Some(top.as_path());
        let status =
            ["status", "--porcelain", "--ignored", "--untracked-files=normal", "--ignore-submodules=none"];
        let status = self.git(inside, &status).await?;
        ensure!(status.lines().all(|line| line.starts_with("!!")), "it has changes that are not committed");
        ensure!(status.is_empty(), "it has new files that git ignores");
        // `status` does not look at a file that is marked as unchanged.
        let files = self.git(inside, &["ls-files", "-v"]).await?;
        let is_marked = |line: &str| match line.split_once(' ') {
            Some(("H", _)) => false,
            Some(("S", name)) => name.starts_with('"') || top.join(name).exists(),
            _ => true,
        };
        ensure!(!files.lines().any(is_marked), "it has files that git was told not to look at");

        let own = format!("refs/heads/{branch}");
        let others = format!("--exclude={branch}");
        let unmerged =
            ["rev-list", "-1", "HEAD", &own, "--not", &others, "--branches", "--remotes", "--tags"];
        // The commit that it began at may be on no branch.
        let checked_out = self.git(None, &["rev-parse", "HEAD"]).await?;
        let unmerged = self.git(inside, &[&unmerged[..], &[checked_out.trim(), "--"]].concat()).await?;
        ensure!(unmerged.is_empty(), "it has commits that are not merged");

        self.git(None, &["worktree", "remove", &top.to_string_lossy()]).await?;
        self.git(None, &["branch", "--quiet", "-D", branch]).await.map(drop)
    }

    /// Runs one of this plugin's fixed commands, which lose nothing. Outside the turn, they need no approval.
    async fn git(&self, folder: Option<&Path>, args: &[&str]) -> Result<String> {
        let run = Run {
            program: "git".to_owned(),
            args: NO_HOOKS.iter().chain(args).map(|arg| (*arg).to_owned()).collect(),
            cwd: folder.map(Path::to_owned),
            ..Run::default()
        };
        let CallContext { session, cwd, .. } = CallContext::try_current()?;
        let outside_turn = CallContext { session, cwd, ..CallContext::default() };
        context::detached(outside_turn.scope(self.output(run))).await
    }

    /// What the program prints. It fails with the program's complaint.
    async fn output(&self, run: Run) -> Result<String> {
        let mut activity = self.host.stream(Spawn { run, separate_stderr: true, ..Spawn::default() });
        let mut printed = String::new();
        let mut complaint = String::new();
        loop {
            match activity.next().await? {
                Next::Item(Activity::Stdout { text }) => printed += &text,
                Next::Item(Activity::Stderr { text }) => complaint += &text,
                Next::Item(_) => {}
                Next::Done(exit) => {
                    ensure!(exit.code == Some(0), "git failed: {}", one_line(&complaint, 300));
                    return Ok(printed);
                }
            }
        }
    }
}
