//! A web server on loopback that sends exactly the bytes that a test gives it.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use dsh_tests::Request;

pub struct Site {
    /// Its address, without a path.
    pub url: String,
    seen: Arc<(AtomicUsize, Mutex<Vec<Request>>)>,
}

impl Site {
    /// After each answer it stays silent until the client has gone.
    pub fn new(script: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { url: format!("http://{}", listener.local_addr().unwrap()), seen: Arc::default() };
        let (seen, script) = (Arc::clone(&site.seen), Arc::new(script));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                seen.0.fetch_add(1, Ordering::SeqCst);
                let (seen, script) = (Arc::clone(&seen), Arc::clone(&script));
                std::thread::spawn(move || {
                    let request = read(&stream);
                    seen.1.lock().unwrap().push(request.clone());
                    stream.write_all(&script(&request)).and_then(|()| io::copy(&mut stream, &mut io::sink()))
                });
            }
        });
        site
    }

    pub fn at(&self, path: &str) -> String {
        format!("{}{path}", self.url)
    }

    pub fn connections(&self) -> usize {
        self.seen.0.load(Ordering::SeqCst)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.seen.1.lock().unwrap().clone()
    }
}

fn read(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let fields = head[1..].iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> =
        fields.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut text = String::new();
    let length = headers.get("content-length").map_or(0, |length| length.parse().unwrap());
    reader.take(length).read_to_string(&mut text).unwrap();
    let (target, body) = (head[0].split(' ').nth(1).unwrap().to_owned(), serde_json::from_str(&text));
    Request { target, headers, body: body.unwrap_or_default(), text, arrived: Instant::now() }
}

/// An answer. More header lines may follow the type.
pub fn answer(status: u16, kind: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let length = body.as_ref().len();
    let head = format!(
        "HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\ncontent-type: {kind}"
    );
    [head.as_bytes(), b"\r\n\r\n", body.as_ref()].concat()
}

pub fn redirect(to: &str) -> Vec<u8> {
    answer(307, &format!("text/plain\r\nset-cookie: id=1\r\nlocation: {to}"), "")
}

/// An answer of no stated length, which never ends.
pub fn endless(start: &str) -> Vec<u8> {
    format!("HTTP/1.1 200 X\r\ncontent-type: text/plain\r\n\r\n{start}").into_bytes()
}
