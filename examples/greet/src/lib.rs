//! An example plugin: one typed tool with typed config.

use dsh_sdk::{Host, Plugin, Result};
use dsh_services::tools::Tool;
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Deserialize, JsonSchema)]
struct Config {
    /// The word to greet with.
    greeting: String,
}

#[derive(Deserialize, JsonSchema)]
struct Args {
    /// Who to greet.
    name: String,
}

async fn start(host: Host, config: Config) -> Result<()> {
    let greet = async move |args: Args| Ok(format!("{}, {}!", config.greeting, args.name));
    Tool::new("greet", "Greets somebody by name.").read_only().add(&host, greet);
    Ok(())
}

dsh_sdk::export!(Plugin::new("greet", start).unmappable());
