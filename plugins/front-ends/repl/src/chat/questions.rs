//! The approvals and questions that wait for the user, of which the first is shown.

use std::collections::VecDeque;
use std::future::pending;
use std::rc::Rc;
use std::time::{Duration, Instant};

use dsh_front_end::branches;
use dsh_sdk::Host;
use dsh_services::user::{Answer, Ask, Users};
use tokio::sync::{mpsc, oneshot};

use super::Chat;
use crate::clean::strip;
use crate::editor::Editor;
use crate::question::{Mode, Question};
use crate::text::{BOLD, CYAN, hang, styled};
use crate::tty;

/// Limit: A question waits for this long a pause in your typing, so that the rest of a sentence does not answer it.
const TYPING_PAUSE: Duration = Duration::from_millis(500);
/// Limit: A letter answers an approval if no other key follows within this time. So a word that begins with it does
/// not.
const KEY_ANSWER_DELAY: Duration = Duration::from_millis(400);
/// An Enter that follows such an answer this soon belongs to it, and sends no half-typed message.
const LATE_ENTER: Duration = Duration::from_secs(1);

pub struct Questions {
    incoming: mpsc::UnboundedReceiver<Question>,
    pub queue: VecDeque<Question>,
    /// Apart from the message's editor, so that a half-typed message is neither lost nor taken for the answer.
    pub editor: Editor,
    pub last_key: Instant,
    /// When the letter in the editor becomes the answer.
    pub key_answer_due: Option<Instant>,
    /// When one last did.
    key_answered_at: Option<Instant>,
}

impl Questions {
    /// Joins the `user` point. A call that is cancelled closes its question's channel.
    pub fn new(host: &Host) -> Self {
        let (sender, incoming) = mpsc::unbounded_channel();
        let ask = async move |host: &Host, mut ask: Ask| {
            if let Some(branch) = branches::current(host).await {
                ask.title = format!("{}: {}", branches::label(&branch), ask.title);
            }
            let (reply, answer) = oneshot::channel();
            let _ = sender.send(Question::new(ask, reply));
            Ok(answer.await.unwrap_or_default())
        };
        host.entry::<Users>("terminal", ()).state(Rc::new(host.clone())).on(ask).add();
        Self {
            incoming,
            queue: VecDeque::new(),
            editor: Editor::new(),
            last_key: Instant::now(),
            key_answer_due: None,
            key_answered_at: None,
        }
    }

    /// Call it after the first key that went into the editor.
    pub fn await_key_answer(&mut self) {
        if self.shown().is_some_and(|question| question.is_answered_by(self.editor.text())) {
            self.key_answer_due = Some(Instant::now() + KEY_ANSWER_DELAY);
        }
    }

    /// Whether a key at this time is the first after an answer by a letter, and follows it closely.
    pub fn follows_key_answer(&mut self, time: Instant) -> bool {
        self.key_answered_at.take().is_some_and(|answered| time < answered + LATE_ENTER)
    }

    /// Waits until a question comes, or the first one is withdrawn.
    pub async fn changed(&mut self) {
        let withdrawn = async {
            match self.queue.front_mut() {
                Some(question) => question.reply.closed().await,
                None => pending().await,
            }
        };
        tokio::select! {
            Some(question) = self.incoming.recv() => self.queue.push_back(question),
            () = withdrawn => {}
        }
    }

    /// The question that is on the screen.
    pub fn shown(&self) -> Option<&Question> {
        self.queue.front().filter(|question| question.shown_at.is_some())
    }

    /// Whether a question was on the screen at that time, so that what was typed then is for it.
    pub fn was_shown_before(&self, time: Instant) -> bool {
        self.shown().is_some_and(|question| question.shown_at < Some(time))
    }

    /// When the first question may be shown, if it waits for that.
    pub fn next_due(&self) -> Option<Instant> {
        let is_waiting = self.queue.front().is_some_and(|question| question.shown_at.is_none());
        if is_waiting { Some(self.last_key + TYPING_PAUSE) } else { None }
    }
}

impl Chat<'_> {
    pub(super) fn answer_with_key(&mut self) {
        self.questions.key_answer_due = None;
        self.questions.key_answered_at = Some(Instant::now());
        let letter = self.questions.editor.text().to_owned();
        self.submit_answer(&letter);
    }

    /// Answers the first question, and leaves the answer on the screen.
    pub(super) fn answer(&mut self, answer: Answer) {
        let Some(question) = self.questions.queue.pop_front() else { return };
        self.questions.editor.set("");
        self.questions.key_answer_due = None;
        self.transcript.answered = true;
        let chosen = answer.chosen.iter().map(|value| question.describe(value));
        let parts: Vec<_> = chosen.chain(answer.text.as_deref()).map(strip).collect();
        let said = match question.reply.send(answer) {
            Err(_) => "(withdrawn)".to_owned(),
            Ok(()) if parts.is_empty() => "(dismissed)".to_owned(),
            Ok(()) => parts.join("; "),
        };
        let lines = said.lines().map(|line| styled(line, BOLD));
        self.transcript.rows.extend(hang(&styled("  → ", CYAN), lines, self.transcript.columns));
    }

    /// Drops the questions that have been withdrawn or that nobody can answer, and shows the next if it is due.
    pub(super) fn update_questions(&mut self) {
        self.questions.queue.retain(|question| question.shown_at.is_some() || !question.reply.is_closed());
        let Some(first) = self.questions.queue.front() else { return };
        if first.reply.is_closed() || self.exit.input_has_ended {
            let half_typed = self.questions.editor.whole_text();
            self.answer(Answer::default());
            self.return_to_input(&half_typed);
        } else if !self.has_overlay() && self.questions.next_due().is_some_and(|due| due <= Instant::now()) {
            let question = &mut self.questions.queue[0];
            let columns = self.transcript.columns;
            self.transcript.block(question.rows(columns));
            if !self.transcript.live {
                tty::discard_typed();
                question.mode = Mode::Lines;
                self.transcript.rows.extend(question.choices(columns));
                self.transcript.rows.extend(question.hints(columns, usize::MAX));
            }
            question.shown_at = Some(Instant::now());
        }
    }
}
