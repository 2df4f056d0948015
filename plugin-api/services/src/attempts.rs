//! Finding an earlier attempt at a model request in the log.

use dsh_sdk::{Client, Fault, Next};

use crate::events::{Event, EventData, ModelFailure, ModelReply, ModelRequest, Side};
use crate::llm::Checksum;
use crate::log::Read;

/// What the log has of one attempt.
#[derive(Clone, Debug, Default)]
pub struct LoggedAttempt {
    /// Its `model.request` or `side.request`.
    pub request: ModelRequest,
    /// Whether it is a side request.
    pub side: bool,
    /// Of the body that was sent, if its reply or its failure has one.
    pub sent: Option<Checksum>,
}

/// The attempt that began with the event `seq` of an open session; none if that event is no request. It is not
/// for use at each step.
pub async fn find(client: &Client, session: &str, seq: u64) -> Result<Option<LoggedAttempt>, Fault> {
    let mut batches = client.stream(Read { session: session.to_owned(), from: seq, types: Vec::new() });
    let Next::Item(mut events) = batches.next().await? else { return Ok(None) };
    let Some(first) = events.first() else { return Ok(None) };
    let side = first.kind == Side::<ModelRequest>::TYPE;
    let Some(request) = read_either(first) else { return Ok(None) };
    let mut attempt = LoggedAttempt { request, side, sent: None };
    loop {
        for event in events.iter().filter(|event| event.parent == Some(seq)) {
            let of_reply = read_either::<ModelReply>(event).map(|reply| reply.sent);
            let of_failure = read_either::<ModelFailure>(event).map(|failure| failure.sent);
            if let Some(sent) = of_reply.or(of_failure) {
                attempt.sent = sent;
                return Ok(Some(attempt));
            }
        }
        match batches.next().await? {
            Next::Item(more) => events = more,
            Next::Done(()) => return Ok(Some(attempt)),
        }
    }
}

/// The data of an event, whether it belongs to the conversation or to a side request.
fn read_either<T: EventData>(event: &Event) -> Option<T>
where
    Side<T>: EventData,
{
    event.read::<T>().or_else(|| event.read::<Side<T>>().map(|side| side.0))
}
