//! The to-do list, plan mode and goals.

dsh_sdk::export!(
    dsh_sdk::Plugin::new("tool-todo", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable(),
    dsh_sdk::Plugin::new("plan", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable(),
    dsh_sdk::Plugin::new("goal", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable()
);
