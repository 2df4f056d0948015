//! Teammates, their messages and their task board.

dsh_sdk::export!(dsh_sdk::Plugin::new("team", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable());
