//! Runs a user's commands around tool calls and turns.

dsh_sdk::export!(dsh_sdk::Plugin::new("hook-command", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable());
