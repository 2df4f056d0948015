//! The panes' places in the page, and their code.

use dsh_sdk::Host;
use dsh_services::http::{Slot, SlotKind, SlotSource, Slots, Source};

/// The name and the text of each of these files of `js`.
macro_rules! modules {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../js/", $name)))),*] };
}

/// The first is the slot's script, which imports the others.
type Modules = &'static [(&'static str, &'static str)];

const SHARED_STYLE: &str = include_str!("../css/shared.css");

pub fn add(host: &Host) {
    let changes =
        modules!["changes.js", "changed-file.js", "comments.js", "diff.js", "revert.js", "shared.js"];
    add_slot(host, "changes", pane("Changes"), changes, include_str!("../css/changes.css"));
    let files = modules!["files.js", "preview.js", "tree.js", "shared.js"];
    add_slot(host, "files", pane("Files"), files, include_str!("../css/files.css"));
    let jobs = modules!["jobs.js", "shared.js"];
    add_slot(host, "jobs", pane("Jobs"), jobs, include_str!("../css/jobs.css"));
    let status = Slot { kind: SlotKind::Status, ..pane("Changes") };
    add_slot(host, "changes-summary", status, modules!["changes-summary.js", "shared.js"], "");
}

fn pane(title: &str) -> Slot {
    Slot { kind: SlotKind::Pane, title: title.to_owned(), ..Slot::default() }
}

fn add_slot(host: &Host, name: &str, slot: Slot, modules: Modules, style: &'static str) {
    let source = async move |_: &(), _: Source| {
        let imported = modules[1..].iter().map(|(name, text)| ((*name).to_owned(), (*text).to_owned()));
        Ok(SlotSource {
            script: modules[0].1.to_owned(),
            style: [SHARED_STYLE, style].concat(),
            modules: imported.collect(),
        })
    };
    host.entry::<Slots>(name, slot).on(source).add();
}
