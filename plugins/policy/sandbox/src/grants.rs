//! The folders and sockets that the user has added to a session, by `/add-dir` or by an approval.
//!
//! They are kept in memory only, since anyone can write a log.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::cache::Topic;
use dsh_sdk::{Client, Fault};
use dsh_services::approval::Decide;
use dsh_services::files::DENIED;
use dsh_services::sandbox::Level;
use dsh_services::slash::{Effect, Run, Slash, SlashMeta};
use dsh_services::user::{Detail, DetailKind};

use crate::disk::is_socket;
use crate::fence::{Fence, Objection};
use crate::gate::{Gate, Purpose};
use crate::paths::Base;
use crate::resolve::{Resolved, lies_in_any};

/// Real paths.
#[derive(Clone, Default)]
pub struct Granted {
    pub folders: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
}

pub struct Grants {
    /// By the outermost session, so that its subagents have them too. They last until dsh ends.
    /// An enclosure has its own, which end with it.
    by_session: RefCell<HashMap<String, Granted>>,
    topic: Topic,
}

impl Grants {
    pub fn new(client: &Client) -> Self {
        Self { by_session: RefCell::default(), topic: Topic::new(client) }
    }

    pub fn of(&self, session: Option<&str>) -> Granted {
        self.topic.read();
        session.and_then(|session| self.by_session.borrow().get(session).cloned()).unwrap_or_default()
    }

    pub fn release(&self, session: &str) {
        if self.by_session.borrow_mut().remove(session).is_some() {
            self.topic.changed();
        }
    }

    fn add(&self, session: String, real: PathBuf) {
        let mut by_session = self.by_session.borrow_mut();
        let granted = by_session.entry(session).or_default();
        if is_socket(&real) {
            granted.sockets.push(real);
        } else {
            granted.folders.push(real);
        }
        self.topic.changed();
    }
}

/// Asks the user for a socket, or for a folder to write in, unless the session has it already.
/// `occasion` is the command or the write that needs it.
pub async fn ask(gate: &Gate, path: &Path, occasion: Detail, reason: Option<String>) -> Result<()> {
    let Some(fence) = gate.fence(Purpose::Files).await? else { return Ok(()) };
    if let Some(frozen) = &fence.frozen {
        bail!(Fault::new(DENIED, frozen.clone()));
    }
    let mut real = Resolved::of(path)?.real;
    let is_new_file = !real.exists() && real.extension().is_some();
    if real.is_file() || is_new_file {
        real.pop();
    }
    let text = if is_socket(&real) {
        if lies_in_any(&real, &fence.sockets) {
            return Ok(());
        }
        format!("Commands could use the socket {}, and so all that its server does for them", real.display())
    } else {
        let refusal = |why| Fault::new(DENIED, format!("{why}. {}", fence.how_to_ask()));
        if !is_new_folder(&fence, &real).map_err(refusal)? {
            return Ok(());
        }
        let kind = if real.exists() { "folder" } else { "new folder" };
        format!("Commands and tools could change all in the {kind} {}", real.display())
    };
    let session = gate.limits().await?.root.context("only a session can be granted more")?;
    let mut details = vec![Detail { kind: DetailKind::Text, text }, occasion];
    let warning = warning_about_original(&fence, &real);
    let sensitive = gate.contains_home(&real) || warning.is_some();
    details.extend(warning);
    let request = Decide {
        action: "grant".to_owned(),
        subject: real.to_string_lossy().into_owned(),
        details,
        beyond: true,
        reason,
        sensitive,
        ..Decide::default()
    };
    gate.approve_change(request).await?;
    if !real.exists() {
        fs::create_dir_all(&real).with_context(|| format!("cannot make {}", real.display()))?;
    }
    gate.grants.add(session, real);
    Ok(())
}

/// For a change of the user's own work by a session that has a copy of it. Only the user can allow that, each time.
pub fn warning_about_original(fence: &Fence, real: &Path) -> Option<Detail> {
    let text =
        "This session works on a copy. That would change your own workspace, also if the copy is discarded";
    if fence.touches_original(real) {
        Some(Detail { kind: DetailKind::Text, text: text.to_owned() })
    } else {
        None
    }
}

/// Whether adding the folder would change anything, or why it cannot be added.
fn is_new_folder(fence: &Fence, real: &Path) -> Result<bool, String> {
    match fence.objection(real) {
        None => Ok(false),
        Some(Objection::Outside) if fence.enclosure_folders().any(|folder| folder.starts_with(real)) => {
            Err(format!("{} cannot be made writable: this session's own folders lie in it", real.display()))
        }
        Some(Objection::Outside) => Ok(true),
        Some(other) => Err(format!("{} cannot be made writable: {}", real.display(), other.reason())),
    }
}

/// Adds `/add-dir`.
pub fn add_command(gate: &Rc<Gate>) {
    let meta = SlashMeta::listing("[FOLDER]", "Let the agent change another folder in this session");
    gate.host.entry::<Slash>("add-dir", meta).state(Rc::clone(gate)).on(add_dir).add();
}

async fn add_dir(gate: &Gate, Run { args }: Run) -> Result<Effect> {
    let limits = gate.limits().await?;
    let fence = gate.widest_fence(&limits)?;
    if args.is_empty() {
        let folders: Vec<_> = fence.writable.iter().map(|folder| folder.to_string_lossy()).collect();
        return Ok(format!("With workspace-write, the agent may change:\n{}", folders.join("\n")).into());
    }
    let base = Base::current(gate.host.environment())?;
    // A folder that is dropped on a terminal comes in quotes, or with its spaces escaped.
    let spellings = [args.clone(), args.trim_matches(['\'', '"']).to_owned(), args.replace("\\ ", " ")];
    let mut paths = spellings.iter().flat_map(|spelling| base.resolve(Path::new(spelling)));
    let path = paths.find(|path| path.is_dir()).with_context(|| format!("there is no folder {args}"))?;
    let real = Resolved::of(&path)?.real;
    ensure!(
        !gate.fence_for_reading().await?.hidden.covers(&real),
        "{} cannot be made writable: {}",
        real.display(),
        Objection::Hidden.reason()
    );
    if is_new_folder(&fence, &real).map_err(anyhow::Error::msg)? {
        gate.grants.add(limits.root.context("there is no session yet")?, real.clone());
    }
    let when = if limits.level == Level::ReadOnly { ", once it is no longer read-only" } else { "" };
    Ok(format!("The agent may change {} in this session{when}.", real.display()).into())
}
