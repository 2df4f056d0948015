//! `approval`: who decides about an action, and the record of each decision.

mod command;
mod review;
mod rules;

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::Result;
use dsh_sdk::{Entry, Fault, Host};
use dsh_services::CallContext;
use dsh_services::approval::{Approval, Attended, Decide, Decision, Oversees};
use dsh_services::events::EventData;
use dsh_services::log;
use dsh_services::sandbox::{self, Level};
use dsh_services::tools::{Guard, Guards, Ruling};
use dsh_services::user::{self, ALWAYS, Answer, Ask, Choice, Detail, DetailKind, NO, ONCE, Users};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::rules::{Rule, Rules};
use crate::standing::{Control, Standing, Standings};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Policy {
    Ask,
    Always,
    Never,
    Auto,
}

impl Control for Policy {
    const EVENT: &str = "approval.choice";
    const DEFAULT: Self = Self::Ask;
    const LEAST: &[Self] = &[Self::Always, Self::Never];
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// When you are asked: ask (the default: to go past the sandbox), always, never, or auto (a model reviews).
    policy: Option<Policy>,
    /// The route that reviews for `auto`; by default, the session's.
    review_route: Option<String>,
    /// Its model; by default, the route's.
    review_model: Option<String>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Judge {
    Policy,
    Rule,
    User,
    Reviewer,
    Nobody,
}

#[derive(Serialize, Deserialize)]
struct Decided {
    action: String,
    subject: String,
    beyond: bool,
    reason: Option<String>,
    allowed: bool,
    by: Judge,
    message: String,
}

impl EventData for Decided {
    const TYPE: &'static str = "approval.decision";
}

/// Who decided, and the refusal if it was one.
type Verdict = (Judge, Result<(), String>);

struct Approver {
    host: Host,
    config: Config,
    policies: Standings<Policy>,
    rules: Rules,
}

pub async fn start(host: Host, config: Config) -> Result<()> {
    let (policies, rules) = (Standings::new(&host, config.policy), Rules::new(host.environment()));
    let approver = Rc::new(Approver { host: host.clone(), config, policies, rules });
    host.provide::<Approval>()
        .state(Rc::clone(&approver))
        .on(async |approver: &Approver, _: Oversees| approver.oversees().await)
        .on(Approver::attended)
        .on(Approver::decide)
        .on(command::presets)
        .on(command::choose)
        .add();
    // Last, so that nobody is asked about a call that another guard denies.
    host.entry::<Guards>("approval", ())
        .priority(-1000)
        .state(Rc::clone(&approver))
        .on(Approver::guard)
        .add();
    command::add(approver);
    Ok(())
}

impl Approver {
    async fn oversees(&self) -> Result<bool> {
        Ok(self.policies.current().await?.bounds.contains(&Policy::Always))
    }

    async fn attended(&self, _: Attended) -> Result<bool> {
        let Standing { bounds, root, .. } = self.policies.current().await?;
        if bounds.contains(&Policy::Never) {
            return Ok(false);
        }
        let is_reviewed = bounds.iter().all(|policy| *policy == Policy::Auto);
        Ok(is_reviewed || self.find_user(root).await?.is_some())
    }

    async fn find_user(&self, root: Option<String>) -> Result<Option<Entry<Users>>, Fault> {
        if let Some(user) = user::find(&self.host).await? {
            return Ok(Some(user));
        }
        // A front end may know only the session that its user started.
        let at_root = CallContext { session: root, ..CallContext::default() };
        at_root.scope(user::find(&self.host)).await
    }

    async fn level(&self) -> Result<Level, Fault> {
        match self.host.call(sandbox::Current {}).await {
            Err(fault) if fault.code == Fault::UNAVAILABLE => Ok(Level::FullAccess),
            limits => Ok(limits?.level),
        }
    }

    async fn guard(&self, Guard { call }: Guard) -> Result<Ruling> {
        if call.read_only || call.confined {
            return Ok(Ruling::default());
        }
        // Nothing holds such a tool to the sandbox, and a read-only session must change nothing unasked.
        let beyond = self.level().await? == Level::ReadOnly;
        if !beyond && !self.oversees().await? {
            return Ok(Ruling::default());
        }
        let details =
            vec![Detail { kind: DetailKind::Text, text: format!("{} {:#}", call.name, call.arguments) }];
        let request =
            Decide { action: "call".to_owned(), subject: call.name, details, beyond, ..Decide::default() };
        let Decision { allowed, message } = self.decide(request).await?;
        Ok(Ruling { deny: (!allowed).then_some(message) })
    }

    async fn decide(&self, request: Decide) -> Result<Decision> {
        let (by, outcome) = self.judge(&request).await?;
        let (allowed, message) = (outcome.is_ok(), outcome.err().unwrap_or_default());
        let Decide { action, subject, beyond, reason, .. } = request;
        if CallContext::try_current()?.session.is_some() {
            let decided = Decided { action, subject, beyond, reason, allowed, by, message: message.clone() };
            log::append(&self.host, &decided).await?;
        }
        Ok(Decision { allowed, message })
    }

    async fn judge(&self, request: &Decide) -> Result<Verdict> {
        let Standing { bounds, root, folder } = self.policies.current().await?;
        if bounds.contains(&Policy::Never) {
            return Ok((Judge::Policy, Err("this needs approval, which the user has turned off".to_owned())));
        }
        let rule = self.rule_for(request, folder).await?;
        if rule.as_ref().is_some_and(|rule| self.rules.has(rule)) {
            return Ok((Judge::Rule, Ok(())));
        }
        if !request.sensitive && bounds.iter().all(|policy| *policy == Policy::Auto) {
            return Ok((Judge::Reviewer, self.review(request, root).await));
        }
        self.ask(request, rule, root).await
    }

    async fn rule_for(&self, request: &Decide, workspace: PathBuf) -> Result<Option<Rule>> {
        let Decide { action, subject, folder, beyond, sensitive, .. } = request.clone();
        let level = self.level().await?;
        Ok((!sensitive).then_some(Rule { workspace, level, action, subject, folder, beyond }))
    }

    async fn ask(&self, request: &Decide, rule: Option<Rule>, root: Option<String>) -> Result<Verdict> {
        let Some(user) = self.find_user(root).await? else {
            return Ok((Judge::Nobody, Err("this needs approval, and nobody is there to ask".to_owned())));
        };
        let Answer { chosen, text } = match user.call(question(request, rule.as_ref())).await {
            Ok(answer) => answer,
            Err(fault) => return Ok((Judge::Nobody, Err(format!("the user could not be asked: {fault}")))),
        };
        let note = text.filter(|text| !text.trim().is_empty());
        let outcome = match (&chosen[..], note, rule) {
            (_, Some(note), _) => Err(format!("the user said no: {note}")),
            ([choice], ..) if choice == ONCE => Ok(()),
            ([choice], _, Some(rule)) if choice == ALWAYS => {
                self.rules
                    .save(&rule)
                    .unwrap_or_else(|error| tracing::warn!("the rule was not saved: {error}"));
                Ok(())
            }
            _ => Err("the user said no".to_owned()),
        };
        Ok((Judge::User, outcome))
    }
}

fn question(request: &Decide, rule: Option<&Rule>) -> Ask {
    let what = match request.action.as_str() {
        "run" => "Run this command".to_owned(),
        "write" => "Write this file".to_owned(),
        "remove" => "Remove this file".to_owned(),
        "call" => "Call this tool".to_owned(),
        "mount" => "Run this plugin".to_owned(),
        "install" => "Install this plugin, to run".to_owned(),
        other => format!("Allow `{other}`"),
    };
    let title = match request.action.as_str() {
        "grant" => "Allow access to this path for the rest of the session?".to_owned(),
        _ if request.beyond => format!("{what} outside the sandbox?"),
        _ => format!("{what}?"),
    };
    let folder = request.folder.iter().map(|folder| format!("In {}", folder.display()));
    let notes = folder.chain(request.reason.iter().map(|reason| format!("The model's reason: {reason}")));
    let details =
        request.details.iter().cloned().chain(notes.map(|text| Detail { kind: DetailKind::Text, text }));
    let always = rule.map(|rule| Choice::new(ALWAYS, format!("Yes, and always for {}", rule.reach())));
    let yes = if request.action == "grant" { "Yes, for this session" } else { "Yes, once" };
    let choices = [Some(Choice::new(ONCE, yes)), always, Some(Choice::new(NO, "No"))];
    let choices = choices.into_iter().flatten().collect();
    Ask { title, details: details.collect(), choices, free_text: true, approval: true, ..Ask::default() }
}
