//! `loop-best-of`: makes several attempts at a turn side by side, each in a branch, and adopts the best.

use dsh_sdk::{Host, Plugin, Result, anyhow::Context, anyhow::ensure};
use dsh_services::branches::{Adopt, Diff, Exec, Open, Run};
use dsh_services::content::{Block, text_of};
use dsh_services::events::{Outcome, View};
use dsh_services::turn::{Loop, Turn, TurnResult};
use dsh_services::{agents::Admit, limits, llm::Generate, log, text::clip};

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
    let mut done: Vec<_> = all.iter().flatten().filter(|it| it.result.outcome == Outcome::Done).collect();
    let any_passed = done.iter().any(|it| it.passed);
    done.retain(|it| it.passed == any_passed);
    let (best, how) = match done[..] {
        [] => return all.swap_remove(0).map(|first| first.result),
        [only] => (only, format!("the only one that {}", if any_passed { "passed" } else { "finished" })),
        _ => judge(host, &done).await.unwrap_or_else(|why| (done[0], format!("as judging failed: {why:#}"))),
    };
    let mut result = best.result.clone();
    let mut reason = format!("Kept attempt {}, {how}.", best.number);
    if let Some(command) = config.command.as_ref().filter(|_| !any_passed) {
        reason = format!("No attempt passed `{command}`. {reason}");
        result.answer = format!("{reason}\n\n{}", result.answer);
    }
    host.call(Adopt { branch: best.branch.clone(), reason }).await?;
    Ok(result)
}

async fn attempt(host: &Host, config: &Config, number: u8) -> Result<Attempt> {
    let open = Open { description: format!("attempt {number}"), loop_name: config.r#loop.clone() };
    let branch = host.call(open).await?.session;
    let result = host.call(Run { branch: branch.clone(), message: None }).await?;
    let command = config.command.clone().filter(|_| result.outcome == Outcome::Done);
    let check = command.map(|command| Exec { branch: branch.clone(), command, timeout_seconds: None });
    let passed = if let Some(check) = check { host.call(check).await?.code == Some(0) } else { false };
    Ok(Attempt { number, branch, result, passed })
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
    let view = Some(log::append(host, &view).await?);
    let verdict = text_of(&host.call(Generate { view, ..Generate::default() }).await?.reply.content);
    let number = verdict.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok();
    let best = attempts.iter().find(|it| Some(it.number) == number).context("unreadable verdict")?;
    Ok((best, "the judge's choice".to_owned()))
}
