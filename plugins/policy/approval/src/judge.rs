//! Who decides about one action: a list, the policy, a saved rule, the reviewer or the user, in that order.

use std::path::{Path, PathBuf};

use anyhow::Result;
use dsh_permission::{Enclosed, InForce, SEALED};
use dsh_sdk::{Next, blocking};
use dsh_services::CallContext;
use dsh_services::approval::Decide;
use dsh_services::events::{EventData, ToolStart};
use dsh_services::log;
use dsh_services::sandbox::Level;
use dsh_services::tools::Registry;
use dsh_services::user::{self, ALWAYS, Answer, DetailKind, ONCE};
use serde::{Deserialize, Serialize};

use super::lists::{Objection, allows_line};
use super::pattern::Pattern;
use super::programs::offered_pattern;
use super::question::question;
use super::rules::Rule;
use super::shell::Line;
use super::{Approver, Policy};

/// The bundled plugins ask about these within the sandbox only because `oversees` tells them to.
const OVERSEEN_ACTIONS: [&str; 8] = ["run", "type", "write", "remove", "fetch", "search", "mount", "install"];

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    Policy,
    Rule,
    User,
    Reviewer,
    Nobody,
}

pub struct Verdict {
    pub by: Decider,
    /// What the model is told; none if the action is allowed.
    pub refusal: Option<String>,
}

impl Decider {
    fn allows(self) -> Verdict {
        Verdict { by: self, refusal: None }
    }

    fn refuses(self, message: String) -> Verdict {
        Verdict { by: self, refusal: Some(message) }
    }
}

/// A request, with what the lists are held against.
struct Case<'a> {
    request: &'a Decide,
    /// Its commands, if it is to run or type some.
    line: Option<Line>,
    /// The names of the session's tools, where the lists need them.
    tools: Vec<String>,
}

impl Approver {
    /// None if the action needs no decision after all.
    pub(super) async fn judge(&self, request: &Decide) -> Result<Option<Verdict>> {
        let InForce { bounds, root, folder, .. } = self.policies.current().await?;
        let enclosure = match self.enclosures.current().await {
            // With full access a session needs no enclosure, and nothing is beyond its sandbox.
            Err(_) if !request.beyond => None,
            found => found?,
        };
        if request.beyond && enclosure.as_ref().is_some_and(|enclosure| enclosure.sealed) {
            return Ok(Some(Decider::Policy.refuses(SEALED.to_owned())));
        }
        let case = self.case(request).await?;
        let objection = match &case.line {
            Some(line) => self.lists.objection_to_line(line, &case.tools),
            None if request.action == "call" => self.lists.objection_to_tool(&request.subject),
            None => None,
        };
        let is_free = !request.beyond && !bounds.contains(&Policy::Always);
        let is_only_overseen =
            self.lists.restricts_commands() && OVERSEEN_ACTIONS.contains(&&*request.action);
        match &objection {
            Some(denial @ Objection::Denied(_)) => {
                return Ok(Some(Decider::Rule.refuses(format!("the user forbids this: {denial}"))));
            }
            None if is_free && is_only_overseen => return Ok(None),
            _ => {}
        }
        if bounds.contains(&Policy::Never) {
            let refusal = refusal("which the user has turned off", objection.as_ref());
            return Ok(Some(Decider::Policy.refuses(refusal)));
        }

        let must_ask = request.sensitive || matches!(objection, Some(Objection::Asked(_)));
        if must_ask {
            return self.ask(request, objection.as_ref(), None, root).await.map(Some);
        }
        let mut exact = self.exact_rule(request, folder).await?;
        if let Some(enclosure) = &enclosure {
            name_originals(&mut exact, enclosure);
        }
        if self.rules.has(&exact) {
            return Ok(Some(Decider::Rule.allows()));
        }
        if objection.is_some() {
            return self.ask(request, objection.as_ref(), Some(exact), root).await.map(Some);
        }
        if self.is_allowed(&case, &exact).await? {
            return Ok(Some(Decider::Rule.allows()));
        }
        if bounds.iter().all(|policy| *policy == Policy::Auto) {
            let refusal = self.review(request, root).await.err();
            return Ok(Some(Verdict { by: Decider::Reviewer, refusal }));
        }
        let offer = match case.line.as_ref().and_then(offered_pattern) {
            Some(pattern) => Rule { subject: pattern, pattern: true, ..exact },
            None => exact,
        };
        self.ask(request, None, Some(offer), root).await.map(Some)
    }

    async fn case<'a>(&self, request: &'a Decide) -> Result<Case<'a>> {
        let mut case = Case { request, line: None, tools: Vec::new() };
        let text = match request.action.as_str() {
            "run" => request.subject.clone(),
            "type" => {
                let typed =
                    request.details.iter().filter(|detail| matches!(detail.kind, DetailKind::Command));
                typed.map(|detail| detail.text.as_str()).collect()
            }
            _ => return Ok(case),
        };
        let mut line = blocking(move || Ok(Line::parse(&text))).await?;
        // Input may continue or edit earlier input, and nobody knows what its reader makes of it.
        line.is_incomplete |= request.action == "type";
        case.line = Some(line);
        if self.lists.has_names() {
            let tools = self.host.list::<Registry>(CallContext::try_current()?.session.as_deref()).await?;
            case.tools = tools.iter().map(|tool| tool.name.clone()).collect();
        }
        Ok(case)
    }

    async fn exact_rule(&self, request: &Decide, workspace: PathBuf) -> Result<Rule> {
        let Decide { action, subject, folder, beyond, .. } = request.clone();
        Ok(Rule { workspace, level: self.level().await?, action, subject, folder, beyond, pattern: false })
    }

    /// Whether `allow` and the saved patterns pass it.
    async fn is_allowed(&self, case: &Case<'_>, exact: &Rule) -> Result<bool> {
        // A read-only session is meant to allow less than the settings do as a rule.
        let lists_count = !(case.request.beyond && exact.level == Level::ReadOnly);
        if lists_count && self.is_of_allowed_tool(case.request).await? {
            return Ok(true);
        }
        let Some(line) = &case.line else { return Ok(false) };
        let saved = self.rules.patterns_like(exact);
        let saved: Vec<_> = saved.iter().filter_map(|text| Pattern::new(text).ok()).collect();
        let mut patterns: Vec<_> = saved.iter().collect();
        if lists_count {
            patterns.extend(self.lists.allowed_commands(&case.tools));
        }
        Ok(allows_line(&patterns, line))
    }

    /// A tool's name takes no command and no file past the sandbox, since `bash` would then allow everything.
    async fn is_of_allowed_tool(&self, request: &Decide) -> Result<bool> {
        if request.action == "call" {
            return Ok(self.lists.allows_tool(&request.subject));
        }
        let is_web_request = matches!(&*request.action, "fetch" | "search");
        if !self.lists.has_names() || request.beyond && !is_web_request {
            return Ok(false);
        }
        Ok(self.running_tool().await?.is_some_and(|tool| self.lists.allows_tool(&tool)))
    }

    /// The tool that the running handler works for.
    async fn running_tool(&self) -> Result<Option<String>> {
        let CallContext { session: Some(session), parent: Some(seq), .. } = CallContext::try_current()?
        else {
            return Ok(None);
        };
        let mut batches =
            self.host.stream(log::Read { session, from: seq, types: vec![ToolStart::TYPE.to_owned()] });
        let Next::Item(events) = batches.next().await? else { return Ok(None) };
        let start =
            events.first().filter(|event| event.seq == seq).and_then(|event| event.read::<ToolStart>());
        Ok(start.map(|start| start.name))
    }

    async fn ask(
        &self,
        request: &Decide,
        objection: Option<&Objection>,
        rule: Option<Rule>,
        root: Option<String>,
    ) -> Result<Verdict> {
        let Some(user) = self.find_user(root).await? else {
            return Ok(Decider::Nobody.refuses(refusal("and nobody is there to ask", objection)));
        };
        let question = question(request, objection, rule.as_ref());
        let Answer { chosen, text } = match user::ask(&self.host, &user, question).await {
            Ok(answer) => answer,
            Err(fault) => return Ok(Decider::Nobody.refuses(format!("the user could not be asked: {fault}"))),
        };
        if let Some(note) = text.filter(|text| !text.trim().is_empty()) {
            return Ok(Decider::User.refuses(format!("the user said no: {note}")));
        }
        if chosen == [ONCE] {
            return Ok(Decider::User.allows());
        }
        if chosen == [ALWAYS]
            && let Some(rule) = rule
        {
            if let Err(error) = self.rules.save(&rule) {
                tracing::warn!("the rule was not saved: {error}");
            }
            return Ok(Decider::User.allows());
        }
        Ok(Decider::User.refuses("the user said no".to_owned()))
    }
}

/// A rule outlasts a copy of the workspace. So it names the user's own paths, and holds there and in each copy.
fn name_originals(rule: &mut Rule, enclosure: &Enclosed) {
    if let Some(original) = rule.folder.as_ref().and_then(|folder| enclosure.original_of(folder)) {
        rule.folder = Some(original);
    }
    // Leave to change a guarded file of the copy must not become leave to change the user's.
    if !rule.beyond
        && matches!(&*rule.action, "write" | "remove")
        && let Some(original) = enclosure.original_of(Path::new(&rule.subject))
    {
        rule.subject = original.to_string_lossy().into_owned();
    }
}

fn refusal(why_not: &str, objection: Option<&Objection>) -> String {
    match objection {
        Some(objection) => format!("this needs approval, {why_not}: {objection}"),
        None => format!("this needs approval, {why_not}"),
    }
}
