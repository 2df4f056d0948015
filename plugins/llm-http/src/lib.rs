//! Model adapters that speak HTTP.
//!
//! A provider ([`deepseek`], [`openai`]) is a config and a [dialect](dialect::Dialect), such as
//! [`chat`]. The other modules serve every dialect and know none.

mod adapter;
mod chat;
mod deepseek;
mod dialect;
mod endpoint;
mod exchange;
mod failure;
mod history;
mod openai;
mod sse;

dsh_sdk::export!(deepseek::plugin(), openai::plugin());
