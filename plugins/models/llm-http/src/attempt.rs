//! One attempt: a request, and those that follow when the server's refusal shows what to change.

use std::rc::Rc;
use std::time::Duration;

use dsh_sdk::{Items, Result};
use dsh_services::events::Setup;
use dsh_services::llm::{Complete, Completion, Delta, ModelError};
use dsh_services::log::{self, Messages};
use reqwest::Method;
use serde_json::json;

use crate::adapter::Adapter;
use crate::body::Body;
use crate::dialect::Protocol;
use crate::exchange::exchange;
use crate::history::{SentImage, Transcript};
use crate::markup::Sieve;
use crate::plan::Plan;
use crate::recovery::Recovery;
use crate::{failure, listing, ollama_detour};

/// Limit: A model request. A larger one is not sent, and the conversation is compacted as after a refusal.
///
/// It is half a frame, so that a conversation which has just passed it can still be measured and shrunk.
const MAX_BODY_BYTES: usize = 128 << 20;

/// What one HTTP request had in it.
pub struct Sent {
    pub setup: Rc<Setup>,
    pub images: Vec<SentImage>,
    pub body: Body,
}

impl Sent {
    /// The size of all but its images, which take few tokens for their bytes.
    fn text_bytes(&self) -> usize {
        self.body.len().saturating_sub(self.images.iter().map(|image| image.bytes).sum())
    }
}

pub async fn complete(adapter: &Adapter, attempt: Complete, items: Items<Vec<Delta>>) -> Result<Completion> {
    let shared = &adapter.shared;
    let Complete { route, session, side, access, .. } = &attempt;
    let endpoint = adapter.endpoint(route, access).await?;
    if adapter.provider.is_generic && adapter.provider.protocol(route).is_openai() {
        ollama_detour::inquire(adapter, &endpoint, false).await;
    }
    shared.sessions.note(session);
    let mut plan = adapter.plan(route.clone(), endpoint, session, *side);
    let mut recovery = Recovery::default();
    let mut may_renew_key = !access.key_command.is_empty();

    let (sent, mut completion) = loop {
        let sent = prepare(adapter, &attempt, &plan).await?;
        let completion = match reason_not_to_send(adapter, &plan, &sent).await {
            Some(error) => failed(error),
            None => {
                let completion = ask(adapter, &plan, &sent, &items).await?;
                Completion { sent: Some(sent.body.checksum()), ..completion }
            }
        };
        let Some(error) = &completion.error else { break (sent, completion) };
        if error.status == Some(401) && std::mem::take(&mut may_renew_key) {
            shared.keys.forget(&access.key_command).await;
            plan.endpoint.key = Some(shared.keys.get(&shared.host, &access.key_command).await?);
        } else if !recovery.adapt(&mut plan, &sent, error) {
            break (sent, completion);
        }
    };

    match completion.error.take() {
        None => {
            plan.shortfalls(&sent.setup).into_iter().for_each(|warning| shared.warnings.warn(warning));
            recovery.report(&plan);
            if !sent.images.is_empty() || recovery.has_changed_images() {
                plan.images.accept(&sent.images);
                shared.sessions.keep_images(session, route, plan.images.clone());
            }
        }
        Some(error) => {
            let error =
                failure::by_size(recovery.final_error(error), sent.text_bytes(), route.context_window);
            completion.error = Some(failure::presentable(error, &plan.endpoint));
        }
    }
    // A change that only led to another failure may have been a wrong guess.
    if completion.error.is_none() || completion.usage.is_some() {
        shared.memory.keep(&plan.endpoint.address(""), plan.model(), &plan.lessons);
    }
    Ok(completion)
}

/// Brings the session's transcript up to date, and writes the body.
async fn prepare(adapter: &Adapter, attempt: &Complete, plan: &Plan) -> Result<Sent> {
    let Complete { session, last_event, side, .. } = attempt;
    let histories = &adapter.shared.sessions.histories;
    let mut transcript =
        if *side { Transcript::new(plan.target()) } else { histories.take(session, plan.target()) };
    let cursor = transcript.cursor();
    let request =
        Messages { session: session.clone(), last_event: Some(*last_event), cursor, ..Messages::default() };
    log::messages(&adapter.shared.host, request, |changes| transcript.apply(changes)).await?;
    let sent = Sent { body: transcript.body(plan)?, setup: transcript.setup(), images: transcript.images() };
    if !side {
        histories.keep(transcript);
    }
    Ok(sent)
}

fn failed(error: ModelError) -> Completion {
    Completion { error: Some(error), ..Completion::default() }
}

async fn reason_not_to_send(adapter: &Adapter, plan: &Plan, sent: &Sent) -> Option<ModelError> {
    if let Some(error) = failure::of_body(sent.body.len(), MAX_BODY_BYTES) {
        return Some(error);
    }
    if !sent.images.is_empty() && would_miss_images(adapter, plan).await {
        return Some(ModelError { status: Some(400), ..failure::permanent("the model has no vision") });
    }
    None
}

/// Makes one HTTP request. A failure of that is in the completion.
async fn ask(adapter: &Adapter, plan: &Plan, sent: &Sent, items: &Items<Vec<Delta>>) -> Result<Completion> {
    let Plan { endpoint, route, .. } = plan;
    let dialect = plan.protocol().dialect();
    let clients = &adapter.shared.clients;
    let request = endpoint.request(clients, Method::POST, dialect.path(), dialect.headers(Some(plan)))?;
    let silence = Duration::from_secs(adapter.provider.common.silence_seconds.get().into());
    let mut reader = dialect.reader();
    let mut sieve = Sieve::new(items);
    let outcome = exchange(
        request.body(sent.body.clone()),
        endpoint,
        dialect.path(),
        silence,
        &mut *reader,
        &mut sieve,
    )
    .await;

    // On an unusual port, only the first reply tells.
    if reader.is_from_ollama() && adapter.provider.is_generic {
        ollama_detour::inquire(adapter, endpoint, true).await;
        if adapter.shared.detours.applies_to(endpoint) {
            return Ok(failed(failure::transient(
                "the server is Ollama, whose OpenAI API may have cut the prompt; its own API is used from now on",
            )));
        }
    }
    let mut completion = match outcome {
        Ok(completion) => completion,
        // A reply that is of no use is billed all the same.
        Err(error) => {
            return Ok(Completion { error: Some(error), usage: reader.usage(), ..Completion::default() });
        }
    };
    plan.target().stamp(&mut completion.content);
    if !plan.quirks.reports_cost {
        completion.cost_usd = None;
    }
    completion.error = match dialect.review(route, &completion) {
        Ok(()) => sieve.finish(&mut completion, sent).await.err(),
        Err(error) => Some(error),
    };
    Ok(completion)
}

/// Ollama drops the images of a model without vision, and says nothing.
async fn would_miss_images(adapter: &Adapter, plan: &Plan) -> bool {
    if plan.protocol() != Protocol::Ollama || plan.route.images.is_some() {
        return false;
    }
    let question = json!({ "model": plan.model() });
    let shown =
        listing::inquire(adapter, &plan.endpoint, Protocol::Ollama, "/api/show", Some(question)).await;
    shown.is_ok_and(|shown| {
        shown["capabilities"].as_array().is_some_and(|all| !all.contains(&"vision".into()))
    })
}
