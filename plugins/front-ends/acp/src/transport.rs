//! One message on each line of stdin and stdout.

use std::io::{self, Write};

use agent_client_protocol::{Channel, Error, ErrorCode, TransportFrame};
use dsh_front_end::stdin;
use dsh_sdk::Fault;
use futures_util::StreamExt;

/// Limit: A line from an editor, with its images in Base64. A longer one gets an error, and the next is read.
const MAX_LINE_BYTES: usize = 32 << 20;

/// The connection's end, and what writes its messages until it is over.
pub fn stdio() -> io::Result<(Channel, impl Future<Output = ()>)> {
    let (theirs, ours) = Channel::duplex();
    let (mut outgoing, incoming) = ours.into_parts();
    std::thread::Builder::new().spawn(move || {
        stdin::lines(MAX_LINE_BYTES).try_for_each(|line| incoming.unbounded_send(parse(line)).ok())
    })?;
    let writing = async move {
        while let Some(frame) = outgoing.next().await {
            // It blocks, so for a slow editor the updates wait in the log. One that no longer reads is
            // no error: the end of stdin is what ends the command.
            if let Ok(line) = frame.to_json() {
                let _ = io::stdout().write_all((line + "\n").as_bytes());
            }
        }
    };
    Ok((theirs, writing))
}

fn parse(line: Result<Vec<u8>, Fault>) -> TransportFrame {
    let malformed = |code, message: &str| TransportFrame::Malformed {
        raw: String::new(),
        error: Error::new(code, message),
    };
    let bytes = match line {
        Ok(bytes) => bytes,
        Err(fault) => return malformed(ErrorCode::INVALID_REQUEST, &fault.message),
    };
    let Ok(json) = str::from_utf8(&bytes) else {
        return malformed(ErrorCode::PARSE_ERROR, "a line is not UTF-8");
    };
    match TransportFrame::parse_json(json) {
        // The crate's error would quote the whole line.
        TransportFrame::Malformed { error, .. } if error.code == ErrorCode::PARSE_ERROR => {
            malformed(error.code, "a line is not JSON")
        }
        frame => frame,
    }
}
