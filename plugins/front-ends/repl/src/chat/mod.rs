//! The conversation with a person: one loop that takes keys, the session's events and questions.
//!
//! Each part of [`Chat`] that waits for something has an async method for it, which the loop races against the
//! others. Such a method loses nothing when it is dropped.

mod asides;
mod attention;
mod composer;
mod display;
mod feed;
mod frame;
mod job;
mod keys;
mod overlay;
mod preparing;
mod presets;
mod questions;
mod status;
mod unsent;
mod work;

use std::cell::Cell;
use std::future::pending;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use dsh_front_end::FrontEnd;
use dsh_front_end::conversation::Conversation;
use dsh_sdk::{Host, Result};
use futures_util::future::{Fuse, LocalBoxFuture};
use tokio::sync::mpsc::{self, UnboundedReceiver};

use self::asides::Aside;
use self::composer::Composer;
use self::display::Display;
use self::feed::{Feed, FeedEvent};
use self::job::Job;
use self::overlay::Overlay;
use self::preparing::Preparing;
use self::questions::Questions;
use self::status::StatusLine;
use self::unsent::Outbox;
use crate::editor::Editor;
use crate::transcript::Transcript;
use crate::tty::{self, Input, StderrCapture};
use crate::{clipboard, commands};

/// The screen is drawn no more often than this, however fast a reply comes.
const FRAME: Duration = Duration::from_millis(16);
const SPINNER_STEP: Duration = Duration::from_millis(100);

/// A request that runs beside the loop. Once it has ended it is never ready again, and replacing it cancels it.
type Task<'a, T> = Fuse<LocalBoxFuture<'a, T>>;

struct Chat<'a> {
    host: &'a Host,
    conversation: Conversation<'a>,
    /// The session's folder.
    cwd: PathBuf,
    feed: Feed<'a>,
    job: Job<'a>,
    asides: Vec<Aside<'a>>,
    outbox: Outbox,
    composer: Composer<'a>,
    questions: Questions,
    status: StatusLine<'a>,
    transcript: Transcript,
    /// The preset that was in force when Shift+Tab first turned plan mode on.
    first_preset: Option<String>,
    /// It comes before `display`, since it must be dropped first.
    overlay: Overlay,
    display: Display,
    exit: Exit,
}

/// The ways in which the conversation ends.
#[derive(Default)]
struct Exit {
    /// Set to leave at once. `/exit` shares it.
    is_requested: Rc<Cell<bool>>,
    /// Whether the last key was Ctrl+C, so that a second one exits.
    is_armed: bool,
    /// Whether stdin has ended. The conversation then ends when its work does.
    input_has_ended: bool,
    code: u8,
}

pub async fn main(front: &FrontEnd, conversation: Conversation<'_>, task: Option<String>) -> Result<u8> {
    let mut chat = Chat::new(&front.host, conversation)?;
    chat.outbox.waiting.extend(task);
    let live = chat.transcript.live;
    let (input_sender, mut inputs) = mpsc::unbounded_channel();
    let stderr_capture = if live { StderrCapture::begin(input_sender.clone())? } else { None };
    tty::listen(live, input_sender)?;

    chat.run(front, &mut inputs).await?;

    #[cfg_attr(not(unix), expect(clippy::drop_non_drop))]
    drop(stderr_capture);
    while let Ok(input) = inputs.try_recv() {
        if matches!(input, Input::Warning(_)) {
            chat.handle_input(input).await?;
        }
    }
    chat.say_goodbye()
}

impl<'a> Chat<'a> {
    /// Variable `NO_COLOR`: The terminal has no colours or other styles.
    ///
    /// Variable `TERM`: With `dumb`, the terminal gets no escape sequences, and has no history, completion or pager.
    fn new(host: &'a Host, conversation: Conversation<'a>) -> Result<Self> {
        let environment = host.environment();
        let live = io::stdout().is_terminal() && environment.variable("TERM") != Some("dumb");
        #[cfg(windows)]
        let live = live && crossterm::ansi_support::supports_ansi();
        let color = live && environment.variable("NO_COLOR").is_none();
        let editor = if live { Editor::with_history(&environment.folders.data) } else { Editor::new() };
        let transcript = Transcript::new(live, color);
        clipboard::add_command(host, Rc::clone(&transcript.last_answer), live);
        Ok(Self {
            host,
            conversation,
            cwd: environment.cwd.clone(),
            feed: Feed::default(),
            job: Job::Idle,
            asides: Vec::new(),
            outbox: Outbox::default(),
            composer: Composer::new(editor),
            questions: Questions::new(host),
            status: StatusLine::new(host),
            transcript,
            first_preset: None,
            overlay: Overlay::None,
            display: Display::new(live, color)?,
            exit: Exit { is_requested: commands::add_exits(host), ..Exit::default() },
        })
    }

    /// Ends when the user leaves.
    async fn run(&mut self, front: &FrontEnd, inputs: &mut UnboundedReceiver<Input>) -> Result<()> {
        // Outside raw mode, and from `kill`, Ctrl+C comes as the host's signal.
        let mut interrupt = front.next_interrupt();
        self.greet().await?;
        self.draw()?;
        let mut drawn_at = Instant::now();
        let mut has_changed = false;
        loop {
            self.advance().await;
            if self.exit.is_requested.get() {
                break;
            }
            let next_draw = if has_changed { Some(drawn_at + FRAME) } else { self.next_timed_draw(drawn_at) };
            tokio::select! {
                biased;
                () = sleep_until(next_draw) => {
                    self.draw()?;
                    drawn_at = Instant::now();
                    has_changed = false;
                    continue;
                }
                Some(input) = inputs.recv() => self.handle_input(input).await?,
                _ = &mut interrupt => {
                    interrupt = front.next_interrupt();
                    // While the editor runs, Ctrl+C is meant for that.
                    if !matches!(self.overlay, Overlay::Editor { .. }) {
                        self.interrupt();
                    }
                }
                () = sleep_until(self.questions.key_answer_due) => self.answer_with_key(),
                edited = self.overlay.edited() => self.close_editor(edited)?,
                (line, effect) = asides::next(&mut self.asides) => self.end_aside(&line, effect).await,
                event = self.feed.next() => match event {
                    FeedEvent::Update(update) => self.show(update).await,
                    FeedEvent::Ended => self.lose_feed(),
                    FeedEvent::Reopened(opened) => self.attach(&opened),
                },
                () = self.job.finished() => {}
                () = Preparing::answered(&mut self.outbox.preparing) => {}
                () = self.status.updated(&mut self.transcript.model) => {}
                () = self.composer.menu_updated() => {}
                // A withdrawn question stays ready until the next draw takes it away.
                () = self.questions.changed(), if !has_changed => {}
            }
            has_changed = true;
        }
        // An exit waits neither for a turn nor for `agents` to come back.
        if self.feed.is_following() && self.transcript.turn.is_none() && self.outbox.sent.is_empty() {
            commands::discard_if_unused(self.host, &mut self.conversation).await;
        }
        Ok(())
    }

    /// When the screen changes even if nothing happens. None while dsh waits for the user, so that it sleeps.
    fn next_timed_draw(&self, drawn_at: Instant) -> Option<Instant> {
        if self.has_overlay() {
            return None;
        }
        let shows_spinner = self.transcript.live && self.is_busy() && self.questions.shown().is_none();
        if shows_spinner { Some(drawn_at + SPINNER_STEP) } else { self.questions.next_due() }
    }

    fn is_busy(&self) -> bool {
        self.has_work() || self.outbox.preparing.is_some()
    }

    /// Whether the session is at work, or about to be.
    fn has_work(&self) -> bool {
        self.transcript.turn.is_some() || !matches!(self.job, Job::Idle) || !self.outbox.sent.is_empty()
    }
}

/// With no time, it never ends.
async fn sleep_until(time: Option<Instant>) {
    match time {
        Some(time) => tokio::time::sleep_until(time.into()).await,
        None => pending().await,
    }
}
