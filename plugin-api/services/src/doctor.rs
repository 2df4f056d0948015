//! `doctor.check`: what plugins add to `dsh doctor`.

pub use dsh_sdk::control::Grade;
use serde::{Deserialize, Serialize};

dsh_sdk::contract! {
    /// Checks of the user's set-up. An entry's name is the subject that its findings are shown under.
    point Checks<()> = "doctor.check" {
        "examine": Examine => Vec<Diagnosis>;
    }
}

/// Asks a check what it finds. It changes nothing, contacts nobody, and answers within ten seconds.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Examine {}

/// One finding of a check.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Diagnosis {
    /// A failing one makes `dsh doctor` exit with 1.
    pub grade: Grade,
    /// What was seen.
    pub detail: String,
    /// What the user can do about it.
    pub remedy: Option<String>,
}
