//! The routes of the Jobs pane.

use anyhow::{Result, ensure};
use dsh_preview::preview;
use dsh_sdk::Entry;
use dsh_services::CallContext;
use dsh_services::agents::{Cancel, OpenSessions, RunningSessions};
use dsh_services::content::text_of;
use dsh_services::events::ModelReply;
use dsh_services::jobs::{LatestOutput, RunningJob, RunningJobs, Stop};
use dsh_services::log;
use dsh_services::tools::Call;
use serde::{Deserialize, Serialize};

use crate::Panes;
use crate::route::missing;

/// How much of a subagent's last reply is given.
const MAX_REPLY_BYTES: usize = 8 << 10;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoParams {}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StopParams {
    /// A job, by its name.
    Job(String),
    /// A subagent, by its session.
    Subagent(String),
}

#[derive(Serialize)]
pub struct Work {
    jobs: Vec<Job>,
    subagents: Vec<Subagent>,
}

#[derive(Serialize)]
struct Job {
    name: String,
    #[serde(flatten)]
    about: RunningJob,
    /// None if it may not be shown.
    output: Option<String>,
}

#[derive(Serialize)]
struct Subagent {
    session: String,
    /// The `seq` of the tool call that began it.
    call: Option<u64>,
    /// The text of its last reply.
    output: String,
}

impl Panes {
    pub(crate) async fn jobs(&self, _: NoParams) -> Result<Work> {
        let session = CallContext::session()?;
        let mut jobs = Vec::new();
        for job in self.host.list::<RunningJobs>(Some(&session)).await? {
            let output = self.output_of(&job).await.ok();
            jobs.push(Job { name: job.name.clone(), about: job.meta.clone(), output });
        }
        let mut subagents = Vec::new();
        for subagent in self.running_subagents(&session).await? {
            let session = subagent.name.clone();
            // It may have ended just now.
            let Ok(output) = self.last_reply(&session).await else { continue };
            let call = subagent.meta.parent.as_ref().and_then(|parent| parent.event);
            subagents.push(Subagent { session, call, output });
        }
        Ok(Work { jobs, subagents })
    }

    pub(crate) async fn stop(&self, params: StopParams) -> Result<()> {
        let session = CallContext::session()?;
        match params {
            StopParams::Job(name) => {
                let jobs = self.host.list::<RunningJobs>(Some(&session)).await?;
                let job = jobs.iter().find(|job| job.name == name).ok_or_else(|| missing("running job"))?;
                Ok(job.call(Stop {}).await?)
            }
            StopParams::Subagent(id) => {
                let subagents = self.running_subagents(&session).await?;
                ensure!(subagents.iter().any(|subagent| subagent.name == id), missing("running subagent"));
                Ok(self.host.call(Cancel { session: id }).await?)
            }
        }
    }

    /// The hooks that hide things in a command's live output get to do so here too.
    async fn output_of(&self, job: &Entry<RunningJobs>) -> Result<String> {
        let text = job.call(LatestOutput {}).await?;
        if text.is_empty() {
            return Ok(text);
        }
        let call = Call { name: "job_output".to_owned(), read_only: true, ..Call::default() };
        preview(&self.host, &self.after_tool, &call, text).await
    }

    async fn running_subagents(&self, session: &str) -> Result<Vec<Entry<OpenSessions>>> {
        let running = self.host.list::<RunningSessions>(None).await?;
        let mut subagents = self.host.list::<OpenSessions>(None).await?;
        subagents.retain(|open| open.meta.parent.as_ref().is_some_and(|parent| parent.session == session));
        subagents.retain(|open| running.iter().any(|running| running.name == open.name));
        Ok(subagents)
    }

    async fn last_reply(&self, session: &str) -> Result<String> {
        let context = CallContext { session: Some(session.to_owned()), ..CallContext::default() };
        let reply = context.scope(log::latest::<ModelReply>(&self.host)).await?;
        let mut text = reply.map(|(reply, _)| text_of(&reply.content)).unwrap_or_default();
        if text.len() > MAX_REPLY_BYTES {
            text.truncate(text.floor_char_boundary(MAX_REPLY_BYTES));
            text.push('…');
        }
        Ok(text)
    }
}
