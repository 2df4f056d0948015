//! A scripted Chat Completions server on loopback. It refuses what strict providers refuse.

use std::collections::{BTreeMap, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

/// The end marker of a stream.
pub const DONE: &str = "data: [DONE]\n\n";

/// One streamed chunk.
pub fn chunk(delta: Value, finish: Option<&str>) -> String {
    format!("data: {}\n\n", json!({ "choices": [{ "index": 0, "delta": delta, "finish_reason": finish }] }))
}

/// One HTTP response.
#[derive(Clone)]
pub struct Reply {
    /// Its status.
    pub status: u16,
    /// Its extra headers.
    pub headers: Vec<(String, String)>,
    /// Its body, one HTTP chunk each.
    pub writes: Vec<Vec<u8>>,
    /// Whether the server then stays silent until the client hangs up.
    pub hangs: bool,
    /// What the server then sends again and again instead.
    pub keep_alive: Option<String>,
}

impl Reply {
    /// A stream of exactly these writes.
    pub fn raw(writes: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        Self {
            status: 200,
            headers: Vec::new(),
            writes: writes.into_iter().map(Into::into).collect(),
            hangs: false,
            keep_alive: None,
        }
    }

    /// An answer.
    pub fn text(text: &str) -> Self {
        Self::whole(json!({ "content": text }), "stop")
    }

    /// One tool call.
    pub fn call(name: &str, arguments: Value) -> Self {
        Self::calls([(name, arguments)])
    }

    /// A call of `bash`.
    pub fn bash(command: &str) -> Self {
        Self::call("bash", json!({ "command": command }))
    }

    /// Several tool calls. As with some real servers, their ids repeat from reply to reply.
    pub fn calls<'a>(calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls.into_iter().enumerate().map(|(index, (name, arguments))| {
            let function = json!({ "name": name, "arguments": arguments.to_string() });
            json!({ "index": index, "id": format!("call_{index}"), "type": "function", "function": function })
        });
        Self::whole(json!({ "tool_calls": calls.collect::<Vec<_>>() }), "tool_calls")
    }

    /// An HTTP error.
    pub fn refusal(status: u16, message: &str) -> Self {
        Self { status, ..Self::raw([json!({ "error": { "message": message } }).to_string()]) }
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Stays silent after the writes.
    pub fn then_hang(self) -> Self {
        Self { hangs: true, ..self }
    }

    /// Goes on sending this after the writes, until the client hangs up.
    pub fn then_repeat(self, keep_alive: String) -> Self {
        Self { keep_alive: Some(keep_alive), ..self }
    }

    fn whole(delta: Value, finish: &str) -> Self {
        let usage = json!({ "choices": [], "usage": { "prompt_tokens": 100, "completion_tokens": 10 } });
        Self::raw([format!(
            "{}{}data: {usage}\n\n{DONE}",
            chunk(delta, None),
            chunk(json!({}), Some(finish))
        )])
    }
}

/// One request that the server had.
#[derive(Clone, Debug)]
pub struct Request {
    /// The request's target: a path, or a whole URL if the server was taken for a proxy.
    pub target: String,
    /// Its headers, with names in lower case.
    pub headers: BTreeMap<String, String>,
    /// Its body as sent.
    pub text: String,
    /// Its body as JSON.
    pub body: Value,
    /// When it came.
    pub arrived: Instant,
}

impl Request {
    /// Its messages.
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    /// The texts of its messages with this role.
    pub fn texts(&self, role: &str) -> Vec<String> {
        let messages = self.messages().iter().filter(|message| message["role"] == role);
        messages.map(|message| message["content"].as_str().unwrap_or_default().to_owned()).collect()
    }

    /// Its tool results, oldest first.
    pub fn results(&self) -> Vec<String> {
        self.texts("tool")
    }

    /// The names of its tools.
    pub fn tools(&self) -> Vec<String> {
        let tools = self.body["tools"].as_array().into_iter().flatten();
        tools.map(|tool| tool["function"]["name"].as_str().unwrap().to_owned()).collect()
    }

    /// Why a strict provider would refuse it. A script that speaks another dialect checks that itself.
    fn flaw(&self) -> Option<String> {
        if !self.target.contains("/chat/completions") {
            return None;
        }
        let (mut owed, mut seen) = (VecDeque::new(), Vec::new());
        for (at, message) in self.messages().iter().enumerate() {
            if message["role"] == "tool" {
                if owed.pop_front() != Some(&message["tool_call_id"]) {
                    return Some(format!("message {at} is not the next result that is owed"));
                }
                continue;
            }
            if !owed.is_empty() || message["content"].is_null() {
                return Some(format!("message {at} has no content, or comes before a result that is owed"));
            }
            for call in message["tool_calls"].as_array().into_iter().flatten() {
                let arguments = call["function"]["arguments"].as_str().unwrap_or_default();
                if !serde_json::from_str::<Value>(arguments).is_ok_and(|arguments| arguments.is_object()) {
                    return Some(format!("message {at} has arguments that are no JSON object"));
                }
                if call["id"].as_str().is_none_or(str::is_empty) || seen.contains(&&call["id"]) {
                    return Some(format!("message {at} has an empty or repeated call id"));
                }
                if self.target.starts_with("/deepseek") && !message["reasoning_content"].is_string() {
                    return Some(format!("message {at} lacks reasoning_content"));
                }
                seen.push(&call["id"]);
                owed.push_back(&call["id"]);
            }
        }
        (!owed.is_empty()).then(|| "a call has no result".to_owned())
    }
}

/// The server. It stops when it is dropped.
pub struct Model {
    /// Its address, without a path.
    pub url: String,
    shared: Arc<Shared>,
}

struct Shared {
    script: Box<dyn Fn(&Request) -> Reply + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    /// The answer when Ollama is asked about its models.
    tags: Mutex<Reply>,
    probes: AtomicUsize,
    stopped: AtomicBool,
}

impl Model {
    /// Gives these replies in order, and then refuses.
    pub fn scripted(script: impl IntoIterator<Item = Reply>) -> Self {
        let replies = Mutex::new(VecDeque::from_iter(script));
        Self::new(move |_| {
            replies.lock().unwrap().pop_front().unwrap_or(Reply::refusal(400, "the script has ended"))
        })
    }

    /// Asks `script` for each reply. It may block, to hold the reply back.
    pub fn new(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let (tags, (requests, probes, stopped)) =
            (Reply::refusal(404, "no Ollama").into(), Default::default());
        let shared = Arc::new(Shared { script: Box::new(script), requests, tags, probes, stopped });
        let server = Arc::clone(&shared);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !server.stopped.load(Ordering::SeqCst))
            {
                let server = Arc::clone(&server);
                std::thread::spawn(move || server.serve(&stream));
            }
        });
        Self { url, shared }
    }

    /// The requests so far.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// Sets the answer to those who ask Ollama about its models. Until then it is a 404.
    pub fn answer_probes(&self, reply: Reply) {
        *self.shared.tags.lock().unwrap() = reply;
    }

    /// How often that was asked. These are not among the requests.
    pub fn probes(&self) -> usize {
        self.shared.probes.load(Ordering::SeqCst)
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.shared.stopped.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(self.url.trim_start_matches("http://"));
    }
}

impl Shared {
    fn serve(&self, mut stream: &TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut reader = BufReader::new(stream);
        while let Some(request) = read_request(&mut reader)? {
            let reply = if ["/api/tags", "/api/show"].iter().any(|path| request.target.ends_with(path)) {
                self.probes.fetch_add(1, Ordering::SeqCst);
                self.tags.lock().unwrap().clone()
            } else {
                self.requests.lock().unwrap().push(request.clone());
                request.flaw().map_or_else(|| (self.script)(&request), |flaw| Reply::refusal(400, &flaw))
            };
            let kind = if reply.status == 200 { "text/event-stream" } else { "application/json" };
            let headers: String =
                reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
            let status = reply.status;
            let head = format!(
                "HTTP/1.1 {status} X\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n{headers}\r\n"
            );
            stream.write_all(head.as_bytes())?;
            for write in reply.writes.iter().filter(|write| !write.is_empty()) {
                stream.write_all(&[format!("{:x}\r\n", write.len()).as_bytes(), write, b"\r\n"].concat())?;
            }
            if let Some(keep_alive) = &reply.keep_alive {
                loop {
                    write!(stream, "{:x}\r\n{keep_alive}\r\n", keep_alive.len())?;
                    std::thread::sleep(Duration::from_millis(20));
                }
            }
            if reply.hangs {
                return io::copy(&mut reader, &mut io::sink()).map(drop);
            }
            stream.write_all(b"0\r\n\r\n")?;
        }
        Ok(())
    }
}

fn read_request(reader: &mut BufReader<&TcpStream>) -> io::Result<Option<Request>> {
    let head: Vec<String> =
        reader.lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(None) };
    let fields = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers: BTreeMap<_, _> =
        fields.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let length = headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0);
    let mut text = String::new();
    reader.take(length).read_to_string(&mut text)?;
    let body = serde_json::from_str(&text).unwrap_or_default();
    Ok(Some(Request { target: target.to_owned(), headers, text, body, arrived: Instant::now() }))
}
