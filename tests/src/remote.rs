//! Calls the services of a running dsh, through the `remote` plugin.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::{Dsh, Outcome, Running, library, until};

/// The row of a fixture's plugin, as a profile has it. `rest` is further lines of the row.
pub fn fixture_row(id: &str, fixture: &str, plugin: &str, rest: &str) -> String {
    format!("[plugins.{id}]\nuse = {}\n{rest}\n", fixture_use(fixture, plugin))
}

/// What a row's `use` is for a fixture's plugin.
pub fn fixture_use(fixture: &str, plugin: &str) -> Value {
    format!("{}#{plugin}", library(&format!("dsh-fixture-{fixture}")).display()).into()
}

/// A dsh whose command is `remote`.
pub struct Remote {
    running: RefCell<Running>,
    last_id: Cell<u64>,
    /// How much of stdout has been read, and its lines by call.
    heard: RefCell<(usize, HashMap<u64, Vec<Value>>)>,
}

impl Remote {
    /// Starts `dsh FLAGS remote`, and waits until it has booted.
    pub fn start(dsh: &Dsh, flags: &[&str]) -> Self {
        let patch = dsh.file("../remote.toml", "[plugins.remote]\nuse = 'remote'\ncommand = 'remote'\n");
        let running = dsh.start(&[flags, &["--patch", patch.to_str().unwrap(), "remote"]].concat());
        let remote = Self { running: running.into(), last_id: 0.into(), heard: RefCell::default() };
        remote.end(0).unwrap();
        remote
    }

    /// Starts a dsh whose profile is `toml` alone.
    pub fn bare(dsh: &Dsh, toml: &str) -> Self {
        Self::start(dsh, &["--profile", dsh.file("../bare.toml", toml).to_str().unwrap()])
    }

    /// Sends a request as `docs/sdk.md` has it, and gives its id.
    pub fn request(&self, mut request: Value) -> u64 {
        self.last_id.set(self.last_id.get() + 1);
        request["id"] = self.last_id.get().into();
        self.running.borrow_mut().write(format!("{request}\n"));
        self.last_id.get()
    }

    /// Starts a call, and gives its id.
    pub fn begin(&self, service: &str, method: &str, payload: Value) -> u64 {
        self.request(json!({ "service": service, "method": method, "payload": payload }))
    }

    /// Drops a call.
    pub fn cancel(&self, id: u64) {
        self.running.borrow_mut().write(format!("{}\n", json!({ "id": id, "cancel": true })));
    }

    fn heard(&self, id: u64) -> Vec<Value> {
        let (read, lines) = &mut *self.heard.borrow_mut();
        let new = self.running.borrow().out_from(*read);
        for line in new.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            *read += line.len();
            let line: Value = serde_json::from_str(line).unwrap();
            lines.entry(line["id"].as_u64().unwrap_or_else(|| panic!("{line}"))).or_default().push(line);
        }
        lines.get(&id).cloned().unwrap_or_default()
    }

    /// A call's items so far.
    pub fn items(&self, id: u64) -> Vec<Value> {
        self.heard(id).iter().filter_map(|line| line.get("item").cloned()).collect()
    }

    /// Waits for a call's reply, or its fault as `code: message`.
    #[track_caller]
    pub fn end(&self, id: u64) -> Result<Value, String> {
        let last = || self.heard(id).pop().filter(|line| line.get("item").is_none());
        until("a call to end", || {
            let exited = self.running.borrow_mut().has_exited();
            last().is_some() || exited
        });
        let last = last().expect("dsh has exited");
        let text = |field: &str| last["fault"][field].as_str().unwrap_or_default();
        last.get("done").cloned().ok_or_else(|| format!("{}: {}", text("code"), text("message")))
    }

    /// Makes a call and waits for its end.
    #[track_caller]
    pub fn call(&self, service: &str, method: &str, payload: Value) -> Result<Value, String> {
        self.end(self.begin(service, method, payload))
    }

    /// Asks the host for a change, and waits until that has settled.
    #[track_caller]
    pub fn change(&self, method: &str, payload: Value) -> Result<(), String> {
        self.call("host", "wait", self.call("host", method, payload)?).map(drop)
    }

    /// The host's inspection.
    #[track_caller]
    pub fn inspect(&self) -> Value {
        self.call("host", "inspect", json!({})).unwrap()
    }

    /// One row of the inspection.
    #[track_caller]
    pub fn row(&self, id: &str) -> Value {
        self.inspect()["rows"]
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["id"] == id)
            .cloned()
            .unwrap_or_default()
    }

    /// The process's id.
    pub fn pid(&self) -> u32 {
        self.running.borrow().pid()
    }

    /// The process's stderr so far.
    pub fn err(&self) -> String {
        self.running.borrow().err()
    }

    /// Whether the process has a file mapped whose path contains `name`.
    pub fn maps(&self, name: &str) -> bool {
        fs::read_to_string(format!("/proc/{}/maps", self.pid())).unwrap().contains(name)
    }

    /// How many threads (`task`) or descriptors (`fd`) the process has. The thread and the descriptor with which
    /// an idle host waits for its files come and go, and do not count. Nor do the threads of the `remote` row,
    /// one of which may start after its first reply.
    pub fn count(&self, what: &str) -> usize {
        let is_transient = |path: &Path| {
            fs::read_to_string(path.join("comm")).is_ok_and(|name| name == "files\n" || name == "remote\n")
                || path.read_link().is_ok_and(|target| target == Path::new("anon_inode:inotify"))
        };
        let entries = fs::read_dir(format!("/proc/{}/{what}", self.pid())).unwrap();
        entries.filter(|entry| !is_transient(&entry.as_ref().unwrap().path())).count()
    }

    /// Ends the command, and waits for the process.
    #[track_caller]
    pub fn finish(self) -> Outcome {
        self.running.into_inner().finish()
    }
}
