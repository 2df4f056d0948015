//! Commands that run on after their call: `job_list`, `job_output`, `job_write` and `job_kill`.
//!
//! A job belongs to its session, outlives turns, and ends with the session or with this plugin.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dsh_screen::Screen;
use dsh_sdk::{Host, Items, Next};
use dsh_services::CallContext;
use dsh_services::agents::{Inject, SessionHold};
use dsh_services::content::Block;
use dsh_services::events::UserMessage;
use dsh_services::jobs::ShownJob;
use dsh_services::log::Subscribe;
use dsh_services::processes::{Run, Write};
use dsh_services::tools::{Output, Tool, ToolKind};
use dsh_text::one_line;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::watch;

use crate::backlog::{self, Backlog};
use crate::ending;
use crate::input::{self, Running, Stdin};
use crate::shell::{Args, HeldLease, Shell};
use crate::tail::Tail;

/// How much of a command a warning shows.
const COMMAND_CHARS: usize = 100;
/// Limit: The wait of `job_write` for an answer, unless its call gives `wait_ms`. Then it gives the output so far.
const ANSWER_WAIT_MS: u64 = 3000;
/// An answer counts as complete after so long a pause.
const ANSWER_PAUSE: Duration = Duration::from_millis(250);

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// How many background jobs of one session may run at once.
    max_jobs: usize,
    /// How many bytes of a job's output wait in memory until they are read. Older ones wait on disk.
    max_unread_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { max_jobs: 16, max_unread_bytes: 1_000_000 }
    }
}

#[derive(Deserialize, JsonSchema)]
struct ListArgs {}

#[derive(Deserialize, JsonSchema)]
struct OutputArgs {
    job_id: usize,
    /// Waits this long for the job to end.
    wait_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
struct WriteArgs {
    job_id: usize,
    /// End a line with \n.
    text: Option<String>,
    /// Then Ctrl and this key, such as c.
    ctrl: Option<String>,
    /// Then end the input.
    eof: Option<bool>,
    wait_ms: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
struct KillArgs {
    job_id: usize,
}

struct Job {
    /// Its place in its session's list, from 1.
    id: usize,
    command: String,
    stdin: Stdin,
    /// Its id in `processes`, if it takes input.
    process: Option<String>,
    unread: RefCell<Backlog>,
    /// The lines after those, which the job may yet draw over.
    screen: RefCell<Screen>,
    tail: RefCell<Tail>,
    /// How many bytes it has written in all.
    written: watch::Sender<usize>,
    /// The job runs for as long as this is held.
    lease: RefCell<Option<HeldLease>>,
    was_stopped_by_user: Cell<bool>,
    /// How it ended, once it has.
    ending: watch::Sender<Option<String>>,
}

pub struct Jobs {
    pub shell: Shell,
    limits: Limits,
    sessions: RefCell<HashMap<String, Vec<Rc<Job>>>>,
}

impl Jobs {
    pub fn new(shell: Shell, limits: Limits) -> Rc<Self> {
        let jobs = Rc::new(Self { shell, limits, sessions: RefCell::default() });
        let stopping = Rc::clone(&jobs);
        jobs.shell.host.on_stop(async move {
            for job in stopping.sessions.take().values().flatten() {
                job.abandon();
            }
        });
        jobs
    }

    pub fn add_tools(self: Rc<Self>, host: &Host) {
        let [lister, reader, writer, killer] = [(); 4].map(|()| Rc::clone(&self));
        Tool::new("job_list", "Lists the background jobs.")
            .read_only()
            .add(host, async move |_: ListArgs| lister.list());
        Tool::new("job_output", "Gives a background job's new output, and its state.")
            .kind(ToolKind::Read)
            .read_only()
            .add_streaming(host, async move |args, text| reader.output(args, text).await);
        Tool::new("job_write", "Types into a job that has stdin, and gives the output that follows.")
            .confined()
            .add_streaming(host, async move |args, text| writer.write(args, text).await);
        Tool::new("job_kill", "Ends a background job and its children.")
            .confined()
            .add_streaming(host, async move |KillArgs { job_id }, text| killer.kill(job_id, text).await);
    }

    pub async fn start(self: &Rc<Self>, args: Args, stdin: Stdin) -> Result<Output> {
        let session = CallContext::session()?;
        let host = &self.shell.host;
        let running = self.all()?.iter().filter(|job| job.is_running()).count();
        ensure!(
            running < self.limits.max_jobs,
            "{running} jobs are running, which is the limit; end one with job_kill"
        );
        let command = args.command.clone();
        // Ending a lease ends the job as cancelling its call would, but the call goes on to tell when
        // the processes have gone, and what they wrote last.
        let lease = HeldLease::take(host).await?;
        let request = Run { lease: Some(lease.id.clone()), ..args.into_request(self.shell.kind)? };
        let timeout_ms = request.timeout_ms.unwrap_or_default();
        // A refusal belongs in this call's result.
        let (run, process) = Running::start(host, request, stdin).await?;

        let id = self.all()?.len() + 1;
        let job = Rc::new(Job {
            id,
            command,
            stdin,
            process,
            tail: RefCell::default(),
            written: watch::Sender::new(0),
            screen: RefCell::new(if stdin == Stdin::Terminal {
                Screen::of_terminal()
            } else {
                Screen::default()
            }),
            unread: RefCell::new(Backlog::new(backlog::Limits {
                memory_bytes: self.limits.max_unread_bytes,
                file_bytes: self.shell.limits.max_output_bytes,
                folder: host.environment().folders.data.clone(),
            })),
            lease: RefCell::new(Some(lease)),
            was_stopped_by_user: Cell::new(false),
            ending: watch::Sender::new(None),
        });
        self.sessions.borrow_mut().entry(session.clone()).or_default().push(Rc::clone(&job));
        let hold = SessionHold::new(host, &session);
        let stopped = Rc::clone(&job);
        let stop = move || stopped.stop_for_user();
        let watched = Rc::clone(&job);
        let output = move || watched.tail.borrow().lines();
        let shown = ShownJob::with_output(host, &session, &format!("job {id}"), &job.command, stop, output);
        let watcher = host.spawn(Rc::clone(&job).end_at_close(host.clone(), session.clone()));
        let following = job.follow(host.clone(), session, run, timeout_ms);
        host.spawn(async move {
            following.await;
            watcher.abort();
            drop(shown);
            drop(hold);
        });
        let text = format!("Started job {id}. Read it with job_output; you are told when it ends.");
        Ok(Output { data: Some(json!({ "job_id": id })), ..text.into() })
    }

    fn all(&self) -> Result<Vec<Rc<Job>>> {
        Ok(self.sessions.borrow().get(&CallContext::session()?).cloned().unwrap_or_default())
    }

    fn get(&self, id: usize) -> Result<Rc<Job>> {
        let job = self.all()?.get(id.wrapping_sub(1)).cloned();
        job.with_context(|| format!("there is no job {id}; jobs end when dsh does"))
    }

    fn list(&self) -> Result<String> {
        let line = |job: &Rc<Job>| {
            format!("{} [{}] {}", job.id, job.state(), job.command.lines().next().unwrap_or_default())
        };
        let lines: Vec<_> = self.all()?.iter().map(line).collect();
        Ok(if lines.is_empty() { "There are no jobs.".to_owned() } else { lines.join("\n") })
    }

    async fn output(
        &self,
        OutputArgs { job_id, wait_ms }: OutputArgs,
        text: Items<String>,
    ) -> Result<String> {
        let job = self.get(job_id)?;
        let _ = tokio::time::timeout(Duration::from_millis(wait_ms.unwrap_or(0)), job.ended()).await;
        job.report(text).await
    }

    async fn write(&self, args: WriteArgs, output: Items<String>) -> Result<String> {
        let id = args.job_id;
        let job = self.get(id)?;
        let process = job.process.clone();
        let process =
            process.with_context(|| format!("job {id} takes no input; start one with `stdin` set"))?;
        ensure!(job.is_running(), "job {id} has ended: {}", job.state());
        let mut text = args.text.unwrap_or_default();
        // Some models fill in every parameter.
        if let Some(key) = args.ctrl.filter(|key| !key.is_empty()) {
            text.push(input::control_character(&key, job.stdin)?);
        }
        let close = args.eof.unwrap_or(false);
        ensure!(close || !text.is_empty(), "give `text`, `ctrl` or `eof`; job_output only reads");
        let echo_bytes = input::echo_bytes(&text, job.stdin);
        let written_before = *job.written.borrow();
        self.shell.host.call(Write { process, text, close }).await?;
        tokio::select! {
            () = job.ended() => {}
            // The answer to the end of input is the job's own end.
            () = job.answered(written_before + echo_bytes), if !close => {}
            () = tokio::time::sleep(Duration::from_millis(args.wait_ms.unwrap_or(ANSWER_WAIT_MS))) => {}
        }
        job.report(output).await
    }

    async fn kill(&self, id: usize, text: Items<String>) -> Result<String> {
        let job = self.get(id)?;
        job.lease.take();
        job.ended().await;
        job.report(text).await
    }
}

impl Job {
    /// Keeps the output until the job ends, and then tells the model, unless it is waiting for that.
    async fn follow(self: Rc<Self>, host: Host, session: String, mut run: Running, timeout_ms: u64) {
        let ending = loop {
            match run.next().await {
                Ok(Next::Item(piece)) => {
                    self.tail.borrow_mut().push(&piece);
                    let mut screen = self.screen.borrow_mut();
                    self.unread.borrow_mut().push(&screen.push(&piece));
                    self.written.send_replace(screen.printed_bytes());
                }
                Ok(Next::Done(exit)) => {
                    break ending::status(&exit, timeout_ms).unwrap_or_else(|| "exit code 0".to_owned());
                }
                Err(fault) => break fault.message,
            }
        };
        // The children that it has left end with it, so that none is out of `job_kill`'s reach.
        let was_killed = self.lease.take().is_none();
        let is_awaited = self.ending.receiver_count() > 0;
        let (ending, is_news) = match (self.was_stopped_by_user.get(), was_killed) {
            (true, _) => ("stopped by the user".to_owned(), true),
            (false, true) => ("killed".to_owned(), false),
            (false, false) => (ending, true),
        };
        self.ending.send_replace(Some(ending.clone()));
        if is_news && !is_awaited {
            let content = vec![Block::text(format!("Background job {} has ended: {ending}.", self.id))];
            let message = UserMessage { content, source: Some(host.row().to_owned()) };
            // The session may have been closed, and then nobody needs to know.
            let _ = host.call(Inject { session, message, prepared: false }).await;
        }
    }

    /// The job's record stays, since a server closes a session that is idle and opens it again later.
    async fn end_at_close(self: Rc<Self>, host: Host, session: String) {
        // A fault is a reload of `agents`, after which the session goes on.
        if host.call(Subscribe { session, from: u64::MAX }).await.is_ok() {
            self.abandon();
        }
    }

    fn stop_for_user(&self) {
        if self.lease.take().is_some() {
            self.was_stopped_by_user.set(true);
        }
    }

    /// Ends a job that nobody has asked to end, and tells the user.
    fn abandon(&self) {
        if self.lease.take().is_some() {
            let command = one_line(&self.command, COMMAND_CHARS);
            tracing::warn!("background job {} was still running, and has been ended: {command}", self.id);
        }
    }

    async fn ended(&self) {
        let _ = self.ending.subscribe().wait_for(Option::is_some).await;
    }

    /// Waits until it has written more than so many bytes in all, and has then paused.
    async fn answered(&self, bytes: usize) {
        let mut written = self.written.subscribe();
        let _ = written.wait_for(|written| *written > bytes).await;
        while tokio::time::timeout(ANSWER_PAUSE, written.changed()).await.is_ok() {}
    }

    fn is_running(&self) -> bool {
        self.ending.borrow().is_none()
    }

    fn state(&self) -> String {
        self.ending.borrow().clone().unwrap_or_else(|| "running".to_owned())
    }

    /// Streams the unread output, and gives the state as its last line. The cap on a result puts a long
    /// output in a spill file.
    async fn report(&self, text: Items<String>) -> Result<String> {
        // Taken together with the output, so that no output comes after a reported end.
        let state = self.state();
        let mut unread = self.unread.borrow_mut().take();
        unread.push(&self.screen.borrow_mut().flush());
        let mut is_mid_line = false;
        while let Some(piece) = unread.next_piece()? {
            is_mid_line = !piece.ends_with('\n');
            text.send(piece).await?;
        }
        Ok(ending::last_line(&state, is_mid_line))
    }
}
