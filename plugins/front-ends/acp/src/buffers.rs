//! Tells the model when a file that it reads has unsaved changes in the editor.
//!
//! The result stays the file on disk, since that is what edits change and commands see.

use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use agent_client_protocol::v1::schema::ReadTextFileRequest;
use dsh_front_end::tools::ToolKinds;
use dsh_sdk::control::Secrets;
use dsh_sdk::{Next, Result};
use dsh_services::content::Block;
use dsh_services::tools::{After, AfterTool, Output, ToolKind};
use dsh_services::{CallContext, files};
use similar::TextDiff;

use crate::server::Server;

const EDITOR_TIMEOUT: Duration = Duration::from_secs(2);
const DIFF_TIMEOUT: Duration = Duration::from_millis(200);
/// Limit: A file whose unsaved changes in the editor the model is shown. A larger one is not compared.
const MAX_FILE_BYTES: usize = 2_000_000;
const MAX_DIFF_BYTES: usize = 10_000;

impl Server {
    pub fn watch_reads(self: &Rc<Self>) {
        self.host.entry::<AfterTool>("unsaved-buffers", ()).state(Rc::clone(self)).on(Self::after_tool).add();
    }

    async fn after_tool(&self, After { call, mut output, .. }: After) -> Result<Option<Output>> {
        let context = CallContext::try_current()?;
        // A program may write back what it has read, so it gets nothing but the file.
        if output.is_error || context.program {
            return Ok(None);
        }
        let Some(file) = call.arguments["file_path"].as_str() else { return Ok(None) };
        let kinds = ToolKinds::load(&self.host, context.session.as_deref()).await;
        if kinds.by_name(&call.name) != ToolKind::Read {
            return Ok(None);
        }
        let path = context.cwd.unwrap_or_default().join(file);
        let Some(diff) = self.unsaved_changes(path).await else { return Ok(None) };
        let mut diff = self.host.call(Secrets {}).await?.hide(diff);
        if diff.len() > MAX_DIFF_BYTES {
            diff.replace_range(diff.floor_char_boundary(MAX_DIFF_BYTES).., "… [the rest is left out]");
        }
        output.content.push(Block::text(format!(
            "\n[The user's editor has unsaved changes to this file, shown below. Tools and commands see only \
             the file on disk, so ask the user to save it before you change it.]\n{diff}"
        )));
        Ok(Some(output))
    }

    /// A diff from the file to its buffer. There is none if they agree, or if either cannot be had.
    async fn unsaved_changes(&self, path: PathBuf) -> Option<String> {
        let session = self.asker().await.ok()?.session;
        let saved = normalized(&self.saved_text(&path).await?);
        let asking = self.editor.connection.send_request(ReadTextFileRequest::new(session.id.clone(), path));
        let response = tokio::time::timeout(EDITOR_TIMEOUT, asking.block_task()).await.ok()?.ok()?;
        let buffer = normalized(&response.content);
        if buffer.trim_end() == saved.trim_end() {
            return None;
        }
        Some(
            TextDiff::configure()
                .timeout(DIFF_TIMEOUT)
                .diff_lines(&saved, &buffer)
                .unified_diff()
                .to_string(),
        )
    }

    /// It is read through `files`, so the editor is asked only about what the sandbox lets the session read.
    async fn saved_text(&self, path: &Path) -> Option<String> {
        let mut chunks = self.host.stream(files::Read { path: path.to_owned() });
        let mut bytes = Vec::new();
        while let Next::Item(files::Data(more)) = chunks.next().await.ok()? {
            bytes.extend(more);
            if bytes.len() > MAX_FILE_BYTES {
                return None;
            }
        }
        String::from_utf8(bytes).ok()
    }
}

/// Editors keep line ends and a byte order mark apart from a buffer's text.
fn normalized(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n")
}
