//! Test dsh plugins in a real host.
//!
//! [`plugin`] builds your library and mounts it in the installed `dsh`, beside the bundled agent and
//! its tools. That dsh has a scratch home and workspace, and none of your config or variables. Its
//! only model is a [`scripted`] one.
//!
//! ```no_run
//! use dsh_testkit::{json, scripted};
//!
//! # fn main() -> dsh_sdk::Result<()> {
//! let dsh = dsh_testkit::plugin("greet").config(json!({ "greeting": "Ahoy" })).start()?;
//! assert_eq!(dsh.tool("greet", json!({ "name": "Ada" })), Ok("Ahoy, Ada!".into()));
//!
//! let script = [scripted::call("greet", json!({ "name": "Ada" })), scripted::text("Done.")];
//! assert_eq!(dsh.turn("Greet Ada", script).answer, "Done.");
//! # Ok(())
//! # }
//! ```
//!
//! The dsh is `DSH_BIN`, else the one on the `PATH`, else the one that ran `dsh plugin new`. If it
//! crashes, or a call takes over a minute, the test panics. What plugins log or print is part of the
//! test's output; `DSH_LOG=debug` shows more.

mod dsh;
mod find;
mod process;
pub mod scripted;
mod setup;
pub mod stores;

pub use dsh::Dsh;
pub use serde_json::json;
pub use setup::{Setup, plugin};
