//! Checks a library by running it in a child process: its manifests, its starts and stops, and what
//! those leave behind.

mod isolated;
mod leftovers;
mod manifests;
mod trial;

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use dsh_abi::VERSION;
use dsh_abi::control::{CheckReport, Finding, Grade};
use dsh_abi::manifest::Manifest;
use serde::{Deserialize, Serialize};

use self::leftovers::Census;
use self::trial::{Stuck, Trial};
use crate::files::{read_json, write_json};
use crate::isolation::Jailer;
use crate::library::{Plugin, end_with_parent, wait_for_child};

/// Makes `dsh` the child: `dsh FLAG LIBRARY JOB`.
pub(crate) const CHECK_FLAG: &str = "--check-library";

const CYCLES: usize = 5;
/// Limit: `dsh plugin check` of one library or program. Past it, the check fails.
const TIMEOUT: Duration = Duration::from_secs(120);

/// The file through which the two processes talk. The child rewrites it as it goes, so that after a
/// crash it says how far things came.
#[derive(Serialize, Deserialize)]
struct Job {
    settings: Vec<String>,
    report: CheckReport,
    /// What the child is doing; none when it is done.
    doing: Option<String>,
}

/// Checks the `plugins` of one library, or a program.
pub(crate) fn check(
    plugins: &[Plugin],
    jailer: &Jailer,
    settings: &[String],
    sandboxed: bool,
) -> Result<CheckReport> {
    let first = plugins.first().context("it has no plugin")?;
    if first.prefers_sandbox {
        return isolated::check(plugins, jailer, settings, sandboxed || first.program.is_none());
    }
    let scratch = tempfile::tempdir()?;
    let file = scratch.path().join("job.json");
    let abi = finding("ABI", Grade::Pass, format!("it loads, with version {VERSION} of the tables"));
    let manifests = plugins.iter().map(|plugin| plugin.manifest().clone()).collect();
    let report = CheckReport { manifests, findings: vec![abi], ..CheckReport::default() };
    write_json(&file, &Job { settings: settings.to_vec(), report, doing: Some("start".to_owned()) })?;
    let ended = wait_for_child(Command::new(&jailer.dsh), CHECK_FLAG, &first.file, &file, TIMEOUT)?;
    let Job { mut report, doing, .. } = read_json(&file)?;
    if let Some(subject) = doing {
        let how = ended.map_or_else(
            || format!("took more than {} s", TIMEOUT.as_secs()),
            |status| format!("crashed ({status})"),
        );
        let unmapping = subject == "mapping";
        let grade =
            if unmapping && !claims_unmappable(&report.manifests) { Grade::Note } else { Grade::Fail };
        report.findings.push(finding(&subject, grade, format!("the process {how}")));
        report.fit_to_unmap = if unmapping { Some(false) } else { None };
    }
    Ok(report)
}

/// The child's work.
pub(crate) fn run(library: &Path, file: &Path) -> Result<()> {
    end_with_parent()?;
    let mut checker = Checker { library, file, job: read_json(file)? };
    checker.check()?;
    checker.job.doing = None;
    write_json(file, &checker.job)
}

struct Checker<'a> {
    library: &'a Path,
    file: &'a Path,
    job: Job,
}

impl Checker<'_> {
    fn begin(&mut self, subject: &str) -> Result<()> {
        self.job.doing = Some(subject.to_owned());
        write_json(self.file, &self.job)
    }

    fn check(&mut self) -> Result<()> {
        let all = self.job.report.manifests.clone();
        let scratch = self.file.with_file_name("");
        self.job.report.findings.extend(manifests::check(&all, &self.job.settings));
        let mut rows = Vec::new();
        for manifest in &all {
            let (found, config) = manifests::trial_config(manifest, &self.job.settings, &scratch, false);
            let plugin = Plugin {
                file: self.library.to_owned(),
                shown: "the library".to_owned(),
                ..Plugin::default()
            };
            rows.extend(
                config.map(|config| (trial::spec(plugin, manifest, config), found.grade == Grade::Note)),
            );
            self.job.report.findings.push(found);
        }

        let trial = Trial::new(&scratch, Jailer { dsh: std::env::current_exe()?, ..Jailer::default() })?;
        let before = Census::take();
        let mut warm = None;
        let mut ran_all = rows.len() == all.len();
        let mut failures: Vec<_> = rows.iter().map(|_| None).collect();
        for _ in 0..CYCLES {
            for ((spec, _), failure) in
                rows.iter().zip(&mut failures).filter(|(_, failure)| failure.is_none())
            {
                self.begin(&format!("start and stop of {}", spec.id))?;
                match trial.cycle(spec) {
                    Ok(entries) if warm.is_none() => self.job.report.entries.extend(entries),
                    Ok(_) => {}
                    Err(error) => *failure = Some(error),
                }
            }
            warm.get_or_insert_with(|| Census::settled(before.as_ref()));
        }
        for ((spec, guessed), failure) in rows.iter().zip(failures) {
            let needs =
                all.iter().any(|own| own.name == spec.id && own.injects.len() + own.follows.len() > 0);
            ran_all &= failure.is_none();
            let (grade, detail) = match failure {
                None => (Grade::Pass, format!("{CYCLES} cycles")),
                Some(error) if error.is::<Stuck>() || !(*guessed || needs) => {
                    (Grade::Fail, format!("{error:#}"))
                }
                Some(error) if *guessed => (Grade::Note, format!("with made-up config: {error:#}")),
                Some(error) => (Grade::Note, format!("without the services that it needs: {error:#}")),
            };
            self.job.report.findings.push(finding(&format!("start and stop of {}", spec.id), grade, detail));
        }

        let claimed = claims_unmappable(&all);
        let Some(((before, warm), after)) =
            before.as_ref().zip(warm.flatten()).zip(Census::settled(before.as_ref()))
        else {
            self.job.report.findings.push(finding(
                "leftovers",
                Grade::Note,
                "they can be measured only on Linux",
            ));
            return Ok(());
        };
        let mut fit = leftovers::compare(before, &warm, &after, claimed, &mut self.job.report.findings);
        if fit {
            self.begin("mapping")?;
            trial.apply(Vec::new(), None)?;
            fit = !leftovers::is_mapped(self.library);
            let (grade, detail) = match (fit, claimed) {
                (true, _) => (Grade::Pass, "the library left the memory map when it was closed"),
                (false, claimed) => (
                    if claimed { Grade::Fail } else { Grade::Note },
                    "the library stays mapped after it is closed",
                ),
            };
            self.job.report.findings.push(finding("mapping", grade, detail));
        }
        // A plugin that has not run may leave something behind, so only a no is certain then.
        self.job.report.fit_to_unmap = if fit && !ran_all { None } else { Some(fit) };
        Ok(())
    }
}

fn claims_unmappable(manifests: &[Manifest]) -> bool {
    manifests.iter().all(|manifest| manifest.unmappable)
}

fn finding(subject: &str, grade: Grade, detail: impl Into<String>) -> Finding {
    Finding { subject: subject.to_owned(), grade, detail: detail.into() }
}
