//! `agents`: the handles that front ends use. They follow this service and read the [log](crate::log).

use std::path::PathBuf;

use dsh_sdk::{Host, Registration};
use serde::{Deserialize, Serialize};

use crate::events::{Parent, UserMessage};
use crate::input::{Delivery, Origin};
use crate::turn::TurnResult;

dsh_sdk::contract! {
    /// The open sessions and their turns. A session runs one turn at a time.
    service Agents = "agents" {
        "create": Create => Opened;
        "resume": Resume => Opened;
        "prepare": Prepare => Prepared;
        "run": Run => TurnResult;
        "steer": Steer => ();
        "inject": Inject => ();
        "withdraw": Withdraw => bool;
        "cancel": Cancel => ();
        "halt": Halt => ();
        "when_idle": WhenIdle => ();
        "when_cancelled": WhenCancelled => ();
        "clear": Clear => ();
        "close": Close => ();
        "admit": Admit => Admitted;
        "act": Act => TurnResult;
        "merge": Merge => ();
        "loops": ListLoops => Loops;
        "choose_loop": ChooseLoop => ();
    }
}

dsh_sdk::contract! {
    /// The open sessions, each an entry named by its id. Watch it to learn of one that opens or closes.
    point OpenSessions<OpenSession> = "session.open" {}
}

dsh_sdk::contract! {
    /// The sessions that are in a turn or its sequels, each an entry named by its id.
    point RunningSessions<()> = "session.running" {}
}

dsh_sdk::contract! {
    /// The sessions that a plugin needs open between turns, each an entry named by its id. Servers such as
    /// `dsh web` close a session that is idle, unless it or a session nested in it has an entry here.
    point HeldSessions<()> = "session.held" {}
}

/// An entry of [`HeldSessions`], which is removed when this is dropped.
#[must_use = "the session is held only while this lives"]
pub struct SessionHold(Option<Registration>);

impl SessionHold {
    /// Keeps `session` from being closed as idle. The user can still close it.
    pub fn new(host: &Host, session: &str) -> Self {
        Self(Some(host.entry::<HeldSessions>(session, ()).add()))
    }
}

impl Drop for SessionHold {
    fn drop(&mut self) {
        if let Some(entry) = self.0.take() {
            entry.remove();
        }
    }
}

/// What is known of an open session without reading its log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct OpenSession {
    /// Its folder.
    pub cwd: PathBuf,
    /// The activity that opened it, for a subagent.
    pub parent: Option<Parent>,
}

/// Opens a new session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Create {
    /// Its folder; by default, the workspace.
    pub cwd: Option<PathBuf>,
    /// The activity that opens it, for a subagent.
    pub parent: Option<Parent>,
    /// Whether it begins with a copy of its parent's conversation. Paths in the parent's folder become its own.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub history: bool,
    /// For a [branch](crate::branches), its description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
}

/// Opens a stored session, and ends its last turn if a crash left that open. A session that is open
/// already is left as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Resume {
    /// The session's id.
    pub session: String,
}

/// An open session.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Opened {
    /// Its id.
    pub session: String,
    /// Its folder.
    pub cwd: PathBuf,
    /// How many events it has: subscribe from here to get only new ones.
    pub events: u64,
}

/// For front ends: shows a message to the [input hooks](crate::input), and logs nothing. It fails as
/// [`REFUSED`](crate::input::REFUSED) if one refuses it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Prepare {
    /// The session's id.
    pub session: String,
    /// The message.
    pub message: UserMessage,
    /// Where its text came from.
    pub origin: Origin,
    /// Piped text, which is to follow that text after an empty line.
    pub piped: String,
    /// How it is to be sent.
    pub delivery: Delivery,
}

/// What the hooks have made of a message.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Prepared {
    /// The message to send, as `prepared`. None if a hook has consumed it.
    pub message: Option<UserMessage>,
    /// What that hook has to say to the user.
    pub notice: String,
}

/// Runs a turn after those that are already queued, and then its [sequels](crate::turn::Sequel). The
/// reply is the last one's. Cancelling the call cancels them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The session's id.
    pub session: String,
    /// What starts the turn. A [`prepared`](Self::prepared) one without content is not logged, so the model goes on
    /// from the conversation as it stands.
    pub message: UserMessage,
    /// Whether the message is one that [`Prepare`] gave, so that no hook sees it again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prepared: bool,
}

/// Gives the model a message at its next step, and starts a turn if none takes it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Steer {
    /// The session's id.
    pub session: String,
    /// The message.
    pub message: UserMessage,
    /// Whether the message is one that [`Prepare`] gave, so that no hook sees it again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prepared: bool,
}

/// Gives the model a message at its next step, whenever that is. It starts and prolongs no turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Inject {
    /// The session's id.
    pub session: String,
    /// The message.
    pub message: UserMessage,
    /// Whether the message is one that [`Prepare`] gave, so that no hook sees it again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub prepared: bool,
}

/// Takes back a [`Steer`]ed or [`Inject`]ed message. Gives false if it is no longer waiting for a step.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Withdraw {
    /// The session's id.
    pub session: String,
    /// The message, as it was given.
    pub message: UserMessage,
}

/// Ends a turn at once, with the outcome `limit`. Its calls get their results as after a cancel, and
/// queued turns still run. It does not wait, so a hook of that very turn may call it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Halt {
    /// The session's id.
    pub session: String,
    /// The turn's number. If that turn is over, nothing happens.
    pub turn: u64,
    /// Which limit it has reached.
    pub reason: String,
}

macro_rules! session_requests {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        #[serde(default)]
        pub struct $name {
            /// The session's id.
            pub session: String,
        }
    )*};
}

session_requests! {
    /// Cancels the running turn and the queued ones, and waits until the log shows it.
    Cancel,
    /// Waits until no turn is running or queued.
    WhenIdle,
    /// Waits until the session is next cancelled, cleared or closed, so that work on its behalf can end.
    WhenCancelled,
    /// Cancels, then makes the model forget the conversation. The log keeps it.
    Clear,
    /// Cancels, then closes the session. It stays in the store.
    Close,
}

/// For loops, between steps: moves the running turn's waiting messages into the log.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Admit {}

/// What [`Admit`] moved.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Admitted {
    /// Whether a steering message was among them, which the model should answer in this turn.
    pub steered: bool,
}

/// Runs a turn that an [action](crate::turn::Actions) drives in the place of the loop, after those that are already
/// queued. So a plugin's change of the session and its files is one step for `/rewind`. The turn has no message and
/// no sequel.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Act {
    /// The session's id.
    pub session: String,
    /// The name of the action.
    pub action: String,
}

/// Copies the messages that a nested session has had since it was [created](Create::history) into the running turn
/// of its parent, which is the call's. Paths in its folder become the parent's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Merge {
    /// The nested session. It must be open, and not in a turn.
    pub session: String,
}

/// Asks which loops the call's session can have.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ListLoops {}

/// The loops that can be chosen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Loops {
    /// The name of the one that the session's next turn gets.
    pub current: String,
    /// All of them, that of the profile first.
    pub loops: Vec<LoopInfo>,
}

/// A loop that can be chosen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LoopInfo {
    /// Its [name](crate::turn::LoopChoice).
    pub name: String,
    /// What its plugin says of itself.
    pub description: String,
}

/// Chooses the loop of the call's session, from its next turn on. It fails if that loop cannot start.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ChooseLoop {
    /// The loop's [name](crate::turn::LoopChoice).
    pub name: String,
}
