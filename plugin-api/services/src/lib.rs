//! The contracts between the plugins of the dsh agent: one module per service, with its messages.
//!
//! A request's type says where it goes, so a call is `host.call(log::Messages { … }).await?`.
//!
//! Contracts grow by new methods, optional fields and enum variants, and readers ignore what they
//! do not know. To keep compiling against later versions, end struct literals with
//! `..Default::default()` and matches with a `_` arm.

pub mod agents;
pub mod approval;
pub mod archive;
pub mod attempts;
pub mod branches;
pub mod changes;
pub mod claim;
pub mod cleanup;
pub mod completion;
pub mod content;
mod context;
pub mod cost;
pub mod doctor;
pub mod engine;
pub mod events;
pub mod files;
pub mod filter;
pub mod http;
pub mod images;
pub mod input;
pub mod jobs;
pub mod limits;
pub mod lineage;
pub mod live;
pub mod llm;
pub mod log;
pub mod mcp;
pub mod modes;
pub mod order;
pub mod plan;
pub mod price;
pub mod processes;
pub mod project;
pub mod prompt;
mod roster;
pub mod sandbox;
pub mod search;
mod session_map;
pub mod sessions;
pub mod settings;
pub mod slash;
pub mod status;
pub mod storage;
pub mod subagents;
pub mod text;
pub mod tools;
pub mod turn;
pub mod user;
pub mod view;
pub mod web;
pub mod worktrees;

pub use context::CallContext;
pub use roster::Roster;
pub use session_map::SessionMap;
