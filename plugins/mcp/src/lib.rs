//! The MCP client.

dsh_sdk::export!(dsh_sdk::Plugin::new("mcp", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable());
