//! One result on disk.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use crate::format::{FORMAT, Plan, Run};
use crate::{RunId, check_name, files, index};

const PLAN: &str = "eval.json";
const RUN: &str = "run.json";

/// A result's folder, laid out as [`format`](crate::format) says. Each error names the file at fault.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    plan: Plan,
}

impl Folder {
    /// The folder of all runs.
    pub const RUNS: &str = "runs";
    /// The folder of a run's logs, in that of the run. Each is named `ID.jsonl`.
    pub const SESSIONS: &str = "sessions";
    /// The file of the tests' output, in the folder of the run.
    pub const TESTS: &str = "tests.txt";

    /// Whether `path` holds a result, sound or not.
    pub fn exists(path: &Path) -> bool {
        fs::symlink_metadata(path.join(PLAN)).is_ok()
    }

    /// Begins a result in `path`, which is made if need be. It fails if a result, or `runs`, is there already.
    pub fn create(path: &Path, plan: Plan) -> Result<Self> {
        let plan = Plan { format: FORMAT, ..plan };
        plan.check()?;
        ensure!(!Self::exists(path), "{} already holds a result", path.display());
        // Beginning a run empties its folder, which must not hit files that are somebody else's.
        let runs = path.join(Self::RUNS);
        ensure!(fs::symlink_metadata(&runs).is_err(), "{} is in the way of a new result", runs.display());
        fs::create_dir_all(path).with_context(|| format!("cannot create {}", path.display()))?;
        let path = dunce::canonicalize(path).with_context(|| files::cannot_read(path))?;
        files::write_json(&path, PLAN, &plan)?;
        Ok(Self { path, plan })
    }

    /// Opens the result in `path`.
    pub fn open(path: &Path) -> Result<Self> {
        let path = dunce::canonicalize(path).with_context(|| files::cannot_read(path))?;
        let text = files::read(&path, Path::new(PLAN))?;
        let text = text
            .with_context(|| format!("{} is not a result of `dsh eval`: it has no {PLAN}", path.display()))?;
        let plan = parse_plan(&text).with_context(|| files::cannot_read(&path.join(PLAN)))?;
        Ok(Self { path, plan })
    }

    /// Adds the tasks, arms and repeats of `plan` that the result lacks. It fails as [`Plan::union`] does.
    pub fn extend(&mut self, plan: &Plan) -> Result<()> {
        let both = self
            .plan
            .union(plan)
            .with_context(|| format!("cannot add to {}", self.path.join(PLAN).display()))?;
        if both != self.plan {
            files::write_json(&self.path, PLAN, &both)?;
            self.plan = both;
        }
        Ok(())
    }

    /// Has the web app list this result, wherever it is. `data` is dsh's data folder.
    ///
    /// Call it for each result that is begun, resumed or merged into. It writes nothing for one that is in the usual place.
    pub fn note(&self, data: &Path) -> Result<()> {
        index::note(data, &self.path)
    }

    /// The folder, as an absolute path without links.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What is to be run.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// The finished runs, in the order of [`Plan::run_ids`].
    pub fn runs(&self) -> Result<Vec<Run>> {
        self.plan.run_ids().filter_map(|id| self.run(&id).transpose()).collect()
    }

    /// One run, if it has finished.
    pub fn run(&self, id: &RunId) -> Result<Option<Run>> {
        let file = relative(id)?.join(RUN);
        let Some(text) = files::read(&self.path, &file)? else { return Ok(None) };
        let damaged =
            || format!("{} is damaged; delete it to do that run again", self.path.join(&file).display());
        parse_run(&text, id).map(Some).with_context(damaged)
    }

    /// The folder of a run, which need not exist.
    pub fn run_path(&self, id: &RunId) -> Result<PathBuf> {
        Ok(self.path.join(relative(id)?))
    }

    /// Makes the folder of a run, with an empty [`Self::SESSIONS`], and returns it. What an earlier try left is removed.
    pub fn begin_run(&self, id: &RunId) -> Result<PathBuf> {
        let folder = relative(id)?;
        if let Some(old) = files::existing(&self.path, &folder)? {
            let cannot_remove = || format!("cannot remove {}", old.display());
            // This goes first, so that a kill leaves no finished run without its logs.
            if old.join(RUN).exists() {
                fs::remove_file(old.join(RUN)).with_context(cannot_remove)?;
            }
            fs::remove_dir_all(&old).with_context(cannot_remove)?;
        }
        files::make_folder(&self.path, &folder.join(Self::SESSIONS))?;
        Ok(self.path.join(folder))
    }

    /// Marks a run as finished, in one step. Write its other files first.
    pub fn save(&self, run: &Run) -> Result<()> {
        let folder = files::make_folder(&self.path, &relative(&run.id())?)?;
        files::write_json(&folder, RUN, run)
    }

    /// The ids of the sessions whose logs a run has, sorted.
    pub fn sessions(&self, id: &RunId) -> Result<Vec<String>> {
        let Some(folder) = files::existing(&self.path, &relative(id)?.join(Self::SESSIONS))? else {
            return Ok(Vec::new());
        };
        let mut sessions = Vec::new();
        for entry in fs::read_dir(&folder).with_context(|| files::cannot_read(&folder))? {
            let name = entry.with_context(|| files::cannot_read(&folder))?.file_name();
            let session = name.to_str().and_then(|name| name.strip_suffix(".jsonl"));
            // macOS adds hidden files beside those that it copies.
            sessions.extend(session.filter(|session| !session.starts_with('.')).map(str::to_owned));
        }
        sessions.sort();
        Ok(sessions)
    }

    /// Opens the log of one of a run's sessions, if it has that.
    pub fn open_log(&self, id: &RunId, session: &str) -> Result<Option<File>> {
        check_name(session)?;
        files::open(&self.path, &relative(id)?.join(log_file(session)))
    }

    /// Opens the output of a run's tests, if it has any.
    pub fn open_tests(&self, id: &RunId) -> Result<Option<File>> {
        files::open(&self.path, &relative(id)?.join(Self::TESTS))
    }

    /// Copies a run of another result to this one, with its logs and its tests' output.
    pub(crate) fn copy_run(&self, source: &Self, run: &Run) -> Result<()> {
        let id = run.id();
        let folder = self.begin_run(&id)?;
        let copy = |from: Option<File>, name: &Path| -> Result<()> {
            let Some(mut from) = from else { return Ok(()) };
            let to = folder.join(name);
            let copied = File::create_new(&to).and_then(|mut file| io::copy(&mut from, &mut file));
            copied.map(drop).with_context(|| format!("cannot write {}", to.display()))
        };
        for session in source.sessions(&id)? {
            copy(source.open_log(&id, &session)?, &log_file(&session))?;
        }
        copy(source.open_tests(&id)?, Path::new(Self::TESTS))?;
        self.save(run)
    }
}

/// The folder of a run, from that of the result.
fn relative(id: &RunId) -> Result<PathBuf> {
    check_name(&id.task)?;
    check_name(&id.arm)?;
    Ok([Folder::RUNS, &id.task, &id.arm, &id.repeat.to_string()].iter().collect())
}

/// A session's log, from the folder of its run.
fn log_file(session: &str) -> PathBuf {
    Path::new(Folder::SESSIONS).join(format!("{session}.jsonl"))
}

fn parse_plan(text: &str) -> Result<Plan> {
    #[derive(Deserialize)]
    struct Versioned {
        format: u32,
    }
    // The format is read alone, since a later one may have other fields.
    let Versioned { format } = serde_json::from_str(text).context("it is damaged")?;
    ensure!(format <= FORMAT, "it has format {format}, and this dsh reads up to {FORMAT}; use a newer dsh");
    let plan: Plan = serde_json::from_str(text).context("it is damaged")?;
    plan.check()?;
    Ok(plan)
}

fn parse_run(text: &str, id: &RunId) -> Result<Run> {
    let run: Run = serde_json::from_str(text)?;
    ensure!(run.id() == *id, "it describes another run, {:?}", run.id().to_string());
    ensure!(run.cost_usd.is_none_or(|cost| cost >= 0.0), "its cost is negative");
    Ok(run)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Report;

    #[test]
    fn fuzz_a_result_that_is_read_stays_in_its_folder_and_can_be_reported() {
        let plan = r#"{"format":1,"created":1,"tasks_folder":"/tasks","repeat":2,
            "tasks":[{"name":"a","digest":"1"},{"name":"b..","digest":"2"}],"arms":[{"name":"x","digest":"3"}]}"#;
        let run = r#"{"task":"a","arm":"x","repeat":1,"status":"passed","outcome":"done","reason":null,"session":"s",
            "steps":18446744073709551615,"usage":{"input":9,"output":1},"cost_usd":1e308,"duration_ms":5,"tests_ms":1}"#;
        let sound_plan = parse_plan(plan).unwrap();
        let id = sound_plan.run_ids().next().unwrap();
        let second_run = Run { repeat: 2, ..parse_run(run, &id).unwrap() };
        dsh_fuzz::check(dsh_fuzz::text_like(&[plan, run]), |text| {
            for id in parse_plan(&text).iter().flat_map(Plan::run_ids).take(10) {
                let path = relative(&id).unwrap();
                assert!(path.iter().count() == 4 && path.iter().all(|name| name != ".."));
            }
            if let Ok(run) = parse_run(&text, &id) {
                let report = Report::new(&sound_plan, vec![run, second_run.clone()]);
                assert_eq!(report.missing.len(), 2);
                assert!(!report.to_string().contains("NaN"));
            }
        });
    }
}
