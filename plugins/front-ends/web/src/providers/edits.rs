//! Changes of the user's `config.toml` and `.env`, which are gathered first so that a refusal leaves both alone.

use anyhow::Context;
use dsh_sdk::Fault;
use dsh_sdk::control;
use dsh_services::http::{Request, Routes};
use serde_json::json;
use tokio::sync::{Mutex, MutexGuard};

use super::overview::Field;
use super::setting::Source;
use crate::api::Reply;
use crate::app::App;
use crate::env_file;

/// The route that does what `dsh config set` does.
const SETTINGS_ROUTE: &str = "settings";

/// Begins a change, which then goes by the files as they are now. Two tabs that save at once take turns.
pub async fn lock(app: &App) -> Result<MutexGuard<'static, ()>, Fault> {
    static SAVING: Mutex<()> = Mutex::const_new(());
    let guard = SAVING.lock().await;
    control::reread(&app.client).await?;
    Ok(guard)
}

/// A value of none takes the key or the variable out.
#[derive(Default)]
pub struct Edits {
    keys: Vec<(String, Option<String>)>,
    variables: Vec<(String, Option<String>)>,
}

impl Edits {
    pub fn key(&mut self, key: String, value: Option<&str>) {
        self.keys.push((key, value.map(str::to_owned)));
    }

    pub fn variable(&mut self, name: &str, value: Option<&str>) {
        self.variables.push((name.to_owned(), value.map(str::to_owned)));
    }

    /// Takes out what the user has saved for the field. A value that lay beneath it then counts.
    pub fn clear(&mut self, field: &Field) {
        for name in &field.variables {
            self.variable(name, None);
        }
        if let Some(key) = field.config_key.clone().filter(|_| field.source() == Source::Config) {
            self.key(key, None);
        }
    }

    /// Writes the keys, in order, and then the variables at once. They are in force when it returns, unless the
    /// profile is broken.
    pub async fn apply(self, app: &App) -> Reply<()> {
        for (key, value) in &self.keys {
            write_key(app, key, value.as_deref()).await?;
        }
        env_file::amend(app, &self.variables)?;
        control::reread(&app.client).await?;
        app.bump_revision();
        Ok(())
    }
}

async fn write_key(app: &App, key: &str, value: Option<&str>) -> anyhow::Result<()> {
    let route = app.client.list::<Routes>(None).await?.into_iter().find(|route| route.name == SETTINGS_ROUTE);
    let route = route.context(Fault::new(Fault::UNAVAILABLE, "no running plugin can edit config.toml"))?;
    let body = json!({ "key": key, "value": value }).to_string();
    route
        .call(Request { method: "POST".to_owned(), path: "write-key".to_owned(), body, ..Request::default() })
        .await?;
    Ok(())
}
