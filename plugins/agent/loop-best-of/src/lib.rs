//! `loop-best-of`: makes several attempts at a turn side by side, each in a branch, and adopts the best.

use dsh_sdk::{Host, Plugin, Result, anyhow::Context, anyhow::ensure};
use dsh_services::branches::{Adopt, Diff, Exec, Open, Run};
use dsh_services::events::{Outcome, View};
use dsh_services::turn::{Loop, Turn, TurnResult};
use dsh_services::{agents::Admit, content::Block, content::text_of, limits, llm::Generate, log, text::clip};

const NAME: &str = "loop-best-of";
const JUDGE: &str = "You judge attempts at the user's last request. Reply with only the number of the best.";

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    let plugin = Plugin::new(NAME, start).description("Makes several attempts, and keeps the best");
    vec![plugin.provides::<Loop>().without_io().unmappable()]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Config {
    /// How many attempts are made; by default, 3.
    attempts: Option<std::num::NonZeroU8>,
    /// The loop of each attempt; by default, `loop-default`.
    r#loop: Option<String>,
    /// A shell command that checks an attempt. One for which it exits with 0 wins.
    command: Option<String>,
}

struct Attempt {
    number: u8,
    branch: String,
    result: TurnResult,
    passed: bool,
}

async fn start(host: Host, mut config: Config) -> Result<()> {
    let inner = config.r#loop.get_or_insert_with(|| "loop-default".to_owned());
    ensure!(inner != NAME && inner != host.row(), "`loop` must name another loop than this one");
    let turn = async move |host: &Host, _: Turn| loop {
        let result = best_of(host, &config).await?;
        if result.outcome != Outcome::Done || !host.call(Admit {}).await?.steered {
            return Ok(result);
        }
    };
    host.provide::<Loop>().state(host.clone().into()).on(turn).add();
    Ok(())
}

async fn best_of(host: &Host, config: &Config) -> Result<TurnResult> {
    let attempts = (1..=config.attempts.map_or(3, u8::from)).map(|number| attempt(host, config, number));
    let mut all = futures_util::future::join_all(attempts).await;
    // Work that was cut short is better than none, as after an ordinary turn.
    let rank = |attempt: &Attempt| (attempt.passed, attempt.result.outcome == Outcome::Done);
    let top = all.iter().flatten().map(rank).max();
    let tied: Vec<_> = all.iter().flatten().filter(|attempt| Some(rank(attempt)) == top).collect();
    let (best, how) = match tied[..] {
        [] => return all.swap_remove(0).map(|first| first.result),
        [first, ..] if first.result.outcome != Outcome::Done => (first, "as none finished".to_owned()),
        [only] => (only, format!("the only one that {}", if only.passed { "passed" } else { "finished" })),
        _ => judge(host, &tied).await.unwrap_or_else(|why| (tied[0], format!("as judging failed: {why:#}"))),
    };
    let failed = config.command.as_ref().filter(|_| !best.passed);
    let failure = failed.map(|command| format!("No attempt passed `{command}`. ")).unwrap_or_default();
    let reason = format!("{failure}Kept attempt {}, {how}.", best.number);
    let mut answer = Vec::from_iter(failed.map(|_| reason.clone()));
    let adopted = host.call(Adopt { branch: best.branch.clone(), reason, keep_both: true }).await?;
    answer.extend(adopted.conflicts.into_iter().chain([adopted.result.answer]));
    Ok(TurnResult { answer: answer.join("\n\n"), ..adopted.result })
}

async fn attempt(host: &Host, config: &Config, number: u8) -> Result<Attempt> {
    let open = Open { description: format!("attempt {number}"), loop_name: config.r#loop.clone() };
    let branch = host.call(open).await?.session;
    let result = host.call(Run { branch: branch.clone(), message: None }).await?;
    let command = config.command.clone().filter(|_| result.outcome == Outcome::Done);
    let Some(command) = command else { return Ok(Attempt { number, branch, result, passed: false }) };
    let check = host.call(Exec { branch: branch.clone(), command, timeout_seconds: None }).await;
    let check = check.inspect_err(|fault| tracing::warn!("attempt {number} cannot be checked: {fault}"));
    Ok(Attempt { number, branch, result, passed: check.is_ok_and(|check| check.code == Some(0)) })
}

async fn judge<'a>(host: &Host, attempts: &[&'a Attempt]) -> Result<(&'a Attempt, String)> {
    // Past the budget, a request would end the turn and lose the finished attempts.
    limits::ensure_budget(host).await?;
    let history = log::outline(host).await?.len();
    let mut view = View { source: NAME.to_owned(), system: JUDGE.to_owned(), history, content: Vec::new() };
    for Attempt { number, branch, result, .. } in attempts {
        let diff = host.call(Diff { branch: branch.clone() }).await?.text;
        let [answer, diff] = [&result.answer, &diff].map(|text| clip(text, 30_000 / attempts.len()));
        view.content.push(Block::text(format!("# Attempt {number}\n\n{answer}\n\n{diff}\n")));
    }
    let verdict = host.call(Generate { view: Some(log::append(host, &view).await?), ..Generate::default() });
    let number =
        text_of(&verdict.await?.reply.content).trim_matches(|c: char| !c.is_ascii_digit()).parse().ok();
    let best = attempts.iter().find(|it| Some(it.number) == number).context("unreadable verdict")?;
    Ok((best, "the judge's choice".to_owned()))
}
