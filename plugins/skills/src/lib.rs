//! Skills: instructions that the model loads on demand.

dsh_sdk::export!(dsh_sdk::Plugin::new("skills", async |_, _: dsh_sdk::NoConfig| Ok(())).unmappable());
