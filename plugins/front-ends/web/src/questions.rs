//! Approvals and questions. They wait in the server, so any page can answer, also after a reload.

use std::rc::Rc;
use std::sync::Arc;

use dsh_front_end::branches;
use dsh_sdk::Host;
use dsh_services::CallContext;
use dsh_services::lineage::Lineage;
use dsh_services::user::{Answer, Ask, Users};
use serde::Serialize;
use tokio::sync::oneshot;

use crate::app::App;

#[derive(Serialize)]
pub struct Question {
    pub id: u64,
    /// The session that asks.
    session: Option<String>,
    /// The outermost one that it is nested in, or itself.
    root: Option<String>,
    /// The description of the branch that it is, or is nested in.
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<String>,
    #[serde(flatten)]
    pub ask: Ask,
    #[serde(skip)]
    pub reply: oneshot::Sender<Answer>,
}

/// Withdraws a question when its call ends, in whatever way.
struct PendingQuestion<'a> {
    app: &'a App,
    id: u64,
}

impl Drop for PendingQuestion<'_> {
    fn drop(&mut self) {
        self.app.state.send_modify(|state| state.questions.retain(|question| question.id != self.id));
    }
}

/// Joins the `user` point.
pub fn register(host: &Host, app: &Arc<App>) {
    let ask = async |app: &Arc<App>, ask: Ask| {
        let session = CallContext::try_current()?.session;
        let (reply, answer) = oneshot::channel();
        let _in_use = session.as_deref().map(|session| app.sessions.pin(session));
        let pending = PendingQuestion { app, id: app.new_id() };
        let lineage = Lineage::current(&app.client).await.unwrap_or_default();
        let root = lineage.root().map(|root| root.id.clone()).or(session.clone());
        let branch = branches::current(&app.client).await;
        app.state.send_modify(|state| {
            state.questions.push(Question { id: pending.id, session, root, branch, ask, reply })
        });
        Ok(answer.await.unwrap_or_default())
    };
    host.entry::<Users>("web", ()).state(Rc::new(Arc::clone(app))).on(ask).add();
}
