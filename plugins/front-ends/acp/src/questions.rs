//! Approvals and questions, as permission requests or forms. Dropping a request withdraws it.

use std::path::Path;
use std::rc::Rc;

use agent_client_protocol::v1::schema::{
    CreateElicitationRequest, ElicitationAction, ElicitationContentValue, ElicitationFormMode,
    ElicitationSchema, ElicitationSessionScope, EnumOption, MultiSelectPropertySchema, PermissionOption,
    PermissionOptionKind as Kind, RequestPermissionOutcome, RequestPermissionRequest, SessionUpdate,
    StringPropertySchema, ToolCall, ToolCallContent, ToolCallId, ToolCallStatus, ToolCallUpdate,
    ToolCallUpdateFields, ToolKind,
};
use anyhow::{Context, ensure};
use dsh_front_end::branches;
use dsh_front_end::terminal::revealed;
use dsh_sdk::Result;
use dsh_services::CallContext;
use dsh_services::lineage::Lineage;
use dsh_services::sessions::new_id;
use dsh_services::user::{ALWAYS, Answer, Ask, Choice, DetailKind, ONCE};

use crate::server::Server;
use crate::session::Session;
use crate::view::content::{diffs, verbatim};

/// The option that dismisses a question. The others are numbered, since a model words their values.
const SKIP: &str = "skip";
/// A form's fields.
const CHOICE: &str = "choice";
const TEXT: &str = "text";

/// Where a call comes from, in terms of the sessions that the editor has open.
pub struct Asker {
    pub session: Rc<Session>,
    /// The event of that session which the call is nested under.
    event: Option<u64>,
    is_subagent: bool,
}

impl Server {
    pub async fn ask(&self, mut ask: Ask) -> Result<Answer> {
        let Asker { session, event, is_subagent } = self.asker().await?;
        let _in_use = self.pool.pin(&session.id);
        let _guard = session.question_lock.lock().await;
        // The editor must have heard of the call first.
        session.catch_up().await?;
        let call = event.and_then(|event| session.view.borrow().asking_call(event, &ask));
        let mut who = if is_subagent { "Subagent: " } else { "" };
        if let Some(branch) = branches::current(&self.host).await {
            ask.title = format!("{}: {}", branches::label(&branch), ask.title);
            who = "";
        }
        if !ask.approval && self.editor.has_forms.get() {
            return form(&session, call.map(|call| call.tool_call_id), &ask).await;
        }
        ensure!(
            !ask.choices.is_empty(),
            "this editor shows only questions with options; ask this in your reply"
        );
        permission(&session, call, is_subagent, who, &ask).await
    }

    /// Finds the running call's session among the editor's, or else the nearest one that it is nested in.
    pub async fn asker(&self) -> Result<Asker> {
        let id = CallContext::session()?;
        let find = |id: &str| self.open.borrow().get(id).cloned();
        if let Some(session) = find(&id) {
            return Ok(Asker { session, event: CallContext::try_current()?.parent, is_subagent: false });
        }
        let lineage = Lineage::of(&self.host, &id).await?;
        for parent in lineage.sessions.into_iter().filter_map(|member| member.start.parent) {
            if let Some(session) = find(&parent.session) {
                return Ok(Asker { session, event: parent.event, is_subagent: true });
            }
        }
        anyhow::bail!("the editor does not have this session open")
    }
}

/// Takes the question off its call, however the question ends.
struct PendingQuestion<'a> {
    session: &'a Session,
    id: ToolCallId,
    /// How the call ends, if it is a stand-in.
    end: Option<ToolCallStatus>,
}

impl Drop for PendingQuestion<'_> {
    fn drop(&mut self) {
        match self.end {
            Some(status) => {
                let fields = ToolCallUpdateFields::new().status(status);
                self.session
                    .send(SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(self.id.clone(), fields)));
            }
            None => self.session.show(|view| view.restore_call(&self.id)),
        }
    }
}

async fn permission(
    session: &Session,
    call: Option<ToolCallUpdate>,
    is_subagent: bool,
    who: &str,
    ask: &Ask,
) -> Result<Answer> {
    // The call that asks may be over, as that of a subagent in the background is. Then a stand-in bears the question.
    let end = if call.is_none() { Some(ToolCallStatus::Failed) } else { None };
    let mut call = call.unwrap_or_else(|| {
        let id = format!("question-{}", new_id());
        session.send(SessionUpdate::ToolCall(ToolCall::new(id.clone(), &ask.title)));
        ToolCallUpdate::new(id, ToolCallUpdateFields::new())
    });
    let mut pending = PendingQuestion { session, id: call.tool_call_id.clone(), end };
    // Some editors show no more than the title, so it must say what is asked.
    let is_plan = call.fields.kind == Some(ToolKind::SwitchMode);
    if !is_plan {
        let subject = ask.details.first().map(|detail| format!(" {}", detail.text)).unwrap_or_default();
        let title = revealed(&format!("{who}{}{subject}", ask.title));
        let kind = if is_subagent { None } else { call.fields.kind };
        call.fields = ToolCallUpdateFields::new().title(title).kind(kind);
    }
    call.fields.content = Some(content(ask, is_plan));
    // A tool asks once it has begun, but to the protocol a call that waits for approval has not.
    call.fields.status = if ask.approval && !is_subagent { Some(ToolCallStatus::Pending) } else { None };

    let id = |at: usize| if ask.approval { ask.choices[at].value.clone() } else { (at + 1).to_string() };
    let option = |(at, choice): (usize, &Choice)| match &*choice.value {
        _ if !ask.approval => PermissionOption::new(id(at), label(choice), Kind::AllowOnce),
        ONCE => PermissionOption::new(id(at), &choice.description, Kind::AllowOnce),
        ALWAYS => PermissionOption::new(id(at), &choice.description, Kind::AllowAlways),
        _ => PermissionOption::new(id(at), &choice.description, Kind::RejectOnce),
    };
    let mut options: Vec<_> = ask.choices.iter().enumerate().map(option).collect();
    if !ask.approval {
        options.push(PermissionOption::new(SKIP, "Skip", Kind::RejectOnce));
    }
    let request = RequestPermissionRequest::new(session.id.clone(), call, options);
    let response = session.editor.connection.send_request(request).block_task().await;
    let RequestPermissionOutcome::Selected(selected) = response.context("the editor gave no answer")?.outcome
    else {
        return Ok(Answer::default());
    };
    if let Some(end) = &mut pending.end {
        *end = ToolCallStatus::Completed;
    }
    let chosen = (0..ask.choices.len()).find(|at| id(*at) == *selected.option_id.0);
    Ok(Answer { chosen: chosen.map(|at| ask.choices[at].value.clone()).into_iter().collect(), text: None })
}

/// A plan is Markdown. Anything else is shown as it is, so that no markup can hide a part of it.
fn content(ask: &Ask, is_plan: bool) -> Vec<ToolCallContent> {
    // An approval of a write names the file first.
    let file = ask.details.first().map(|detail| Path::new(&detail.text)).filter(|path| path.is_absolute());
    let details = ask.details.iter().flat_map(|detail| match (detail.kind, file) {
        (DetailKind::Diff, Some(file)) if !detail.text.is_empty() && is_plain(&detail.text) => {
            diffs(file, &detail.text, !file.exists())
        }
        _ if is_plan => vec![detail.text.clone().into()],
        _ => vec![verbatim(&revealed(&detail.text)).into()],
    });
    [ask.title.clone().into()].into_iter().chain(details).collect()
}

fn is_plain(diff: &str) -> bool {
    diff.lines().all(|line| revealed(line) == line)
}

fn label(Choice { value, description }: &Choice) -> String {
    if description.is_empty() { value.clone() } else { format!("{value}: {description}") }
}

async fn form(session: &Session, call: Option<ToolCallId>, ask: &Ask) -> Result<Answer> {
    let options: Vec<_> =
        ask.choices.iter().map(|choice| EnumOption::new(&choice.value, label(choice))).collect();
    let mut fields = match ask.multiple {
        _ if options.is_empty() => ElicitationSchema::new(),
        true => ElicitationSchema::new().property(CHOICE, MultiSelectPropertySchema::titled(options), false),
        false => {
            ElicitationSchema::new().property(CHOICE, StringPropertySchema::new().one_of(options), false)
        }
    };
    if ask.free_text || ask.choices.is_empty() {
        fields =
            fields.property(TEXT, StringPropertySchema::new().title("Your own answer".to_owned()), false);
    }
    let scope = ElicitationSessionScope::new(session.id.clone()).tool_call_id(call);
    let texts: Vec<_> =
        [&*ask.title].into_iter().chain(ask.details.iter().map(|detail| &*detail.text)).collect();
    let request = CreateElicitationRequest::new(ElicitationFormMode::new(scope, fields), texts.join("\n\n"));
    let response = session.editor.connection.send_request(request).block_task().await;
    let ElicitationAction::Accept(accepted) = response.context("the editor gave no answer")?.action else {
        return Ok(Answer::default());
    };
    let mut filled = accepted.content.unwrap_or_default();
    let mut take = |field| match filled.remove(field) {
        Some(ElicitationContentValue::String(value)) => vec![value],
        Some(ElicitationContentValue::StringArray(values)) => values,
        _ => Vec::new(),
    };
    let mut chosen = take(CHOICE);
    let text = take(TEXT).pop().filter(|text| !text.trim().is_empty());
    chosen.retain(|value| ask.choices.iter().any(|choice| choice.value == *value));
    chosen.truncate(if ask.multiple { ask.choices.len() } else { 1 });
    Ok(Answer { chosen, text })
}
