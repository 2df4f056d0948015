//! The command line of `dsh eval`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use glob::Pattern;

use crate::ledger::Budget;
use crate::protocol::Role;
use crate::schedule::Shard;

const REPORT: &str = "report";

pub enum Request {
    Evaluate(Options),
    Report(ReportOptions),
    Work(Role),
}

/// What to evaluate. Its paths are absolute.
pub struct Options {
    pub tasks: PathBuf,
    /// The names of the tasks to take; without any, all are taken.
    pub patterns: Vec<Pattern>,
    pub arms: Vec<PathBuf>,
    pub repeat: u32,
    pub jobs: u32,
    pub shard: Option<Shard>,
    pub budget: Budget,
    pub out: Option<PathBuf>,
    pub fresh: bool,
    pub keep: bool,
    pub unconfined: bool,
    pub json: bool,
}

/// What to report on. Its paths are absolute.
pub struct ReportOptions {
    pub folders: Vec<PathBuf>,
    pub out: Option<PathBuf>,
    pub json: bool,
}

/// `base` is where relative paths start.
pub fn parse(mut args: Vec<String>, base: &Path) -> Result<Request> {
    if let Some(role) = Role::ALL.into_iter().find(|role| args == [role.flag()]) {
        return Ok(Request::Work(role));
    }
    let flags = match command().try_get_matches_from(&args) {
        // These arguments do not fit the subcommand, so the word means a folder of tasks.
        Err(error) if error.use_stderr() && names_folder_called_report(&args, base) => {
            args[0] = format!("./{REPORT}");
            command().try_get_matches_from(&args)?
        }
        parsed => parsed?,
    };
    let paths = |flags: &ArgMatches, name: &str| -> Vec<PathBuf> {
        flags.get_many::<PathBuf>(name).into_iter().flatten().map(|path| base.join(path)).collect()
    };
    if let Some((_, flags)) = flags.subcommand() {
        return Ok(Request::Report(ReportOptions {
            folders: paths(flags, "folders"),
            out: paths(flags, "out").pop(),
            json: flags.get_flag("json"),
        }));
    }
    Ok(Request::Evaluate(Options {
        tasks: paths(&flags, "tasks").pop().expect("clap requires it"),
        patterns: flags.get_many("task").into_iter().flatten().cloned().collect(),
        arms: paths(&flags, "arm"),
        repeat: *flags.get_one("repeat").expect("it has a default"),
        jobs: *flags.get_one("jobs").expect("it has a default"),
        shard: flags.get_one("shard").copied(),
        budget: Budget {
            tokens: flags.get_one("max-tokens").copied(),
            usd: flags.get_one("max-cost").copied(),
        },
        out: paths(&flags, "out").pop(),
        fresh: flags.get_flag("fresh"),
        keep: flags.get_flag("keep"),
        unconfined: flags.get_flag("unconfined"),
        json: flags.get_flag("json"),
    }))
}

fn names_folder_called_report(args: &[String], base: &Path) -> bool {
    args.first().is_some_and(|first| first == REPORT) && base.join(REPORT).is_dir()
}

fn command() -> Command {
    let switch = |name: &'static str, help| Arg::new(name).long(name).action(ArgAction::SetTrue).help(help);
    let option = |name: &'static str, value: &'static str, help| {
        Arg::new(name).long(name).value_name(value).help(help)
    };
    let path = |arg: Arg| arg.value_parser(value_parser!(PathBuf));
    let json = || switch("json", "Print the report as JSON");
    let report = Command::new(REPORT).about("Report on one result, or merge several").args([
        path(Arg::new("folders").value_name("FOLDER").required(true).num_args(1..).help("A result's folder")),
        path(option("out", "FOLDER", "Also store the merged result, with its logs")),
        json(),
    ]);
    Command::new("dsh eval")
        .bin_name("dsh eval")
        .no_binary_name(true)
        .about("Have each arm do each task, and compare them. The same command resumes.")
        .arg_required_else_help(true)
        .args_conflicts_with_subcommands(true)
        .subcommand_negates_reqs(true)
        .disable_help_subcommand(true)
        .subcommand(report)
        .args([
            path(Arg::new("tasks").value_name("TASKS").required(true).help("A folder of tasks, or one task")),
            path(option("arm", "FILE", "A layer to try, named after its file; may be repeated"))
                .action(ArgAction::Append),
            option("task", "PATTERN", "Only the tasks with such a name; may be repeated")
                .value_parser(Pattern::new)
                .action(ArgAction::Append),
            option("repeat", "N", "How often each arm does each task")
                .value_parser(value_parser!(u32).range(1..))
                .default_value("1"),
            option("jobs", "N", "How many runs go on at once")
                .value_parser(value_parser!(u32).range(1..=256))
                .default_value("1"),
            option("shard", "I/N", "Do only part I of N").value_parser(Shard::parse),
            option("max-tokens", "N", "The budget of the whole result, in tokens")
                .value_parser(value_parser!(u64).range(1..)),
            option("max-cost", "USD", "The same in dollars").value_parser(parse_dollars),
            path(option("out", "FOLDER", "Where the result is kept, if not in dsh's data folder")),
            switch("fresh", "Delete that result first"),
            switch("keep", "Keep each run's files until the next evaluation"),
            switch("unconfined", "Run even where no sandbox hides the tests or protects your files"),
            json(),
        ])
}

fn parse_dollars(text: &str) -> Result<f64, &'static str> {
    let usd = text.parse::<f64>().ok().filter(|usd| usd.is_finite() && *usd > 0.0);
    usd.ok_or("give a number above 0, such as 2.50")
}
