//! What the agent needs: a model and a shell.

use dsh_sdk::Host;
use dsh_sdk::control::{Inspection, RowStatus};
use dsh_services::doctor::Grade;
use dsh_services::llm::Resolve;
use dsh_services::processes::{DENIED, Run};

use super::{CHECK_TIMEOUT, Report};
use crate::survey::is_up;

pub(super) async fn model(host: &Host, report: &mut Report) {
    match host.call(Resolve::default()).await {
        Ok(route) => {
            let through = if route.name == route.adapter {
                String::new()
            } else {
                format!(" of route `{}`", route.name)
            };
            let model = route.model.map_or_else(|| "the model".to_owned(), |model| format!("`{model}`"));
            let detail = format!(
                "requests go to {model}, through the adapter `{}`{through} (not tried)",
                route.adapter
            );
            report.add("model", Grade::Pass, detail);
        }
        Err(fault) if fault.is_absence() => {
            report.add("model", Grade::Note, "not checked, since `llm` is not up")
        }
        Err(fault) => match fault.message.split_once('\n') {
            Some((detail, ways)) => {
                let ways: Vec<_> = ways
                    .split("\n  - ")
                    .map(|way| {
                        way.trim_start_matches([' ', '-']).split_whitespace().collect::<Vec<_>>().join(" ")
                    })
                    .collect();
                report.fail("model", detail, ways.join("\n"));
            }
            None => {
                let file = host.environment().folders.config.join(".env");
                let remedy = format!("A variable can be set in your shell, or in {}.", file.display());
                report.fail("model", fault.message, remedy);
            }
        },
    }
}

/// Runs it as a tool would, so that the answer holds for the sandbox and for Git Bash too.
pub(super) async fn shell(host: &Host, all: &Inspection, report: &mut Report) {
    let starts_bash =
        |row: &RowStatus| row.manifest.discloses.starts.iter().any(|program| program.starts_with("bash"));
    if !all.rows.iter().any(|row| is_up(row) && starts_bash(row)) {
        return;
    }
    let shell = dsh_child::shell::Shell::find(&host.environment().variables);
    let name = shell.title();
    let run = Run {
        program: shell.program().to_owned(),
        args: shell.args("exit 0").unwrap_or_default(),
        timeout_ms: Some(CHECK_TIMEOUT.as_secs() * 1000),
        ..Run::default()
    };
    match host.call(run).await {
        Ok(exit) if exit.code == Some(0) => report.add("shell", Grade::Pass, format!("{name} runs")),
        Ok(_) => report.fail(
            "shell",
            format!("{name} fails to run `exit 0`"),
            "Run it by hand to see why; $BASH_ENV is a usual cause.",
        ),
        Err(fault) if fault.code == DENIED => {
            report.add("shell", Grade::Note, format!("{name} is not tried, since it needs approval"))
        }
        Err(fault) => report.fail("shell", fault.message, "Install bash, and have it on the PATH."),
    }
}
