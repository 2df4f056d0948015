//! From a request to the command that is started.

use std::cell::RefCell;
use std::env::join_paths;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use dsh_child::programs::{git_bash, on_path};
use dsh_child::variables::{self, Variables};
use dsh_permission::Enclosed;
use dsh_sdk::control::SecretList;
use dsh_sdk::{Environment, Fault};
use dsh_services::processes::{NOT_FOUND, Run};
use serde::{Deserialize, Serialize};

use super::streams::Streams;
use crate::paths::Base;

/// A command with nothing left to look up.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    /// Its whole environment.
    pub variables: Variables,
    pub streams: Streams,
}

impl Launch {
    /// Points the command at an enclosure's folders, be it confined or not.
    pub fn enclose(&mut self, enclosure: &Enclosed) {
        let names: &[&str] = if cfg!(windows) { &["TMPDIR", "TEMP", "TMP"] } else { &["TMPDIR"] };
        for name in names {
            self.variables.insert((*name).to_owned(), enclosure.temp.display().to_string());
        }
        // Otherwise git would take a folder without a repository for a part of one that lies around dsh's cache.
        let ceilings = enclosure.folder.parent().into_iter().chain(enclosure.temp.parent());
        if let Ok(ceilings) = join_paths(ceilings) {
            self.variables
                .insert("GIT_CEILING_DIRECTORIES".to_owned(), ceilings.to_string_lossy().into_owned());
        }
    }
}

/// Builds commands.
pub struct Launcher {
    /// The names that are passed on even if they are secret.
    keep_variables: Vec<String>,
    /// The variables that commands inherit, and the secrets that they were filtered for.
    filtered: RefCell<Option<(SecretList, Variables)>>,
}

impl Launcher {
    pub fn new(keep_variables: Vec<String>) -> Self {
        Self { keep_variables, filtered: RefCell::default() }
    }

    fn inherited(&self, environment: &Environment, secrets: SecretList) -> Variables {
        if let Some((known_secrets, variables)) = &*self.filtered.borrow()
            && *known_secrets == secrets
        {
            return variables.clone();
        }
        let variables = variables::for_commands(&environment.variables, &secrets, &self.keep_variables);
        self.filtered.replace(Some((secrets, variables.clone())));
        variables
    }

    /// The command that `request` means.
    pub fn prepare(&self, request: &Run, environment: &Environment, secrets: SecretList) -> Result<Launch> {
        let base = Base::current(environment)?;
        let cwd = base.resolve_or_cwd(request.cwd.as_deref())?;
        ensure!(cwd.is_dir(), "cannot run a command in {}: there is no such folder", cwd.display());
        ensure!(
            !request.args.iter().any(|argument| argument.contains('\0')),
            "a command cannot hold a NUL character; write it as an escape, such as printf '\\0'"
        );
        let mut variables = self.inherited(environment, secrets);
        variables.extend(request.variables.clone());
        let program = if request.program.contains(std::path::is_separator) {
            Base { cwd: cwd.clone(), home: base.home.clone() }.resolve(Path::new(&request.program))?
        } else {
            locate(&request.program, &variables)?
        };
        ensure!(
            program.exists(),
            Fault::new(NOT_FOUND, format!("there is no program {}", program.display()))
        );
        Ok(Launch { program, args: request.args.clone(), cwd, variables, streams: Streams::default() })
    }
}

fn locate(name: &str, variables: &Variables) -> Result<PathBuf, Fault> {
    if cfg!(windows) && name == "bash" {
        let advice = "Git Bash is not installed; install Git for Windows and put `git` on the PATH";
        return git_bash(variables).ok_or_else(|| Fault::new(NOT_FOUND, advice));
    }
    on_path(name, variables)
        .ok_or_else(|| Fault::new(NOT_FOUND, format!("`{name}` is not installed, or is not on the PATH")))
}
