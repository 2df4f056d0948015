//! The check for `dsh doctor`. It starts and contacts no server.

use std::path::Path;
use std::rc::Rc;

use anyhow::Result;
use dsh_child::variables;
use dsh_project::ProjectFile;
use dsh_services::doctor::{Checks, Diagnosis, Examine, Grade};

use crate::hub::Hub;
use crate::process;
use crate::spec::{Program, Spec, Target, looks_secret};

pub fn add(hub: &Rc<Hub>) {
    hub.host.entry::<Checks>("mcp", ()).state(Rc::clone(hub)).on(examine).add();
}

fn finding(grade: Grade, detail: String, remedy: Option<&str>) -> Diagnosis {
    Diagnosis { grade, detail, remedy: remedy.map(str::to_owned) }
}

async fn examine(hub: &Hub, _: Examine) -> Result<Vec<Diagnosis>> {
    let files = hub.files().await?;
    let wanted = hub.wanted(&files);
    let failure = |flaw| finding(Grade::Fail, flaw, Some("Mend it, then run `dsh trust`."));
    let mut found: Vec<_> = wanted.flaws.into_iter().map(failure).collect();
    found
        .extend(files.iter().filter_map(ProjectFile::untrusted).map(|note| finding(Grade::Note, note, None)));
    for (name, (_, spec)) in wanted.enabled {
        found.push(match spec.and_then(|spec| describe(hub, &spec)) {
            Ok(detail) => finding(Grade::Pass, format!("the server {name:?} {detail}"), None),
            Err(flaw) => finding(
                Grade::Fail,
                format!("the server {name:?}: {flaw}"),
                Some("Mend that, or disable the server."),
            ),
        });
    }
    for (name, settings) in &hub.config.servers {
        for (key, _) in settings.env.iter().filter(|(key, value)| looks_secret(key) && !value.contains("${"))
        {
            let detail = format!("the server {name:?} has {key} in `env`, which --dump-config shows");
            found.push(finding(Grade::Note, detail, Some("Move it to `secret_env`.")));
        }
    }
    Ok(found)
}

fn describe(hub: &Hub, spec: &Spec) -> Result<String, String> {
    match &spec.target {
        Target::Endpoint { url, .. } => {
            Ok(format!("is at {} (not contacted)", url.origin().ascii_serialization()))
        }
        Target::Program(program) if !program.cwd.is_dir() => {
            Err(format!("its folder {} does not exist", program.cwd.display()))
        }
        Target::Program(program) if !exists(hub, program) => Err(spec.sanitize(&process::not_found(program))),
        Target::Program(program) => Ok(spec.sanitize(&format!("runs `{}` (not started)", program.command))),
    }
}

fn exists(hub: &Hub, Program { command, env, cwd, .. }: &Program) -> bool {
    let is_in = |folder: &Path| dsh_child::programs::in_folder(command, folder).is_some();
    if command.contains(std::path::is_separator) {
        return is_in(cwd);
    }
    let path = variables::get(env, "PATH").or(variables::get(&hub.host.environment().variables, "PATH"));
    std::env::split_paths(path.unwrap_or_default()).any(|folder| is_in(&cwd.join(folder)))
}
