//! The host's own service, and the point of commands.

use std::path::PathBuf;

pub use dsh_abi::control::*;
pub use dsh_abi::manifest::Manifest;
pub use dsh_abi::needs::{Jail, Needs};
use dsh_abi::wire::SERVICE_POINT;
use serde_json::Value;

use crate::{Client, Fault};

crate::contract! {
    /// The host: its registry and its lifecycle.
    service Control = HOST_SERVICE {
        "list": List => Vec<Listed>;
        "watch": Watch => ();
        "caller": Caller => Identity;
        "secrets": Secrets => SecretList;
        "missing": Missing => Vec<String>;
        "trusted": Trusted => Option<PathBuf>;
        "compare": Compare => Difference;
        "untrusted": Untrusted => Vec<UntrustedFolder>;
        "review": Review => TrustOffer;
        "trust": Trust => ();
        "invoked": Invoked => Invocation;
        "composed": Composed => Composition;
        "providers": Providers => Vec<Provider>;
        "confinement": Confinement => String;
        "inspect": Inspect => Inspection;
        "dump": Dump => Value;
        "schema": Schema => Value;
        "propose": Propose => Proposal;
        "preview": Preview => Effect;
        "written": Written => Value;
        "mount": Mount => Ticket;
        "unmount": Unmount => Ticket;
        "restart": Restart => Ticket;
        "revert": Revert => Ticket;
        "reload": Reload => Ticket;
        "survey": Survey => Ticket;
        "describe": Describe => Vec<Manifest>;
        "check": Check => CheckReport;
        "wait": Wait => ();
    }
}

crate::contract! {
    /// A row with a `command` adds one entry here. It alone may use stdin and stdout.
    point Command<()> = COMMAND_POINT {
        "main": Main => u8;
        "signal": Signal => ();
    }
}

crate::contract! {
    /// The services that are up. Watch this to learn when a followed one goes or comes back.
    point Services<()> = SERVICE_POINT {}
}

crate::contract! {
    /// Has no entries. Watch this to learn when a row's [`State`] or the profile changes.
    point Rows<()> = ROW_POINT {}
}

crate::contract! {
    /// Folders, as the entries' names, whose layers and libraries are not reloaded on sight.
    point Exposed<()> = EXPOSED_POINT {}
}

/// Reloads, and fails unless all is then in force. The host takes a profile even if some of its rows cannot run.
pub async fn reload(client: &Client) -> Result<(), Fault> {
    let ticket = client.call(Reload {}).await?.ticket;
    client.call(Wait { ticket }).await?;
    let rows = client.call(Inspect {}).await?.rows;
    let failures: Vec<_> = rows.iter().filter_map(describe_failure).collect();
    if failures.is_empty() { Ok(()) } else { Err(Fault::new(Fault::FAILED, failures.join("\n"))) }
}

/// Applies the config's files now, and not when the host next looks at them. Unlike [`reload`], it leaves those that
/// sandboxed code could have written.
pub async fn reread(client: &Client) -> Result<(), Fault> {
    // A revert reads the files. No row has this id, so it drops nothing.
    let ticket = client.call(Revert { id: String::new() }).await?.ticket;
    client.call(Wait { ticket }).await
}

fn describe_failure(row: &RowStatus) -> Option<String> {
    let outcome = if row.is_up() { "goes on as it was" } else { "cannot start" };
    Some(format!("row `{}` {outcome}: {}", row.id, row.failure()?))
}
