//! Prompts that run later, once or again and again.

dsh_sdk::export!(dsh_sdk::Plugin::new("schedule", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable());
