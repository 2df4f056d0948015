//! `--adapter` and `--model`, for a session that is resumed.

use dsh_sdk::control::{Dump, Services};
use dsh_sdk::{Client, Fault, Service};
use dsh_services::CallContext;
use dsh_services::llm::{Choose, Llm, Overrides, Resolve, Route};

/// Makes the flags the session's choice. A session keeps its model whatever the config and the variables say, but
/// the user who resumes it with a flag means to change it.
pub async fn apply(client: &Client, session: &str) -> Result<(), Fault> {
    let context = CallContext { session: Some(session.to_owned()), ..CallContext::default() };
    let own = context.clone().scope(client.call(Resolve::default())).await;
    let usual = client.call(Resolve::default()).await;
    let names = |route: Route| (route.name, route.model);
    // The usual case, which is spared the dump of all settings.
    if own.is_ok() && own.ok().map(names) == usual.ok().map(names) {
        return Ok(());
    }
    let overrides = given(client).await?;
    if overrides.route.is_some() || overrides.model.is_some() {
        context.scope(client.call(Choose { overrides })).await?;
    }
    Ok(())
}

/// What the command line says of the model.
async fn given(client: &Client) -> Result<Overrides, Fault> {
    let services = client.list::<Services>(None).await?;
    let Some(llm) = services.iter().find(|service| service.name == Llm::NAME) else {
        return Ok(Overrides::default());
    };
    let dump = client.call(Dump {}).await?;
    let flag = |key: &str| {
        let setting = &dump["plugins"][&llm.row]["config"][key];
        let is_flag = setting["origin"].as_str()?.starts_with("--");
        setting["value"].as_str().filter(|_| is_flag).map(str::to_owned)
    };
    Ok(Overrides {
        route: flag("adapter"),
        model: flag("model"),
        effort: flag("effort"),
        ..Overrides::default()
    })
}
