//! `job`: work that goes on in the background of a session, which `/jobs` lists and stops.

use dsh_sdk::{Host, Registration};
use dsh_text::one_line;
use serde::{Deserialize, Serialize};

use crate::CallContext;
use crate::events::now;
use crate::status::StatusItem;

const DESCRIPTION_CHARS: usize = 200;
const STATUS_CHARS: usize = 24;

dsh_sdk::contract! {
    /// The running jobs, each scoped to its session. An entry's name is its kind and its number, as in `subagent 2`.
    point RunningJobs<RunningJob> = "job" {
        "stop": Stop => ();
        "output": LatestOutput => String;
    }
}

/// Asks a job to end, for the user. The reply does not wait for that; the entry goes when the job has ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Stop {}

/// Asks for the last lines that a job has written, for the user. They stay unread for the model, and no hook has
/// seen them yet.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LatestOutput {}

/// What a job says about itself.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunningJob {
    /// Its command or its task, in one line.
    pub description: String,
    /// When it began, in milliseconds since 1970.
    pub started: u64,
    /// The `seq` of the tool call that began it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<u64>,
}

/// An entry of [`RunningJobs`] and its status item, which are removed when this is dropped.
#[must_use = "the job shows only while this lives"]
pub struct ShownJob {
    entry: Option<Registration>,
    _status: StatusItem,
}

impl ShownJob {
    /// Shows a job that begins now, and has no output. `stop` answers [`Stop`].
    pub fn new(host: &Host, session: &str, name: &str, description: &str, stop: impl Fn() + 'static) -> Self {
        Self::with_output(host, session, name, description, stop, String::new)
    }

    /// The same for a job with output. `output` answers [`LatestOutput`].
    pub fn with_output(
        host: &Host,
        session: &str,
        name: &str,
        description: &str,
        stop: impl Fn() + 'static,
        output: impl Fn() -> String + 'static,
    ) -> Self {
        let meta = RunningJob {
            description: one_line(description, DESCRIPTION_CHARS),
            started: now(),
            call: CallContext::current().parent,
        };
        let status = format!("{name}: {}", one_line(description, STATUS_CHARS));
        let entry = host
            .entry::<RunningJobs>(name, meta)
            .scope(session)
            .on(async move |_: &(), _: Stop| {
                stop();
                Ok(())
            })
            .on(async move |_: &(), _: LatestOutput| Ok(output()));
        Self { entry: Some(entry.add()), _status: StatusItem::show(host, name, Some(session), status) }
    }
}

impl Drop for ShownJob {
    fn drop(&mut self) {
        if let Some(entry) = self.entry.take() {
            entry.remove();
        }
    }
}
