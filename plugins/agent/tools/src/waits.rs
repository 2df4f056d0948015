//! The time that calls spend waiting for the user, which is not their work.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use dsh_sdk::{Client, Result, context};
use dsh_services::CallContext;
use dsh_services::events::{Parent, Wait, now};
use dsh_services::lineage::Lineage;
use serde::{Deserialize, Serialize};

/// The waits of one call.
pub(crate) struct CallWaits {
    number: u64,
    pub id: String,
    /// That in which the call was made.
    pub context: CallContext,
    /// Of its `tool.call`, once it has begun.
    pub seq: Cell<Option<u64>>,
    /// Questions that are open at the same time make one wait.
    open_questions: Cell<usize>,
    waits: RefCell<Vec<Wait>>,
}

/// The context key that tells for which call a hook or a guard asks. Such a call has no event yet.
#[derive(Default, Serialize, Deserialize)]
struct Admitting {
    admitting: Option<u64>,
}

impl CallWaits {
    /// The waits so far. One that goes on is counted up to now.
    pub fn list(&self) -> Vec<Wait> {
        self.extend_open_wait();
        self.waits.borrow().clone()
    }

    pub fn total_ms(&self) -> u64 {
        Wait::total_ms(&self.list())
    }

    /// Runs a hook or a guard of this call, so that its questions count for the call.
    pub async fn admitting<F: Future>(&self, consultation: F) -> F::Output {
        context::with(Admitting { admitting: Some(self.number) }, consultation).await
    }

    fn extend_open_wait(&self) {
        if self.open_questions.get() > 0
            && let Some(wait) = self.waits.borrow_mut().last_mut()
        {
            wait.duration_ms = now().saturating_sub(wait.time);
        }
    }

    fn is_of(&self, session: &str) -> bool {
        self.context.session.as_deref() == Some(session)
    }
}

/// Holds a call up until it is dropped.
struct OpenQuestion(Rc<CallWaits>);

impl OpenQuestion {
    fn new(call: Rc<CallWaits>, time: u64) -> Self {
        if call.open_questions.get() == 0 {
            call.waits.borrow_mut().push(Wait { time, duration_ms: 0 });
        }
        call.open_questions.update(|count| count + 1);
        Self(call)
    }
}

impl Drop for OpenQuestion {
    fn drop(&mut self) {
        self.0.extend_open_wait();
        self.0.open_questions.update(|count| count - 1);
    }
}

/// The calls that have no result yet.
#[derive(Default)]
pub(crate) struct Waits {
    calls: RefCell<Vec<Rc<CallWaits>>>,
    last_number: Cell<u64>,
}

impl Waits {
    /// Starts to count for a call of the running handler.
    pub fn begin(&self, id: &str) -> Rc<CallWaits> {
        self.last_number.update(|number| number + 1);
        let call = Rc::new(CallWaits {
            number: self.last_number.get(),
            id: id.to_owned(),
            context: CallContext::current(),
            seq: Cell::new(None),
            open_questions: Cell::new(0),
            waits: RefCell::default(),
        });
        let mut calls = self.calls.borrow_mut();
        // A call that nobody else holds was cancelled. It is kept only if its turn's end will want its waits.
        calls.retain(|call| {
            let has_waited = !call.waits.borrow().is_empty();
            Rc::strong_count(call) > 1 || has_waited && call.context.turn.is_some()
        });
        calls.push(Rc::clone(&call));
        call
    }

    pub fn end(&self, call: &Rc<CallWaits>) -> Vec<Wait> {
        self.calls.borrow_mut().retain(|other| !Rc::ptr_eq(other, call));
        call.list()
    }

    /// Takes out the calls that the end of a session's turn has cut short.
    pub fn take_cut_short(&self, session: &str) -> Vec<Rc<CallWaits>> {
        let is_cut_short = |call: &mut Rc<CallWaits>| call.is_of(session) && call.context.turn.is_some();
        self.calls.borrow_mut().extract_if(.., is_cut_short).collect()
    }

    /// Has the calls that the running handler works for wait, until it is cancelled.
    pub async fn hold(&self, client: &Client) -> Result<()> {
        let time = now();
        let calls = self.held_up(client).await?;
        let questions: Vec<_> = calls.into_iter().map(|call| OpenQuestion::new(call, time)).collect();
        if !questions.is_empty() {
            std::future::pending::<()>().await;
        }
        Ok(())
    }

    /// The call that asks, the calls around it, and those that await its session as a subagent.
    async fn held_up(&self, client: &Client) -> Result<Vec<Rc<CallWaits>>> {
        let CallContext { session: Some(session), parent, .. } = CallContext::try_current()? else {
            return Ok(Vec::new());
        };
        let Admitting { admitting } = context::get();
        let mut held = self.running_at(&session, parent);
        held.extend(self.find(|call| Some(call.number) == admitting && call.is_of(&session)));
        for member in Lineage::of(client, &session).await?.sessions {
            let Some(Parent { session, event }) = member.start.parent else { break };
            let awaiting = self.running_at(&session, event);
            // A subagent in the background holds nobody up.
            if awaiting.is_empty() {
                break;
            }
            held.extend(awaiting);
        }
        Ok(held)
    }

    /// The call that began with `event`, if it still runs, and the calls that it is nested in.
    fn running_at(&self, session: &str, mut event: Option<u64>) -> Vec<Rc<CallWaits>> {
        let mut calls = Vec::new();
        while let Some(seq) = event
            && let Some(call) = self.find(|call| call.seq.get() == Some(seq) && call.is_of(session))
        {
            event = call.context.parent.filter(|parent| *parent < seq);
            calls.push(call);
        }
        calls
    }

    fn find(&self, is_wanted: impl Fn(&CallWaits) -> bool) -> Option<Rc<CallWaits>> {
        self.calls.borrow().iter().find(|call| is_wanted(call)).cloned()
    }
}
