//! Naming the arms, and telling what each comes to.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use dsh_eval_results::check_name;
use dsh_eval_results::format::Named;
use dsh_front_end::terminal::{note, printable_line};
use dsh_services::cost::REPLAY_ADAPTER;
use dsh_services::llm::Route;
use sha2::{Digest, Sha256};

use crate::pool::Pool;
use crate::protocol::Setup;

/// What the host shows in the place of a secret.
const MASK: &str = "********";

pub struct Arm {
    pub named: Named,
    pub workers: Pool,
}

/// Each arm's name and file. Without files there is one arm, which changes nothing.
pub fn name_all(files: &[PathBuf]) -> Result<Vec<(String, Option<PathBuf>)>> {
    if files.is_empty() {
        return Ok(vec![("default".to_owned(), None)]);
    }
    let mut arms: Vec<(String, Option<PathBuf>)> = Vec::new();
    for file in files {
        ensure!(file.is_file(), "there is no file {}", file.display());
        let name = file.file_stem().and_then(|name| name.to_str()).context("an arm's file has no name")?;
        check_name(name)?;
        // Their folders would be one on macOS and Windows.
        if arms.iter().any(|(other, _)| other.to_lowercase() == name.to_lowercase()) {
            bail!("two arms are named {name:?}; rename {}", file.display());
        }
        arms.push((name.to_owned(), Some(file.clone())));
    }
    Ok(arms)
}

impl Arm {
    pub fn new(name: String, workers: Pool) -> Result<Self> {
        let digest = digest(&workers.setup, workers.unconfined.is_some())?;
        Ok(Self { named: Named { name, digest }, workers })
    }

    /// Fails unless its model's cost can be told. `limit` is what needs that.
    pub fn ensure_priced(&self, limit: &str) -> Result<()> {
        let Some(route) = &self.workers.setup.route else { return Ok(()) };
        ensure!(
            route.price.is_some() || route.adapter == REPLAY_ADAPTER,
            "{limit} cannot be kept, because the model of the arm {:?} has no price. Set `price` in `llm` or in its \
             route, in dollars for a million tokens, as in: price = {{ input = 2.0, output = 10.0 }}",
            self.named.name
        );
        Ok(())
    }
}

/// Says which model each arm has, and which arms do not differ.
pub fn introduce(arms: &[Arm]) {
    for (at, arm) in arms.iter().enumerate() {
        let name = &arm.named.name;
        if let Some(Route { name: route, model: Some(model), .. }) = &arm.workers.setup.route {
            note(&printable_line(&format!("dsh: the arm {name:?} uses {route} ({model})")));
        }
        if let Some(twin) = arms[..at].iter().find(|earlier| earlier.named.digest == arm.named.digest) {
            let twin = &twin.named.name;
            note(&format!("dsh: the arms {twin:?} and {name:?} have the same plugins, settings and model"));
        }
    }
}

/// Stands for an arm's plugins, settings and model, and not for the machine that it is on.
fn digest(setup: &Setup, is_unconfined: bool) -> Result<String> {
    let mut composition = setup.composition.clone();
    for row in &mut composition.rows {
        // Machines differ in which keys they have.
        row.config.retain(|_, value| value != MASK);
    }
    let route = setup.route.clone().map(|route| Route { automatic: false, ..route });
    Ok(format!("{:x}", Sha256::digest(serde_json::to_vec(&(composition, route, is_unconfined))?)))
}
