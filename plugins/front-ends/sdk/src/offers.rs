//! What the client offers a session: tools, and answers to approvals and questions.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use anyhow::ensure;
use dsh_front_end::attachments::message_content;
use dsh_sdk::{Fault, Registration, Result};
use dsh_services::CallContext;
use dsh_services::agents::OpenSessions;
use dsh_services::lineage::Lineage;
use dsh_services::tools::{Invoke, Output, Registry, ToolMeta};
use dsh_services::turn::Begin;
use dsh_services::user::{Answer, Ask, Users};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::Server;
use crate::peer::Peer;
use crate::rpc::invalid;

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ToolDefinition {
    name: String,
    #[serde(default)]
    description: String,
    parameters: Option<Value>,
    #[serde(default)]
    read_only: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ToolResult {
    text: String,
    images: Vec<String>,
    is_error: bool,
    data: Option<Value>,
}

/// What a client may say that it answers.
#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AnswerKind {
    Approvals,
    Questions,
}

/// Refuses bad definitions. The `tools` service would only leave them out, with a warning that a client does not see.
pub fn check(tools: &[ToolDefinition]) -> Result<(), Fault> {
    let mut names = HashSet::new();
    for ToolDefinition { name, parameters, .. } in tools {
        let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
        let problem = if !plain || !(1..=64).contains(&name.len()) {
            "its name is not 1 to 64 ASCII letters, digits, `_` or `-`"
        } else if parameters.as_ref().is_some_and(|schema| schema["type"] != "object") {
            "its `parameters` are not the schema of an object"
        } else if !names.insert(name) {
            "it is defined twice"
        } else {
            continue;
        };
        return Err(invalid(format!("the tool {name:?}: {problem}")));
    }
    Ok(())
}

/// A session's entries. They go when this is dropped.
#[derive(Default)]
pub struct Offers {
    definitions: Vec<ToolDefinition>,
    /// By the session that has them: this one, or a branch of it.
    tools: HashMap<String, Vec<Registration>>,
    user: Option<Registration>,
}

impl Drop for Offers {
    fn drop(&mut self) {
        self.tools
            .drain()
            .flat_map(|(_, entries)| entries)
            .chain(self.user.take())
            .for_each(Registration::remove);
    }
}

impl Offers {
    pub(crate) fn set_tools(&mut self, server: &Server, session: &str, tools: Vec<ToolDefinition>) {
        self.definitions = tools;
        let branches: Vec<String> = self.tools.keys().filter(|scope| *scope != session).cloned().collect();
        self.tools.drain().flat_map(|(_, entries)| entries).for_each(Registration::remove);
        for scope in branches.iter().map(String::as_str).chain([session]) {
            self.add_tools(server, session, scope);
        }
    }

    /// Offers the tools of `session` in `scope`, which is that session or a branch of it.
    fn add_tools(&mut self, server: &Server, session: &str, scope: &str) {
        let mut entries = Vec::new();
        for ToolDefinition { name, description, parameters, read_only } in self.definitions.iter().cloned() {
            let parameters = parameters.unwrap_or_else(|| json!({ "type": "object", "properties": {} }));
            let meta = ToolMeta { description, parameters, read_only, ..ToolMeta::default() };
            let entry = server.host.entry::<Registry>(&name, meta).scope(scope);
            let tool = ClientTool { peer: Rc::clone(&server.peer), session: session.to_owned(), name };
            entries.push(entry.state(Rc::new(tool)).on(ClientTool::invoke).add());
        }
        self.tools.insert(scope.to_owned(), entries);
    }

    /// Without an entry, whoever would ask knows at once that nobody is there.
    pub(crate) fn set_answers(&mut self, server: &Server, session: &str, kinds: Vec<AnswerKind>) {
        if let Some(previous) = self.user.take() {
            previous.remove();
        }
        if !kinds.is_empty() {
            let peer = Rc::clone(&server.peer);
            let root = session.to_owned();
            let user = Rc::new(ClientUser { peer, root, kinds, question_lock: Mutex::default() });
            let entry = server.host.entry::<Users>("sdk", ()).scope(session);
            self.user = Some(entry.state(user).on(ClientUser::ask).add());
        }
    }
}

impl Server {
    /// Gives a branch the tools of the client's session, whether the client or a loop has opened it.
    pub(crate) async fn offer_tools_in_branch(&self, _: Begin) -> Result<()> {
        let Lineage { sessions, .. } = Lineage::current(&self.host).await?;
        let Some(depth @ 1..) = sessions.iter().position(|member| member.start.branch.is_none()) else {
            return Ok(());
        };
        let branch = &sessions[0].id;
        let owner = &sessions[depth].id;
        let open = self.host.list::<OpenSessions>(None).await?;
        let Some(state) = self.sessions.borrow().get(owner).cloned() else { return Ok(()) };
        let mut offers = state.offers.borrow_mut();
        if !offers.tools.contains_key(branch) {
            offers.add_tools(self, owner, branch);
        }
        let ended = offers.tools.extract_if(|scope, _| open.iter().all(|open| open.name != *scope));
        ended.flat_map(|(_, entries)| entries).for_each(Registration::remove);
        Ok(())
    }
}

struct ClientTool {
    peer: Rc<Peer>,
    session: String,
    name: String,
}

impl ClientTool {
    async fn invoke(&self, Invoke { arguments }: Invoke) -> Result<Output> {
        let CallContext { session, cwd, parent, .. } = CallContext::current();
        let mut call = json!({ "session": self.session, "name": self.name, "arguments": arguments, "event": parent, "cwd": cwd });
        if let Some(branch) = session.filter(|session| *session != self.session) {
            call["branch"] = json!(branch);
        }
        let ToolResult { text, images, is_error, data } = self.peer.request("tool.call", call).await?;
        Ok(Output { content: message_content(&text, &images)?, is_error, data, view: None })
    }
}

struct ClientUser {
    peer: Rc<Peer>,
    root: String,
    kinds: Vec<AnswerKind>,
    /// Held for a question, since subagents may ask at once.
    question_lock: Mutex<()>,
}

impl ClientUser {
    async fn ask(&self, ask: Ask) -> Result<Answer> {
        let kind = if ask.approval { AnswerKind::Approvals } else { AnswerKind::Questions };
        ensure!(self.kinds.contains(&kind), "nobody is there to answer");
        let mut params = json!(ask);
        params["session"] = json!(CallContext::try_current()?.session);
        params["root"] = json!(self.root);
        let _guard = self.question_lock.lock().await;
        let answer: Answer = self.peer.request("user.ask", params).await?;

        ensure!(
            ask.admits(&answer.chosen),
            "the client's `chosen` must be among the choices, and only one unless the question takes several"
        );
        Ok(answer)
    }
}
