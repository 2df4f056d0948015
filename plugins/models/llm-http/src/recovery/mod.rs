//! Reads from a server's refusal what to change, so that the same conversation can be sent again.

mod images;
mod lessons;
mod optional;
mod output;
mod tools;

use dsh_services::llm::{ErrorKind, ModelError};

pub use self::images::Images;
pub use self::lessons::{Lessons, Memory};
use crate::attempt::Sent;
use crate::dialect::Protocol;
use crate::failure::{self, Complaint};
use crate::plan::Plan;

/// Limit: Changes by which one attempt mends a refused request. Past it, the refusal stands.
const MAX_CHANGES: usize = 24;

/// The changes of one attempt.
#[derive(Default)]
pub struct Recovery {
    changes: usize,
    /// The refusal that led to the other protocol.
    before_switch: Option<ModelError>,
    search: Option<images::Search>,
}

impl Recovery {
    /// Changes `plan` so that the server may take it, or gives false if the refusal shows no way.
    pub fn adapt(&mut self, plan: &mut Plan, sent: &Sent, error: &ModelError) -> bool {
        let Some(status) = error.status else { return false };
        if self.changes == MAX_CHANGES || matches!(error.kind, ErrorKind::Overflow | ErrorKind::Spent) {
            return false;
        }
        self.changes += 1;
        let complaint = Complaint::new(&error.message);
        if self.switch_protocol(plan, error, &complaint) {
            return true;
        }
        // Local servers and gateways answer 500 to what they cannot parse.
        let blames_tools = matches!(status, 400 | 422 | 500) && tools::adapt(plan, &sent.setup, &complaint);
        if blames_tools {
            return true;
        }
        if !sent.images.is_empty() && failure::blames_images(error) {
            let message = failure::presentable(error.clone(), &plan.endpoint).message;
            let search = self.search.get_or_insert_with(|| images::Search::new(&plan.images, &sent.images));
            return search.next(&mut plan.images, &sent.images, message);
        }
        matches!(status, 400 | 422)
            && (output::adapt(plan, &complaint) || optional::adapt(plan, &sent.setup, &complaint))
    }

    fn switch_protocol(&mut self, plan: &mut Plan, error: &ModelError, complaint: &Complaint) -> bool {
        if !plan.may_switch || self.before_switch.is_some() {
            return false;
        }
        let other = match plan.protocol() {
            Protocol::Chat if complaint.has(&["/responses", "responses api"]) => Protocol::Responses,
            Protocol::Responses if has_no_such_path(error, complaint) => Protocol::Chat,
            _ => return false,
        };
        plan.lessons.protocol = Some(other);
        self.before_switch = Some(error.clone());
        true
    }

    /// The error to show. If the server lacks the other protocol, the first refusal says more.
    pub fn final_error(&self, error: ModelError) -> ModelError {
        match &self.before_switch {
            Some(first) if matches!(error.status, Some(404 | 405 | 501)) => first.clone(),
            _ => error,
        }
    }

    pub fn has_changed_images(&self) -> bool {
        self.search.is_some()
    }

    /// Tells the user which images the request that succeeded went without.
    pub fn report(&self, plan: &Plan) {
        if let Some(search) = &self.search {
            tracing::warn!("`{}` refused {}", plan.route.name, search.outcome(&plan.images));
        }
    }
}

fn has_no_such_path(error: &ModelError, complaint: &Complaint) -> bool {
    let blames_model = complaint.has(&["does not exist", "model_not_found", "deploymentnotfound"]);
    matches!(error.status, Some(404 | 405 | 501)) && !blames_model && !failure::blames_images(error)
}
