//! The Agent Client Protocol, for editors.

dsh_sdk::export!(dsh_sdk::Plugin::new("acp", async |_, _: dsh_sdk::NoConfig| Ok(())));
