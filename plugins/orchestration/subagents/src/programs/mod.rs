//! Providers that run another agent's program. It goes through `processes`, so the parent's sandbox
//! holds for all that it does.

mod meter;
mod output;
#[cfg(unix)]
mod scratch;
pub mod subagent_claude;
pub mod subagent_codex;

use std::marker::PhantomData;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, bail, ensure};
use dsh_sdk::config::ConfigPath;
use dsh_sdk::control::Secrets;
use dsh_sdk::{Environment, Fault, Host, Next};
use dsh_services::content::Usage;
use dsh_services::events::Outcome;
use dsh_services::limits::{self, Meters, WhenOutOfTime};
use dsh_services::processes::{Exit, Run};
use dsh_services::sandbox::{self, Level};
use dsh_services::subagents::{Provider, Providers, Report, Task};
use dsh_services::turn::TurnResult;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tempfile::TempDir;

use self::meter::{Meter, PriceConfig};
use self::output::Output;
use crate::nested::BRIEF;

/// Every user can read a command line, and `processes` gives no stdin. So the prompt goes in this variable,
/// which a shell moves to stdin before it becomes the program.
const PROMPT_VARIABLE: &str = "DSH_SUBAGENT_PROMPT";
const PROMPT_TO_STDIN: &str =
    r#"export -n DSH_SUBAGENT_PROMPT; exec "$@" < <(printf %s "$DSH_SUBAGENT_PROMPT")"#;
/// What that shell exits with if there is no such program.
const NOT_FOUND_CODE: i32 = 127;
/// Limit: The prompt for Claude Code or Codex. A longer one is refused.
///
/// Linux takes 128 KiB in a variable.
const MAX_PROMPT_BYTES: usize = 100_000;
/// A shorter key is a stand-in, and hiding that would garble ordinary text.
const MIN_SECRET_BYTES: usize = 12;

/// What is particular to one program.
trait Program: 'static {
    /// The name of its provider, and of its executable.
    const NAME: &str;
    /// What people call it.
    const TITLE: &str;
    /// The variable that names the folder of its settings and its login.
    const HOME: &str;
    /// Where those are without it, from the home folder.
    const USUAL_HOME: &[&str];
    /// The last arguments, which have it read its prompt from stdin.
    const STDIN_ARGS: &[&str];
    /// The field beside its tokens that has their cost in dollars, if it tells that.
    const COST_FIELD: Option<&str>;

    /// Adds its flags and variables to `run`. It may give a folder to keep until the run is over.
    fn prepare(run: &mut Run, level: Level, environment: &Environment) -> Result<Option<TempDir>>;

    /// Takes in one event of its output. `result` is failed, without a reason, at first.
    fn read(event: &Value, result: &mut TurnResult);

    /// The tokens of the whole run, if this is the event that tells them.
    fn usage(event: &Value) -> Option<Usage>;
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The executable, if it is not on the PATH under its usual name.
    program: Option<ConfigPath>,
    /// The model; by default, the program's own choice.
    model: Option<String>,
    /// What its model costs, in dollars for a million tokens. A cost that the program reports comes first.
    price: Option<PriceConfig>,
    /// More flags for it.
    args: Vec<String>,
    /// The only secret variables that it gets, such as its API key, from the environment or a trusted `.env`.
    keep_variables: Vec<String>,
    /// Another folder for its settings, login and state, as `CLAUDE_CONFIG_DIR` or `CODEX_HOME`. Add it to
    /// `sandbox.writable` too.
    home: Option<ConfigPath>,
    /// How long one task may take.
    #[schemars(range(min = 1))]
    timeout_ms: u64,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            program: None,
            model: None,
            price: None,
            args: Vec::new(),
            keep_variables: Vec::new(),
            home: None,
            timeout_ms: 3_600_000,
        }
    }
}

struct Runner<P> {
    host: Host,
    config: Config,
    program: PhantomData<P>,
}

async fn start<P: Program>(host: Host, config: Config) -> Result<()> {
    let runner = Rc::new(Runner::<P> { host: host.clone(), config, program: PhantomData });
    let provider = Provider { description: P::TITLE.to_owned() };
    host.entry::<Providers>(P::NAME, provider).state(runner).on(Runner::run).add();
    Ok(())
}

impl<P: Program> Runner<P> {
    async fn run(&self, task: Task) -> Result<Report> {
        ensure!(
            !task.history,
            "{} cannot be given this conversation; put all it needs in the prompt",
            P::TITLE
        );
        if P::COST_FIELD.is_none() && self.config.price.is_none() {
            limits::ensure_unpriced_is_allowed(&self.host, &format!("`{}.price`", self.host.row())).await?;
        }
        let model = task.overrides.model.clone().or_else(|| self.config.model.clone());
        let (run, _scratch) = self.command(task).await?;
        let mut output = Output::new(P::read, Meter::new::<P>(&self.host, model, self.config.price)?);
        let exit = tokio::select! {
            exit = self.follow(run, &mut output) => exit?,
            // In the background there is no turn whose end would stop it.
            reason = self.when_out_of_time() => {
                output.meter.record().await?;
                return Ok(Report { result: TurnResult::ended(Outcome::Limit, reason?), session: None });
            }
        };
        output.end_line();
        output.meter.record().await?;
        let mut result = self.conclude(output, exit);
        // The answer of a background subagent passes no `tool.after` hook.
        let mut secrets = self.host.call(Secrets {}).await?.values;
        secrets.extend(self.kept_variables().map(|(_, value)| value));
        for secret in secrets.iter().filter(|secret| secret.len() >= MIN_SECRET_BYTES) {
            for text in result.reason.iter_mut().chain([&mut result.answer]) {
                *text = text.replace(secret, "[secret]");
            }
        }
        Ok(Report { result, session: None })
    }

    async fn follow(&self, run: Run, output: &mut Output) -> Result<Exit> {
        let mut running = self.host.stream(run);
        loop {
            match running.next().await? {
                Next::Item(text) => output.push(&text),
                Next::Done(Exit { code: Some(NOT_FOUND_CODE), .. }) => {
                    let program = self.program();
                    bail!(
                        "`{program}` cannot be started; install {}, or set `{}.program`",
                        P::TITLE,
                        self.host.row()
                    )
                }
                Next::Done(exit) => return Ok(exit),
            }
        }
    }

    /// Waits until the turn's time is up, and gives the limit in words.
    async fn when_out_of_time(&self) -> Result<String> {
        let meters = self.host.list::<Meters>(None).await?;
        let mut waits: FuturesUnordered<_> =
            meters.iter().map(|meter| meter.call(WhenOutOfTime {})).collect();
        while let Some(reply) = waits.next().await {
            // A fault is a reload of that meter.
            if let Ok(reason) = reply {
                return Ok(reason);
            }
        }
        std::future::pending().await
    }

    fn program(&self) -> String {
        self.config
            .program
            .as_ref()
            .map_or_else(|| P::NAME.to_owned(), |path| path.to_string_lossy().into_owned())
    }

    async fn command(&self, Task { prompt, overrides, .. }: Task) -> Result<(Run, Option<TempDir>)> {
        ensure!(
            prompt.len() <= MAX_PROMPT_BYTES,
            "the prompt has more than {MAX_PROMPT_BYTES} bytes; put the rest in a file, and name that"
        );
        let level = match self.host.call(sandbox::Current {}).await {
            Err(fault) if fault.code == Fault::UNAVAILABLE => Level::FullAccess,
            limits => limits?.level,
        };
        let Config { model, args, home, timeout_ms, .. } = &self.config;
        let text = |path: &ConfigPath| path.to_string_lossy().into_owned();
        let mut run = Run {
            program: "bash".to_owned(),
            args: vec!["-c".to_owned(), PROMPT_TO_STDIN.to_owned(), "bash".to_owned(), self.program()],
            variables: self.kept_variables().collect(),
            timeout_ms: Some(*timeout_ms),
            readable: self.own_files(),
            needs_network: true,
            ..Run::default()
        };
        run.variables.extend(home.as_ref().map(|home| (P::HOME.to_owned(), text(home))));
        let scratch = P::prepare(&mut run, level, self.host.environment())?;
        run.args.extend(overrides.model.or_else(|| model.clone()).map(|model| format!("--model={model}")));
        run.args.extend(args.iter().cloned());
        run.args.extend(P::STDIN_ARGS.iter().map(|arg| arg.to_string()));
        // After the brief, the prompt cannot be taken for a slash command.
        run.variables.insert(PROMPT_VARIABLE.to_owned(), format!("{BRIEF}\n\n{prompt}"));
        Ok((run, scratch))
    }

    /// Its settings and its login, which the sandbox hides from other commands.
    fn own_files(&self) -> Vec<PathBuf> {
        let variables = &self.host.environment().variables;
        let configured = self.config.home.as_ref().map(|home| home.0.clone());
        if let Some(home) = configured.or_else(|| variables.get(P::HOME).map(PathBuf::from)) {
            return vec![home];
        }
        let users_home = variables.get("HOME").into_iter().map(Path::new);
        users_home.flat_map(|home| P::USUAL_HOME.iter().map(|name| home.join(name))).collect()
    }

    fn kept_variables(&self) -> impl Iterator<Item = (String, String)> {
        let environment = self.host.environment();
        let names = self.config.keep_variables.iter();
        let trusted = names.filter(|name| !environment.untrusted_variables.contains(*name));
        trusted.filter_map(|name| Some((name.clone(), environment.variable(name)?.to_owned())))
    }

    fn conclude(&self, output: Output, exit: Exit) -> TurnResult {
        let (result, tail) = output.finish();
        let (outcome, how) = match (exit, result.reason.clone()) {
            _ if result.outcome == Outcome::Done => return result,
            (Exit { timed_out: true, .. }, last) => {
                let last = last.map(|reason| format!(". Before that: {reason}")).unwrap_or_default();
                (Outcome::Limit, format!("ran out of its {} ms{last}", self.config.timeout_ms))
            }
            (_, Some(reason)) => (Outcome::Failed, format!("failed: {reason}")),
            (Exit { signal: Some(signal), .. }, _) => {
                (Outcome::Failed, format!("was killed by signal {signal}\n{tail}"))
            }
            (Exit { code, .. }, _) => {
                (Outcome::Failed, format!("exited with code {} and no result\n{tail}", code.unwrap_or(-1)))
            }
        };
        TurnResult { outcome, reason: Some(format!("{} {}", P::TITLE, how.trim_end())), ..result }
    }
}

fn words(text: &str) -> impl Iterator<Item = String> {
    text.split(' ').map(str::to_owned)
}
