//! What may be shown of a command's output before the hooks have seen its whole result.

use anyhow::{Result, ensure};
use dsh_sdk::Client;
use dsh_services::filter::Occasion;
use dsh_services::tools::{AfterTool, Call, Preview, PreviewTool};
use dsh_services::{CallContext, Roster};

/// What the present session's preview hooks leave of `text`. It fails if a required hook could withhold the result
/// of `call`, and takes no previews.
pub async fn preview(
    client: &Client,
    after: &Roster<AfterTool>,
    call: &Call,
    mut text: String,
) -> Result<String> {
    let previews = client.list::<PreviewTool>(Some(&CallContext::session()?)).await?;
    for hook in after.list().await? {
        let occasion = Occasion { call: Some(call), failed: true };
        let could_withhold = hook.required && after.applies(&hook, occasion).await;
        let is_consulted = previews.iter().any(|preview| preview.row == hook.row);
        ensure!(is_consulted || !could_withhold, "row `{}` must see the whole result first", hook.row);
    }
    for preview in previews {
        text = preview.call(Preview { call: call.clone(), text }).await?;
    }
    Ok(text)
}
