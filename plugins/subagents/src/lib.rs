//! Subagents, and the providers that run them.

dsh_sdk::export!(
    dsh_sdk::Plugin::new("subagents", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable(),
    dsh_sdk::Plugin::new("subagent-claude", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable(),
    dsh_sdk::Plugin::new("subagent-codex", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable()
);
