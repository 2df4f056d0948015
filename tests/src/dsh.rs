//! Runs the binary with a scratch home, a scratch workspace and a scripted model.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use crate::build::BUILT;
use crate::{Machine, Model, Reply, Request, until};

/// The API key that dsh is given.
pub const KEY: &str = "scripted-key-0123456789";

/// One user's dsh.
pub struct Dsh {
    /// `DSH_HOME` and `HOME`.
    pub home: PathBuf,
    /// The workspace.
    pub work: PathBuf,
    /// The model that every address points at.
    pub model: Model,
    /// The whole environment.
    pub env: BTreeMap<String, String>,
    root: TempDir,
}

impl Dsh {
    /// The model gives these replies in order, and then refuses.
    pub fn new(script: impl IntoIterator<Item = Reply>) -> Self {
        Self::with(Model::scripted(script))
    }

    /// Uses this model.
    pub fn with(model: Model) -> Self {
        let root = tempfile::Builder::new().prefix("dsh-test-").tempdir().unwrap();
        let [home, work, temp] =
            ["home", "work", "tmp"].map(|name| root.path().canonicalize().unwrap().join(name));
        [&home, &work, &temp].into_iter().try_for_each(fs::create_dir).unwrap();
        let env = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("LANG", "C.UTF-8".into()),
            // The sandbox leaves this writable, and so not the rest of the scratch folder.
            ("TMPDIR", temp.display().to_string()),
            ("HOME", home.display().to_string()),
            ("DSH_HOME", home.display().to_string()),
            // Shared, so that each library is copied and indexed once for all tests.
            ("DSH_CACHE_DIR", BUILT.join("test-cache").display().to_string()),
            ("DEEPSEEK_API_KEY", KEY.into()),
            ("DEEPSEEK_BASE_URL", format!("{}/deepseek", model.url)),
            ("OPENAI_BASE_URL", format!("{}/v1", model.url)),
            ("ANTHROPIC_BASE_URL", format!("{}/anthropic", model.url)),
            ("OLLAMA_BASE_URL", format!("{}/ollama", model.url)),
        ];
        Self { home, work, model, env: env.map(|(name, value)| (name.to_owned(), value)).into(), root }
    }

    /// Sets a variable.
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.env.insert(name.to_owned(), value.into());
    }

    /// Writes a file, relative to the workspace, and gives its path.
    pub fn file(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.work.join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(&path, content)).unwrap();
        path
    }

    /// Writes the user's `config.toml`.
    pub fn configure(&self, toml: &str) {
        self.file(self.home.join("config.toml"), toml);
    }

    /// Runs `dsh run FLAGS go` to its end.
    pub fn run(&self, flags: &[&str]) -> Outcome {
        self.invoke(&[&["run"], flags, &["go"]].concat())
    }

    /// Runs `dsh ARGS` to its end, with nothing on stdin.
    pub fn invoke(&self, args: &[&str]) -> Outcome {
        self.start(args).finish()
    }

    /// Starts `dsh ARGS` with a pipe on stdin.
    pub fn start(&self, args: &[&str]) -> Running {
        let [out, err] = [(); 2].map(|()| NamedTempFile::new_in(self.root.path()).unwrap());
        let mut command = self.command(args);
        command.stdin(Stdio::piped()).stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap());
        Running { child: command.spawn().unwrap(), out, err }
    }

    /// The command for `dsh ARGS`.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Machine::current().command();
        command.args(args).current_dir(&self.work).env_clear().envs(&self.env).process_group(0);
        command
    }

    /// The requests that the model has had.
    pub fn requests(&self) -> Vec<Request> {
        self.model.requests()
    }

    /// The tool results in the model's last request.
    pub fn results(&self) -> Vec<String> {
        self.requests().last().expect("the model was not asked").results()
    }

    /// The questions that the `user` plugin of the `agent` fixture has had.
    pub fn asked(&self) -> Vec<Value> {
        let text = fs::read_to_string(self.work.with_file_name("asked.jsonl")).unwrap_or_default();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The stored session logs, by name.
    pub fn logs(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.home.join("sessions")).into_iter().flatten();
        let mut logs: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
        logs.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        logs.sort();
        logs
    }

    /// The events of the only stored session.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        let [log] = &self.logs()[..] else { panic!("expected one log: {:?}", self.logs()) };
        // The log may be in the middle of a write.
        let text = String::from_utf8_lossy(&fs::read(log).unwrap()).into_owned();
        text.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// The events of the only stored session that have this type.
    #[track_caller]
    pub fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"] == kind).collect()
    }
}

/// A dsh process. It is killed if it is dropped before its end.
pub struct Running {
    child: Child,
    out: NamedTempFile,
    err: NamedTempFile,
}

impl Running {
    /// Its process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Writes to its stdin.
    pub fn write(&mut self, bytes: impl AsRef<[u8]>) {
        self.child.stdin.as_mut().unwrap().write_all(bytes.as_ref()).unwrap();
    }

    /// Closes its stdin.
    pub fn close_stdin(&mut self) {
        self.child.stdin = None;
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Its stdout so far.
    pub fn out(&self) -> String {
        self.out_from(0)
    }

    pub(crate) fn out_from(&self, offset: usize) -> String {
        let (mut file, mut bytes) = (self.out.reopen().unwrap(), Vec::new());
        file.seek(SeekFrom::Start(offset as u64)).and_then(|_| file.read_to_end(&mut bytes)).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub(crate) fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Its stderr so far.
    pub fn err(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.err).unwrap()).into_owned()
    }

    /// Closes its stdin and waits for its end.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        self.close_stdin();
        self.wait()
    }

    /// Waits for its end, with its stdin as it is.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        until("dsh to exit", || self.has_exited());
        let status = self.child.wait().unwrap();
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap());
        Outcome { code, out: self.out(), err: self.err() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("dsh's stderr:\n{}", self.err());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// How a dsh process ended.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit code, or minus the signal that killed it.
    pub code: i32,
    /// Its stdout.
    pub out: String,
    /// Its stderr.
    pub err: String,
}

impl Outcome {
    /// Asserts the exit code 0.
    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    /// Asserts this exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.out, self.err);
        self
    }
}
