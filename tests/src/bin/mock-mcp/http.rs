//! Streamable HTTP, with one request on each connection.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::Mock;
use crate::script::Act;

const STREAM: &str = "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/event-stream\r\n\r\n";

#[derive(Default)]
struct Sessions {
    /// The number of the only live one.
    current: u32,
    /// The status for any other.
    refusal: u16,
    streams: Vec<TcpStream>,
}

/// Serves until its input is closed, as it is at the end of the test.
pub fn serve(mock: &Mock) {
    let (listener, sessions) = (TcpListener::bind("127.0.0.1:0").unwrap(), Mutex::default());
    println!("http://{}/mcp", listener.local_addr().unwrap());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            std::process::exit(0);
        });
        for stream in listener.incoming().flatten() {
            scope.spawn(|| answer(mock, &sessions, stream));
        }
    });
}

fn answer(mock: &Mock, sessions: &Mutex<Sessions>, mut stream: TcpStream) -> io::Result<()> {
    let (verb, headers, mut message) = read(&stream)?;
    if message.is_null() {
        message = json!({ "method": verb });
    }
    message["headers"] = json!(headers);
    let mut sessions = sessions.lock().unwrap();
    let (method, session) = (message["method"].as_str().unwrap_or_default(), sessions.current.to_string());
    let is_stray =
        !mock.is("new") && method != "initialize" && headers.get("mcp-session-id") != Some(&session);
    if headers.get("authorization").is_some_and(|given| given.contains("wrong")) {
        return reply(stream, 401, "www-authenticate: Bearer\r\n", "");
    } else if is_stray {
        let error = json!({ "code": -32000, "message": "Bad Request: no valid session" });
        let body = json!({ "jsonrpc": "2.0", "id": message["id"], "error": error });
        return reply(stream, sessions.refusal.max(400), "", &body.to_string());
    }
    let mut acts = mock.script.lock().unwrap().hear(mock, &message);
    mock.record(&message);
    if matches!(method, "GET" | "subscriptions/listen") {
        stream.write_all(STREAM.as_bytes())?;
        if let Some(Act::Send(first)) = acts.pop() {
            write!(stream, "data: {first}\n\n")?;
        }
        sessions.streams.push(stream);
        return Ok(());
    }
    let header = if mock.is("new") { String::new() } else { format!("mcp-session-id: {session}\r\n") };
    for act in acts {
        match act {
            Act::Send(answer) => {
                let status = if answer["error"]["code"] == -32020 { 400 } else { 200 };
                return reply(stream, status, &header, &answer.to_string());
            }
            Act::Announce(news) => {
                sessions.streams.retain_mut(|open| write!(open, "data: {news}\n\n").is_ok())
            }
            Act::Die => return Ok(()),
            Act::Forget(status) => (sessions.current, sessions.refusal) = (sessions.current + 1, status),
        }
    }
    reply(stream, 202, "", "")
}

fn read(stream: &TcpStream) -> io::Result<(String, BTreeMap<String, String>, Value)> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let verb = head.first().and_then(|line| line.split(' ').next()).ok_or(io::ErrorKind::UnexpectedEof)?;
    let fields = head[1..].iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> =
        fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok((verb.to_owned(), headers, serde_json::from_slice(&body).unwrap_or_default()))
}

fn reply(mut stream: TcpStream, status: u16, headers: &str, body: &str) -> io::Result<()> {
    let head =
        format!("connection: close\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
    stream.write_all(format!("HTTP/1.1 {status} X\r\n{headers}{head}\r\n\r\n{body}").as_bytes())
}
