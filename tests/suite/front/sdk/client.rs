//! A JSON-RPC client of `dsh sdk`, on real pipes. It reads only while it waits for something.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, sync_channel};

use dsh_tests::{Dsh, PATIENCE, until};
use serde_json::{Value, json};

pub struct Client {
    child: Child,
    lines: Receiver<String>,
    /// What has been read and not taken, in order.
    pub unread: Vec<Value>,
    last_id: u64,
}

impl Client {
    pub fn uninitialized(dsh: &Dsh, flags: &[&str]) -> Self {
        let mut command = dsh.command(&[&["sdk"], flags].concat());
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (deliver, lines)) = (BufReader::new(child.stdout.take().unwrap()), sync_channel(0));
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|it| deliver.send(it)));
        Self { child, lines, unread: Vec::new(), last_id: 0 }
    }

    pub fn start(dsh: &Dsh, flags: &[&str]) -> Self {
        let mut client = Self::uninitialized(dsh, flags);
        client.call("initialize", json!({ "protocol": 1 }));
        client
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        self.child.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.write(json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    pub fn reply(&mut self, request: &Value, result: Value) {
        self.write(json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
    }

    #[track_caller]
    pub fn take(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&wanted) {
                return self.unread.remove(at);
            }
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else { panic!("only {:?}", self.unread) };
            self.unread.push(serde_json::from_str(&line).unwrap());
        }
    }

    #[track_caller]
    pub fn asked(&mut self, method: &str) -> Value {
        self.take(|message| message["method"] == method)
    }

    #[track_caller]
    pub fn response(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        self.take(|message| message.get("method").is_none() && message["id"] == id)
    }

    #[track_caller]
    pub fn result(&mut self, id: u64) -> Value {
        let response = self.response(id);
        response.get("result").unwrap_or_else(|| panic!("{response}")).clone()
    }

    #[track_caller]
    pub fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.result(id)
    }

    /// The error's number and dsh's code.
    #[track_caller]
    pub fn error(&mut self, id: impl Into<Value>) -> String {
        let error = &self.response(id)["error"];
        format!("{} {}", error["code"], error["data"]["code"].as_str().unwrap())
    }

    #[track_caller]
    pub fn refused(&mut self, method: &str, params: Value) -> String {
        let id = self.send(method, params);
        self.error(id)
    }

    pub fn create(&mut self, params: Value) -> Value {
        self.call("session.create", params)["session"].clone()
    }

    pub fn run(&mut self, session: &Value, text: &str) -> u64 {
        self.send("session.run", json!({ "session": session, "text": text }))
    }

    /// The events of a request's updates so far.
    pub fn events(&self, id: u64) -> Vec<Value> {
        let updates = self.unread.iter().map(|message| &message["params"]).filter(|it| it["request"] == id);
        updates.flat_map(|update| update["events"].as_array().unwrap().clone()).collect()
    }

    /// Ends stdin, and reads nothing until dsh has exited with 0.
    pub fn finish(&mut self) {
        self.child.stdin = None;
        until("dsh to exit", || self.child.try_wait().unwrap().is_some());
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
