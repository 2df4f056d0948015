//! Run the dsh agent in your own Rust program.
//!
//! ```no_run
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let dsh = dsh_embed::Dsh::builder().boot()?;
//! let agent = dsh.create().wait()?;
//! println!("{}", agent.run("Why does the build fail?").wait()?.answer);
//! # Ok(())
//! # }
//! ```
//!
//! Each request gives a [`Call`], which a thread waits for and any executor can await. The plugins run
//! in this process, but come from an installed `dsh` of this crate's version: see [`Builder::program`].
//!
//! The crate prints nothing, and installs no signal handler. Warnings are `tracing` events.
//!
//! The contracts' types gain fields and variants, so end patterns with `..` and matches with a `_` arm. A sequel, such
//! as a goal's next round, has a `TurnEnd` of its own, and [`Agent::run`] waits for the last.
//!
//! Your tools and answers are fixed at boot, and every session has them. A tool replaces a bundled one of the same
//! name. In a mode's patterns, your tools are those of the row `embedder`. What a row in a child process prints goes to
//! your stderr.

mod agent;
mod branch;
mod builder;
mod bus;
mod call;
mod events;
mod handlers;
mod program;
mod running;

pub use agent::{Agent, Message, Settings};
pub use branch::Branch;
pub use builder::{BootError, Builder};
pub use call::Call;
pub use dsh_sdk::Fault;
/// The contracts, whose types the events hold and whose requests [`Agent::call`] takes.
pub use dsh_services as services;
pub use dsh_services::cost::Costs;
pub use dsh_services::events::Outcome;
pub use dsh_services::llm::Delta;
pub use dsh_services::log::LiveOutput;
pub use dsh_services::turn::TurnResult;
pub use dsh_services::user::{Answer, Ask};
pub use events::{Event, Events, Logged};
pub use handlers::{Caller, Tool};
pub use running::Dsh;
pub use {anyhow, serde_json};
