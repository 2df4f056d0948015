//! The binary interface between dsh and its plugins.
//!
//! Two things are frozen here: the [function tables](PluginTable) with the [`Frame`] that they
//! exchange, and the JSON that the host itself reads and writes ([`manifest`], [`wire`],
//! [`control`]). `include/dsh.h` says the same in C.
//!
//! Only borrowed bytes cross, and the receiver copies them. An owned value would carry a pointer to
//! its library's code, which dangles once that library is unmapped.
//!
//! JSON grows by optional fields, and frames by new kinds. Each side ignores what it does not know.

pub mod control;
pub mod manifest;
pub mod needs;
mod table;
pub mod wire;

pub use table::{Bytes, Frame, HostTable, Kind, PluginTable, Status};
#[cfg(feature = "layout")]
pub use table::{Layout, layout};

/// The version that both tables carry in their first field.
pub const VERSION: u32 = 1;

/// The symbol that every plugin library exports: `const PluginTable *dsh_plugin(void)`.
pub const TABLE_SYMBOL: &str = "dsh_plugin";

/// The symbol that a Rust library may export too, a function like [`layout`]. A C library has none.
pub const LAYOUT_SYMBOL: &str = "dsh_plugin_layout";

/// Limit: One frame between plugins, with its four fields together. A larger one is not sent, and the call fails as
/// `too_large`.
pub const MAX_FRAME_BYTES: usize = 256 << 20;
