//! Starting a chosen loop.

use anyhow::bail;
use dsh_sdk::control::{Inspect, Mount, ProvidingRow, Revert, Services, Wait};
use dsh_sdk::{Client, Result, Service};
use dsh_services::turn::Loop;
use serde_json::{Map, Value, json};
use tokio::sync::Mutex;

use super::catalog::{Catalog, OnDemand, Target};

pub struct Starter {
    client: Client,
    /// Held while a row is mounted, so that many first choices make one request.
    mounting: Mutex<()>,
}

impl Starter {
    pub fn new(client: &Client) -> Self {
        Self { client: client.clone(), mounting: Mutex::default() }
    }

    /// Gives the name of the loop's service, once that can be called.
    pub async fn start<'a>(&self, target: &'a Target) -> Result<&'a str> {
        let row = match target {
            Target::Profile => return Ok(Loop::NAME),
            Target::Row(row) => row,
            Target::Bundled(bundled) => {
                self.mount(bundled).await?;
                &bundled.row
            }
        };
        self.wait_for(row).await?;
        Ok(&row.service)
    }

    /// Mounts its row, unless that is there with the right settings.
    async fn mount(&self, OnDemand { plugin, row, .. }: &OnDemand) -> Result<()> {
        let _alone = self.mounting.lock().await;
        if Catalog::read(&self.client).await?.has(row) {
            return Ok(());
        }
        let fields = Map::from_iter([
            ("use".to_owned(), plugin.as_str().into()),
            ("entry_prefix".to_owned(), format!("{}/", row.id).into()),
            ("config".to_owned(), row.config.clone().into()),
        ]);
        let ticket = self.client.call(Mount { id: row.id.clone(), fields }).await?.ticket;
        let mounted = self.client.call(Wait { ticket }).await;
        if mounted.is_err() {
            // Or the row would stay as a failed one, or go on with its earlier limits.
            let ticket = self.client.call(Revert { id: row.id.clone() }).await?.ticket;
            self.client.call(Wait { ticket }).await?;
        }
        Ok(mounted?)
    }

    async fn wait_for(&self, row: &ProvidingRow) -> Result<()> {
        if self.is_up(row).await? {
            return Ok(());
        }
        // Any call starts a lazy row, and waits for one that is restarting. It need not have the method.
        let _ = self.client.send::<(), Value>(&row.service, 0, "wake", &json!({})).reply().await;
        if self.is_up(row).await? {
            return Ok(());
        }
        let status = self.client.call(Inspect {}).await?.rows.into_iter().find(|status| status.id == row.id);
        match status.and_then(|status| status.reason) {
            Some(reason) => bail!(reason),
            None => bail!("row `{}` is not running", row.id),
        }
    }

    async fn is_up(&self, row: &ProvidingRow) -> Result<bool> {
        Ok(self.client.list::<Services>(None).await?.iter().any(|service| service.name == row.service))
    }
}
