//! What a session's log says about its turns and its folders, and what a file's history allows.

use std::collections::{BTreeSet, HashMap};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use dsh_sdk::Client;
use dsh_services::CallContext;
use dsh_services::content::words_of;
use dsh_services::events::{Event, EventData, Rewound, SessionStart, TurnEnd, TurnStart, UserMessage};
use dsh_services::live::Liveness;
use dsh_services::log::{self, Read};
use dsh_snapshot::{Content, is_history, real};

use super::checkpoint::Compared;
use super::record::{After, Before};

pub struct Turn {
    pub number: u64,
    /// The `seq` of its `turn.start`.
    pub start: u64,
    /// When that was, in milliseconds since 1970.
    pub time: u64,
    pub ended: bool,
    /// What the user wrote to begin it.
    pub message: Option<String>,
    pub files: BTreeSet<PathBuf>,
    /// Whether a rewind has taken it out of the conversation.
    pub rewound: bool,
}

pub async fn read(client: &Client, from: u64, types: &[&str]) -> Result<Vec<Event>> {
    let types = types.iter().map(|kind| (*kind).to_owned()).collect();
    Ok(client.stream(Read { session: CallContext::session()?, from, types }).concat().await?)
}

pub async fn turns(client: &Client) -> Result<Vec<Turn>> {
    let events = read(
        client,
        0,
        &[
            TurnStart::TYPE,
            TurnEnd::TYPE,
            UserMessage::TYPE,
            Before::TYPE,
            After::TYPE,
            Compared::TYPE,
            Rewound::TYPE,
        ],
    )
    .await?;
    let liveness = Liveness::of(&events);
    let folders = Folders::current(client).await?;
    let mut turns = Vec::<Turn>::new();
    // What each path was before its latest change.
    let mut earlier = HashMap::new();
    for event in &events {
        if let Some(Compared { checkpoint, files, .. }) = event.read()
            && let Some(turn) = turns.iter_mut().rfind(|turn| turn.start < checkpoint)
        {
            let files = files.iter().filter(|file| !Content::are_folders(&file.before, &file.after));
            turn.files.extend(files.filter_map(|file| folders.within(&file.path)));
        }
        let Some(number) = event.turn else { continue };
        if event.kind == TurnStart::TYPE {
            turns.push(Turn {
                number,
                start: event.seq,
                time: event.time,
                ended: false,
                message: None,
                files: BTreeSet::new(),
                rewound: liveness.is_rewound(event.seq),
            });
        }
        let Some(turn) = turns.last_mut() else { continue };
        if let Some(UserMessage { content, source: None }) = event.read() {
            turn.message.get_or_insert_with(|| words_of(&content));
        } else if let Some(Before { path, content, .. }) = event.read() {
            earlier.insert(path, content);
        } else if let Some(After { path, content }) = event.read() {
            if !earlier.remove(&path).is_some_and(|before| Content::are_folders(&before, &content)) {
                turn.files.insert(folders.locate(&path));
            }
        } else if event.kind == TurnEnd::TYPE {
            turn.ended = true;
        }
    }
    Ok(turns)
}

/// The turn with this number.
pub fn find<'a>(turns: &'a [Turn], number: &str) -> Result<&'a Turn> {
    let last = turns.last().context("there is no turn yet")?.number;
    let turn = turns.iter().find(|turn| number.parse() == Ok(turn.number));
    turn.with_context(|| format!("there is no turn `{number}`; the turns are 1 to {last}"))
}

/// Where a session works, and where it has worked.
#[derive(Default)]
pub struct Folders {
    /// The real path of its folder.
    pub root: PathBuf,
    /// The paths that this folder has had.
    earlier: Vec<PathBuf>,
    /// How many events were written in another folder altogether.
    pub imported_events: u64,
    /// Whether it is a subagent's session. Only the outermost one has checkpoints.
    pub is_nested: bool,
}

impl Folders {
    pub async fn current(client: &Client) -> Result<Self> {
        let (start, _) = log::latest::<SessionStart>(client).await?.context("the session has no start")?;
        let root = real(&start.cwd);
        // The folder that the log names may have become a link to the moved one.
        let earlier = [start.moved_from, vec![start.cwd]].concat();
        let imported_events = start.imported_events.unwrap_or(0);
        Ok(Self { root, earlier, imported_events, is_nested: start.parent.is_some() })
    }

    /// Where the file is now that an event names by its absolute path.
    pub fn locate(&self, path: &Path) -> PathBuf {
        let relative =
            self.earlier.iter().chain([&self.root]).filter_map(|folder| path.strip_prefix(folder).ok());
        let nearest = relative.min_by_key(|relative| relative.as_os_str().len());
        nearest.map_or_else(|| path.to_owned(), |relative| self.root.join(relative))
    }

    /// The file that a checkpoint names. The log may be anybody's, so the path must not lead out, or into `.git`.
    pub fn within(&self, relative: &str) -> Option<PathBuf> {
        let is_plain = |part| matches!(part, Component::Normal(name) if !is_history(&name.to_string_lossy()));
        let is_within = !relative.is_empty() && Path::new(relative).components().all(is_plain);
        if is_within { Some(self.root.join(relative)) } else { None }
    }
}

/// The changes to one file.
#[derive(Default)]
pub struct FileHistory {
    /// From what to what, for each run of changes with nobody else's between them. A run that came back
    /// to its start is dropped.
    runs: Vec<(Content, Content)>,
    /// What the file was before a change whose end is not known.
    begun: Option<Content>,
    /// What that change was to leave.
    intended: Option<Content>,
    /// Whether such a change was followed by other content, which may be its work or somebody else's.
    doubtful: bool,
    /// Why the history is broken.
    lost: Option<String>,
    /// What the file was before the first change, whoever made that.
    origin: Option<Content>,
    /// Whether a checkpoint has seen somebody else's change.
    has_foreign: bool,
}

#[derive(Debug, PartialEq)]
pub enum Undo {
    Nothing,
    Restore(Content),
    /// It would overwrite somebody else's change.
    Conflict(&'static str),
    /// Only somebody else has changed it.
    Foreign,
    Impossible(String),
}

impl FileHistory {
    /// Decides from the content `seen` what has become of a change whose end was never logged.
    fn settle(&mut self, seen: &Content) {
        if self.begun.is_some() && self.intended.as_ref() == Some(seen) {
            self.end(seen.clone());
        }
        self.doubtful |= self.begun.take().is_some_and(|before| before != *seen);
    }

    /// What `force` puts back.
    pub fn origin(&self) -> Option<&Content> {
        self.origin.as_ref().filter(|origin| !matches!(origin, Content::Unknown { .. }))
    }

    /// Somebody else has changed the file, which was `before` until then.
    pub fn mark_foreign(&mut self, before: Content) {
        self.origin.get_or_insert(before);
        self.has_foreign = true;
    }

    pub fn mark_imported(&mut self) {
        self.lost = Some("it was changed in another folder, before the session was imported".to_owned());
        self.origin = None;
    }

    pub fn begin(&mut self, before: Content, intended: Option<Content>) {
        self.origin.get_or_insert_with(|| before.clone());
        self.settle(&before);
        self.begun = Some(before);
        self.intended = intended;
    }

    pub fn end(&mut self, after: Content) {
        let before = self.begun.take().unwrap_or(Content::Unknown { why: "no copy was kept".to_owned() });
        if let (Content::Unknown { why }, _) | (_, Content::Unknown { why }) = (&before, &after) {
            self.lost = Some(why.clone());
        }
        let first = self.runs.pop_if(|(_, last)| *last == before).map_or(before, |(first, _)| first);
        if first != after {
            self.runs.push((first, after));
        }
    }

    /// What takes the file from `now` to where the history began.
    pub fn undo(mut self, now: &Content) -> Undo {
        self.settle(now);
        if let Some(why) = self.lost {
            return Undo::Impossible(why);
        }
        match &self.runs[..] {
            [(first, _), ..] if first == now => Undo::Nothing,
            _ if self.doubtful => Undo::Conflict("changed after a write that failed or was cut short"),
            [] if self.has_foreign && self.origin.as_ref() != Some(now) => Undo::Foreign,
            [] => Undo::Nothing,
            [(first, last)] if last == now => Undo::Restore(first.clone()),
            [_] => Undo::Conflict("changed since the agent's last edit"),
            _ => Undo::Conflict("changed between two of the agent's edits"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn content(name: char) -> Content {
        Content::Present { sha256: name.into(), mode: None }
    }

    /// `ab` is a change from a to b. `a?b` is one whose end was not logged, and `a` one of which the
    /// intended content is not known either.
    fn undo(changes: &str, now: char) -> Undo {
        let mut history = FileHistory::default();
        for change in changes.split(' ') {
            let mut contents = change.chars().filter(|name| *name != '?').map(content);
            let before = contents.next().unwrap();
            let intended = contents.next();
            history.begin(before, intended.clone());
            if !change.contains('?')
                && let Some(after) = intended
            {
                history.end(after);
            }
        }
        history.undo(&content(now))
    }

    #[test]
    fn only_the_agents_own_changes_are_undone() {
        for (changes, now, first) in
            [("ab bc", 'c', 'a'), ("a ab b", 'b', 'a'), ("ab ba uv", 'v', 'u'), ("ab uv vu", 'b', 'a')]
        {
            assert_eq!(undo(changes, now), Undo::Restore(content(first)), "{changes}");
        }
        for (changes, now) in [("a", 'a'), ("ab", 'a'), ("ab ba", 'u'), ("ab uv", 'a')] {
            assert_eq!(undo(changes, now), Undo::Nothing, "{changes}");
        }
        for (changes, now) in [("ab", 'u'), ("ab uv", 'v'), ("ab uv vu", 'u'), ("a", 'b'), ("a bc", 'c')] {
            assert!(matches!(undo(changes, now), Undo::Conflict(_)), "{changes}");
        }
    }

    #[test]
    fn a_change_that_was_cut_short_is_known_by_its_content() {
        for (changes, now) in [("a?b", 'b'), ("a?b bc", 'c'), ("ab b?c", 'c'), ("ab b?c", 'b')] {
            assert_eq!(undo(changes, now), Undo::Restore(content('a')), "{changes}");
        }
        assert_eq!(undo("a?b", 'a'), Undo::Nothing);
        assert!(matches!(undo("a?b", 'u'), Undo::Conflict(_)));
    }
}
