//! The web_fetch and web_search tools, and search back ends.

dsh_sdk::export!(
    dsh_sdk::Plugin::new("tool-web", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable(),
    dsh_sdk::Plugin::new("web-engines", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable()
);
