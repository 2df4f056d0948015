//! Follows a page from top to bottom, in a scratch home and workspace, against the scripted model.
//!
//! A `toml` block is a layer, and must pass `dsh --dump-config`. In an `sh` block, each line that runs `dsh`, `cd` or
//! `mkdir` is run by bash, and must succeed. The word `ID` there stands for the latest session's id.
//! Markers after a block's language change that:
//!
//! | Marker | Meaning |
//! |---|---|
//! | `no-run` | Nothing of the block is run. Its `dsh` commands and their flags must still exist. |
//! | `no-run=web,acp` | The same, for the lines with these commands alone. |
//! | `run-all` | Its other lines are run too. |
//! | `reply=TEXT` | What the model answers, in place of `Done.` |
//! | `file=PATH` | The block, of any language, is saved there for later ones to use. `~/` is the home folder. |
//! | `not-a-layer` | This `toml` is something else, such as a `plugin.toml`. It must still be valid TOML. |

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use dsh_tests::{Dsh, Model, PATIENCE, Reply, binary};

use super::help;
use super::page::{Block, Page};

/// A test of its own follows this page, with the interpreters that it needs.
const FOLLOWED_ELSEWHERE: &str = "docs/guide-python.md";

const MARKERS: [&str; 5] = ["no-run", "run-all", "reply", "file", "not-a-layer"];

/// `DSH_PAGES` names the only pages to check, with commas between.
#[test]
fn the_examples_work() {
    let mut pages = Page::hand_written();
    pages.retain(|page| page.path != FOLLOWED_ELSEWHERE);
    if let Ok(named) = std::env::var("DSH_PAGES") {
        pages = named.split(',').map(Page::read).collect();
    }
    let problems = Vec::from_iter(pages.iter().flat_map(problems));
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

#[test]
fn a_wrong_example_is_found_and_no_block_is_passed_over_in_silence() {
    let blocks = [
        (
            "sh",
            "mkdir a\ncd a\necho hello | dsh run\ndsh session export ID > log\ndsh session import --new-id ../a/log",
            "",
        ),
        ("sh", "dsh --dump-config loop.max_stepz | cat", "max_stepz"),
        (
            "sh no-run",
            "A=1 dsh --model m web --port 0 &\ndsh -c 'a task'\ndsh --dump-config loop --changed",
            "",
        ),
        ("sh no-run", "dsh web --json", "`dsh web` has no flag --json"),
        ("sh no-run", "true && dsh plugin instal x", "`dsh plugin` has no command instal"),
        ("sh no-run=web", "dsh --version", "no line runs `dsh web`"),
        ("sh norun", "dsh --version", "no marker `norun`"),
        ("console", "$ dsh web", "must be an `sh` block"),
        ("toml", "plugin.loop.use = 'loop-reflect'", "plugin"),
        ("toml not-a-layer", "name = ", "not TOML"),
        ("toml file=~/more.toml", "plugins.loop.config.max_steps = 7", ""),
        ("sh", "dsh --patch ~/more.toml --dump-config loop | grep 'max_steps = 7'", ""),
    ];
    let text = blocks.map(|(info, code, _)| format!("```{info}\n{code}\n```\n")).concat();
    let found = problems(&Page { path: "x.md".into(), text });
    let expected = Vec::from_iter(blocks.iter().map(|block| block.2).filter(|words| !words.is_empty()));
    assert_eq!(found.len(), expected.len(), "{found:#?}");
    for (problem, words) in found.iter().zip(expected) {
        assert!(problem.contains(words), "{words:?} is not in {problem:?}");
    }
}

fn problems(page: &Page) -> Vec<String> {
    let mut reader = Reader::new();
    let problem =
        |block: &Block| Some(format!("{}:{}: {}", page.path, block.line, reader.follow(block).err()?));
    page.blocks().iter().filter_map(problem).collect()
}

/// Somebody who follows one page.
struct Reader {
    dsh: Dsh,
    folder: PathBuf,
    reply: Arc<Mutex<String>>,
}

impl Reader {
    fn new() -> Self {
        let reply = Arc::new(Mutex::new(String::new()));
        let shared = Arc::clone(&reply);
        let mut dsh = Dsh::with(Model::new(move |_| Reply::text(&shared.lock().unwrap())));
        // The pages name the usual folders, such as `~/.config/dsh`.
        dsh.env.remove("DSH_HOME");
        dsh.set("PATH", format!("{}:{}", binary().parent().unwrap().display(), dsh.env["PATH"]));
        // Whichever provider or host an example names, only the scripted server is reached.
        for variable in ["all_proxy", "LMSTUDIO_BASE_URL", "VLLM_BASE_URL", "LLAMACPP_BASE_URL"] {
            dsh.set(variable, dsh.model.url.clone());
        }
        Self { folder: dsh.work.clone(), dsh, reply }
    }

    fn follow(&mut self, block: &Block) -> Result<(), String> {
        if let Some(unknown) = block.markers.keys().find(|name| !MARKERS.contains(&name.as_str())) {
            return Err(format!("there is no marker `{unknown}`"));
        }
        let file = block.markers.get("file").map(|path| match path.strip_prefix("~/") {
            Some(path) => self.dsh.file(self.dsh.home.join(path), &block.code),
            None => self.dsh.file(self.folder.join(path), &block.code),
        });
        let shows_dsh = || block.code.lines().any(|line| line.trim_start_matches("$ ").starts_with("dsh "));
        match block.language.as_str() {
            "sh" => self.run_lines(block),
            "toml" if block.markers.contains_key("not-a-layer") => block
                .code
                .parse::<toml::Table>()
                .map(drop)
                .map_err(|error| format!("this is not TOML: {error}")),
            "toml" => {
                let layer =
                    file.unwrap_or_else(|| self.dsh.file(self.folder.join("layer.toml"), &block.code));
                self.run(&format!("dsh --patch '{}' --dump-config", layer.display()))
            }
            "powershell" => lines(block).iter().try_for_each(|line| dsh_commands(line).map(drop)),
            _ if shows_dsh() => Err("one that runs dsh must be an `sh` block".to_owned()),
            _ => Ok(()),
        }
    }

    fn run_lines(&mut self, block: &Block) -> Result<(), String> {
        *self.reply.lock().unwrap() = block.markers.get("reply").cloned().unwrap_or("Done.".to_owned());
        let no_run = block.markers.get("no-run");
        let runs_nothing = no_run.is_some_and(String::is_empty);
        let left_out = Vec::from_iter(no_run.into_iter().flat_map(|names| names.split_terminator(',')));
        let mut seen = Vec::new();
        for line in lines(block) {
            let commands = dsh_commands(&line)?;
            let is_left_out = runs_nothing || commands.iter().any(|name| left_out.contains(&name.as_str()));
            let prepares = line.starts_with("cd ") || line.starts_with("mkdir ");
            if !is_left_out && (prepares || !commands.is_empty() || block.markers.contains_key("run-all")) {
                self.run(&line)?;
            }
            seen.extend(commands);
        }
        match left_out.iter().find(|name| !seen.iter().any(|command| command == *name)) {
            Some(name) => Err(format!("no line runs `dsh {name}`")),
            None => Ok(()),
        }
    }

    fn run(&mut self, line: &str) -> Result<(), String> {
        let words = line
            .split(' ')
            .map(|word| if word == "ID" { self.latest_session() } else { Ok(word.to_owned()) });
        let line = words.collect::<Result<Vec<_>, _>>()?.join(" ");
        let folder_file = self.dsh.work.with_file_name("folder");
        // With `wait`, a server in the background meets the time-out too, which ends all that the line has started.
        let script = format!("{line}\ncode=$?; wait; pwd > \"$0\"; exit $code");
        let mut shell = Command::new("timeout");
        shell
            .arg(PATIENCE.as_secs().to_string())
            .args(["bash", "-euo", "pipefail", "-c", &script])
            .arg(&folder_file);
        shell.current_dir(&self.folder).env_clear().envs(&self.dsh.env).stdin(Stdio::null());
        let output = shell.output().unwrap();
        if !output.status.success() {
            return Err(format!("`{line}`: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr)));
        }
        self.folder = fs::read_to_string(folder_file).unwrap().trim_end().into();
        Ok(())
    }

    fn latest_session(&self) -> Result<String, String> {
        let files = fs::read_dir(self.dsh.home.join(".local/share/dsh/sessions")).into_iter().flatten();
        let logs =
            files.map(|file| file.unwrap().path()).filter(|path| path.extension() == Some("jsonl".as_ref()));
        let latest = logs.max_by_key(|path| path.metadata().unwrap().modified().unwrap());
        let id = latest
            .as_deref()
            .and_then(Path::file_stem)
            .ok_or("no earlier example has made a session for ID")?;
        Ok(id.display().to_string())
    }
}

/// A block's lines, with those joined that end in a backslash.
fn lines(block: &Block) -> Vec<String> {
    block.code.replace("\\\n", "").lines().map(|line| line.trim().to_owned()).collect()
}

/// Checks each use of dsh in a line of shell, and gives its command's first word. That of plain `dsh` is empty.
fn dsh_commands(line: &str) -> Result<Vec<String>, String> {
    let spaced = line.replace("; ", " ; ").replace("$(dsh ", "$( dsh ");
    let words = shlex::split(&spaced).ok_or(format!("`{line}` has an open quote"))?;
    let is_operator =
        |word: &String| ["|", "||", "&", "&&", ";"].contains(&word.as_str()) || word.ends_with("$(");
    let mut commands = Vec::new();
    for simple in words.split(is_operator) {
        let mut words = simple.iter().skip_while(|word| word.contains('=') || *word == "$");
        if words.next().is_some_and(|program| program == "dsh") {
            let is_redirection = |word: &str| word.trim_start_matches('2').starts_with(['<', '>']);
            let words = words.take_while(|word| !is_redirection(word));
            let args = Vec::from_iter(words.map(|word| word.trim_end_matches(')').to_owned()));
            commands.push(help::check(&args)?.words.first().cloned().unwrap_or_default());
        }
    }
    Ok(commands)
}
