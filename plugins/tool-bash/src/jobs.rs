//! Commands that run on after their call: `job_list`, `job_output` and `job_kill`.
//!
//! A job belongs to its session, outlives turns, and ends with the session or with this plugin.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use dsh_sdk::{Host, Next, Stream};
use dsh_services::CallContext;
use dsh_services::agents::Inject;
use dsh_services::content::Block;
use dsh_services::events::UserMessage;
use dsh_services::log::Subscribe;
use dsh_services::processes::Exit;
use dsh_services::tools::{Output, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::{Notify, watch};

use crate::ending;
use crate::shell::{Args, Shell};

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// How many background jobs of one session may run at once.
    max_jobs: usize,
    /// How many bytes of a job's output are kept until they are read. Older ones are dropped.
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
struct KillArgs {
    job_id: usize,
}

struct Job {
    command: String,
    /// The output that has not been read, and how many bytes before it were dropped.
    unread: RefCell<(String, usize)>,
    ending: watch::Sender<Option<String>>,
    kill: Notify,
}

pub struct Jobs {
    pub shell: Shell,
    limits: Limits,
    /// A job's id is its place in its session's list, from 1.
    sessions: RefCell<HashMap<String, Vec<Rc<Job>>>>,
}

impl Jobs {
    pub fn new(shell: Shell, limits: Limits) -> Rc<Self> {
        Rc::new(Self { shell, limits, sessions: RefCell::default() })
    }

    pub fn add_tools(self: Rc<Self>, host: &Host) {
        let [lister, reader, killer] = [(); 3].map(|()| Rc::clone(&self));
        Tool::new("job_list", "Lists the background jobs.")
            .read_only()
            .add(host, async move |_: ListArgs| lister.list());
        Tool::new("job_output", "Gives a background job's new output, and its state.")
            .read_only()
            .add(host, async move |args| reader.output(args).await);
        Tool::new("job_kill", "Ends a background job and its children.")
            .confined()
            .add(host, async move |KillArgs { job_id }| killer.kill(job_id).await);
    }

    pub async fn start(self: &Rc<Self>, args: Args) -> Result<Output> {
        let (session, host) = (CallContext::session()?, &self.shell.host);
        let running = self.all()?.iter().filter(|job| job.ending.borrow().is_none()).count();
        ensure!(
            running < self.limits.max_jobs,
            "{running} jobs are running, which is the limit; end one with job_kill"
        );
        let (command, request) = (args.command.clone(), args.into_request());
        let timeout_ms = request.timeout_ms.unwrap_or_default();
        // Without a lease, the children end with the job, so that none is out of `job_kill`'s reach.
        let mut run = host.stream(request);
        // A refusal belongs in this call's result.
        run.next().await?;

        let job = Rc::new(Job {
            command,
            unread: RefCell::default(),
            ending: watch::Sender::new(None),
            kill: Notify::new(),
        });
        let mut sessions = self.sessions.borrow_mut();
        let all = sessions.entry(session.clone()).or_default();
        all.push(Rc::clone(&job));
        let (id, jobs) = (all.len(), Rc::clone(self));
        if id == 1 {
            host.spawn(Rc::clone(self).end_with(session.clone()));
        }
        host.spawn(async move {
            let ended = tokio::select! {
                ending = job.collect(run, timeout_ms, jobs.limits.max_unread_bytes) => Some(ending),
                () = job.kill.notified() => None,
            };
            let awaited = job.ending.receiver_count() > 0;
            job.ending.send_replace(Some(ended.clone().unwrap_or_else(|| "killed".to_owned())));
            if let Some(ending) = ended.filter(|_| !awaited) {
                let content = vec![Block::text(format!("Background job {id} has ended: {ending}."))];
                let message = UserMessage { content, source: Some(jobs.shell.host.row().to_owned()) };
                // The session may have been closed, and then nobody needs to know.
                let _ = jobs.shell.host.call(Inject { session, message }).await;
            }
        });
        let text = format!("Started job {id}. Read it with job_output; you are told when it ends.");
        Ok(Output { data: Some(json!({ "job_id": id })), ..text.into() })
    }

    async fn end_with(self: Rc<Self>, session: String) {
        // A fault is a reload of `agents`, after which the session goes on.
        if self.shell.host.call(Subscribe { session: session.clone(), from: u64::MAX }).await.is_ok() {
            self.sessions
                .borrow_mut()
                .remove(&session)
                .iter()
                .flatten()
                .for_each(|job| job.kill.notify_one());
        }
    }

    fn all(&self) -> Result<Vec<Rc<Job>>> {
        Ok(self.sessions.borrow().get(&CallContext::session()?).cloned().unwrap_or_default())
    }

    fn get(&self, id: usize) -> Result<Rc<Job>> {
        let job = self.all()?.get(id.wrapping_sub(1)).cloned();
        job.with_context(|| format!("there is no job {id}; jobs end when dsh does"))
    }

    fn list(&self) -> Result<String> {
        let line = |(job, id): (&Rc<Job>, usize)| {
            format!("{id} [{}] {}", job.state(), job.command.lines().next().unwrap_or_default())
        };
        let lines: Vec<_> = self.all()?.iter().zip(1..).map(line).collect();
        Ok(if lines.is_empty() { "There are no jobs.".to_owned() } else { lines.join("\n") })
    }

    async fn output(&self, OutputArgs { job_id, wait_ms }: OutputArgs) -> Result<String> {
        let job = self.get(job_id)?;
        let _ = tokio::time::timeout(Duration::from_millis(wait_ms.unwrap_or(0)), job.ended()).await;
        Ok(job.report())
    }

    async fn kill(&self, id: usize) -> Result<String> {
        let job = self.get(id)?;
        job.kill.notify_one();
        job.ended().await;
        Ok(job.report())
    }
}

impl Job {
    /// Gives how the job ended.
    async fn collect(&self, mut run: Stream<String, Exit>, timeout_ms: u64, most: usize) -> String {
        loop {
            match run.next().await {
                Ok(Next::Item(piece)) => {
                    let (text, dropped) = &mut *self.unread.borrow_mut();
                    *text += &piece;
                    *dropped +=
                        text.drain(..text.ceil_char_boundary(text.len().saturating_sub(most))).as_str().len();
                }
                Ok(Next::Done(exit)) => {
                    return ending::status(&exit, timeout_ms).unwrap_or_else(|| "exit code 0".to_owned());
                }
                Err(fault) => return fault.message,
            }
        }
    }

    async fn ended(&self) {
        let _ = self.ending.subscribe().wait_for(Option::is_some).await;
    }

    fn state(&self) -> String {
        self.ending.borrow().clone().unwrap_or_else(|| "running".to_owned())
    }

    /// Takes the unread output.
    fn report(&self) -> String {
        let (text, dropped) = self.unread.take();
        let gap =
            if dropped > 0 { format!("[{dropped} earlier bytes were dropped]\n") } else { String::new() };
        let end = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
        format!("{gap}{text}{end}[{}]", self.state())
    }
}
