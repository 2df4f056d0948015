//! Write dsh plugins in safe, async, typed Rust.
//!
//! A plugin is an async function that gets a [`Host`] and its config, and registers things. When
//! the plugin stops, all of them are removed and all its tasks and calls are cancelled.
//!
//! ```
//! use dsh_sdk::{Host, NoConfig, Plugin, Result};
//!
//! async fn start(host: Host, _: NoConfig) -> Result<()> {
//!     host.on_stop(async { tracing::info!("goodbye") });
//!     Ok(())
//! }
//!
//! dsh_sdk::export!(Plugin::new("hello", start));
//! ```
//!
//! Each instance has a tokio runtime to itself. Its handlers all run on one thread, so they need
//! not be `Send`, and share state through `Rc` and `RefCell`; slow blocking work belongs in [`blocking`]. Keep no
//! instance state in a static: one plugin may be mounted several times.

mod call;
pub mod config;
pub mod context;
mod contract;
pub mod control;
mod entry;
#[doc(hidden)]
pub mod ffi;
mod host;
mod instance;
mod logging;
mod plugin;
mod server;

pub use anyhow::{self, Result};
pub use call::{Client, Entry, Next, Stream};
pub use config::NoConfig;
pub use contract::{Method, Point, Service, Untyped};
pub use dsh_abi::manifest::Class;
pub use dsh_abi::wire::{Environment, Fault, Folders};
pub use entry::{Items, NewEntry, Registration};
pub use host::{Host, blocking};
pub use plugin::Plugin;
