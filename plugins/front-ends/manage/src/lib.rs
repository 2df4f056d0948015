//! `dsh plugin`, `dsh config`, `dsh doctor` and `dsh mcp`. The rows of the first three are standalone, so they also run
//! when the user's profile is broken.

mod access;
mod bundle;
mod check;
mod cli_config;
mod cli_doctor;
mod cli_mcp;
mod cli_plugin;
mod config;
mod consent;
mod contents;
mod download;
mod entries;
mod files;
mod index;
mod install;
mod list;
mod location;
mod lock;
mod mcp;
mod pack;
mod page;
mod plugin_file;
mod remove;
mod scaffold;
mod search;
mod spelling;
mod store;
mod survey;
mod sync;
mod update;
mod versions;
mod web_settings;

/// The plugins of this crate.
pub fn plugins() -> Vec<dsh_sdk::Plugin> {
    vec![
        cli_plugin::plugin(),
        cli_config::plugin(),
        cli_doctor::plugin(),
        cli_mcp::plugin(),
        web_settings::plugin(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());
