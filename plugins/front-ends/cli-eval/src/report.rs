//! Printing a report, and `dsh eval report`.

use anyhow::Result;
use dsh_eval_results::{Folder, Merged, Report};
use dsh_front_end::terminal::out;
use dsh_sdk::Host;
use dsh_services::cost::dollars;
use serde::Serialize;

use crate::args::ReportOptions;
use crate::ledger::{Amount, Ledger};
use crate::result;

pub fn run(host: &Host, options: &ReportOptions) -> Result<u8> {
    let folders = options.folders.iter().map(|path| Folder::open(path)).collect::<Result<Vec<_>>>()?;
    let mut ledger = Ledger::default();
    for folder in &folders {
        ledger.read(folder.path())?;
    }
    let merged = match &options.out {
        None => Merged::of(&folders)?,
        Some(path) => {
            let _lock = result::lock(path)?;
            let (merged, target) = Merged::into_folder(&folders, path)?;
            target.note(&host.environment().folders.data)?;
            Ledger::open(target.path(), &[])?.record_all(&ledger)?;
            ledger.read(target.path())?;
            merged
        }
    };
    let discarded = ledger.apart_from(&merged.runs);
    print(&merged.report(), discarded, options.json)?;
    Ok(0)
}

/// `discarded` is what went into runs that were cut short or done again.
pub fn print(report: &Report, discarded: Amount, as_json: bool) -> Result<()> {
    #[derive(Serialize)]
    struct Json<'a> {
        #[serde(flatten)]
        report: &'a Report,
        discarded: Amount,
    }
    if as_json {
        return Ok(out(&(serde_json::to_string(&Json { report, discarded })? + "\n"))?);
    }
    let mut text = report.to_string();
    let Amount { tokens, usd } = discarded;
    if tokens > 0 {
        let cost = if usd > 0.0 { format!(" and {}", dollars(usd)) } else { String::new() };
        text += &format!("Runs that were cut short or done again have used {tokens} more tokens{cost}.\n");
    }
    Ok(out(&text)?)
}
