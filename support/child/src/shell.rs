//! The shell that runs the commands of a model or a user.

use anyhow::{Result, ensure};

use crate::programs::{git_bash, on_path};
use crate::variables::Variables;

/// No start-up commands from the registry, and one script within a pair of quotes.
pub const CMD_OPTIONS: [&str; 3] = ["/d", "/s", "/c"];
/// PowerShell joins the words after `-Command`. Without the first of them it would print in a legacy code page.
const POWERSHELL_OPTIONS: [&str; 4] =
    ["-NoProfile", "-NonInteractive", "-Command", "[Console]::OutputEncoding=[Text.UTF8Encoding]::new();"];

/// A kind of shell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shell {
    /// bash, which on Windows is Git's.
    Bash,
    /// PowerShell 7.
    Pwsh,
    /// The PowerShell that comes with Windows.
    WindowsPowerShell,
    /// `cmd.exe`.
    Cmd,
}

impl Shell {
    /// bash, or on Windows the best that is installed.
    pub fn find(variables: &Variables) -> Self {
        if !cfg!(windows) || git_bash(variables).is_some() {
            return Self::Bash;
        }
        let mut powershells = [Self::Pwsh, Self::WindowsPowerShell].into_iter();
        powershells.find(|shell| on_path(shell.program(), variables).is_some()).unwrap_or(Self::Cmd)
    }

    /// The name of its executable.
    pub fn program(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::Pwsh => "pwsh",
            Self::WindowsPowerShell => "powershell",
            Self::Cmd => "cmd",
        }
    }

    /// What people call it.
    pub fn title(self) -> &'static str {
        match self {
            Self::Bash => "bash",
            Self::Pwsh => "PowerShell 7",
            Self::WindowsPowerShell => "Windows PowerShell 5.1",
            Self::Cmd => "cmd.exe",
        }
    }

    /// The arguments that have it run `script`.
    pub fn args(self, script: &str) -> Result<Vec<String>> {
        let options: &[&str] = match self {
            Self::Bash => &["-c"],
            Self::Pwsh | Self::WindowsPowerShell => &POWERSHELL_OPTIONS,
            Self::Cmd => {
                ensure!(
                    !script.trim().contains('\n'),
                    "cmd.exe runs only one line; join the commands with &&"
                );
                &CMD_OPTIONS
            }
        };
        Ok(options.iter().copied().chain([script]).map(str::to_owned).collect())
    }
}
