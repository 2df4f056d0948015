//! The `write` and `edit` tools: read the file, work out its new content, and write that unless the
//! file has changed meanwhile.
//!
//! All sessions share this plugin's one thread, so work that grows with a file runs on another.

use std::path::{self, Path};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::{Fault, Next, blocking};
use dsh_services::CallContext;
use dsh_services::files::{self, CHANGED, Data, NOT_FOUND, Status, Version};
use dsh_services::tools::Output;
use serde_json::json;

use crate::edit::{self, Edited};
use crate::seen::{self, Fingerprint, Knowledge, Seen};
use crate::{EditArgs, FileTools, WriteArgs, diff, form};

/// How often a change starts again because somebody else wrote first.
const ATTEMPTS: usize = 20;

/// A file as it was read for a change.
#[derive(Default)]
struct Original {
    /// Of a file that is larger than `max_edit_bytes`, only the start.
    bytes: Vec<u8>,
    /// None for such a file.
    version: Option<Version>,
    sha256: Option<String>,
}

/// A file's new content, and what is logged of it.
struct Replacement {
    bytes: Vec<u8>,
    sha256: String,
    diff: Option<diff::Diff>,
}

impl Replacement {
    fn new(old: &[u8], bytes: Vec<u8>) -> Self {
        Self { sha256: seen::sha256(&bytes), diff: diff::unified(old, &bytes), bytes }
    }
}

impl FileTools {
    pub async fn write(&self, args: WriteArgs) -> Result<Output> {
        // The slash would be dropped, and a file would take the place of the folder that was meant.
        ensure!(
            !args.file_path.to_string_lossy().ends_with(path::is_separator),
            "{} names a folder. Give a file's path; its folders are made with it",
            args.file_path.display()
        );
        let real_path = self.status(&args.file_path).await.real_path;
        let _lock = self.locks.lock(&real_path).await;
        until_written(&args.file_path, async || self.try_write(&args).await).await
    }

    pub async fn edit(&self, args: EditArgs) -> Result<Output> {
        let EditArgs { file_path, old_string, new_string, replace_all, escalate } = args;
        let all = replace_all == Some(true);
        let edit = move |content: &[u8]| edit::edit(content, &old_string, &new_string, all);
        self.change(&file_path, escalate, edit).await
    }

    pub async fn change(
        &self,
        path: &Path,
        escalate: Option<String>,
        edit: impl Fn(&[u8]) -> Result<Edited> + Send + Sync + 'static,
    ) -> Result<Output> {
        let real_path = self.status(path).await.real_path;
        let _lock = self.locks.lock(&real_path).await;
        let edit = Arc::new(edit);
        until_written(path, async || self.try_edit(path, escalate.clone(), Arc::clone(&edit)).await).await
    }

    async fn try_write(&self, args: &WriteArgs) -> Result<Output> {
        let path = &args.file_path;
        let status = self.status(path).await;
        // `absent/../file` can be written, and cannot be read as it is spelled.
        let source = if status.size.is_some() { &status.real_path } else { path };
        let (original, is_absent) = match self.original(source).await {
            Ok(original) => (Some(original), false),
            Err(error) if is_fault(&error, NOT_FOUND) => (None, true),
            // What cannot be read cannot be compared with what the model saw.
            Err(error) if self.histories.has_seen(&self.host, &status.real_path).await? => return Err(error),
            // The write says what is wrong with it, such as that it is a folder.
            Err(_) => (None, false),
        };
        let knowledge = match &original {
            Some(original) => self.knowledge(&status, original).await?,
            None => Knowledge::Sufficient,
        };

        let Original { bytes: old, version, sha256: old_sha256 } = original.unwrap_or_default();
        let text = args.content.clone();
        let by_program = CallContext::current().program;
        let rewriting = blocking(move || {
            let rewritten = form::rewrite(&old, &text, by_program)?;
            Ok((Replacement::new(&old, rewritten.content), rewritten.note, form::is_text(&old)))
        });
        let (new, note, was_text) = rewriting.await.with_context(|| not_changed(path))?;
        // The same content again loses nothing.
        if old_sha256.as_ref() != Some(&new.sha256) {
            ensure_known(knowledge, was_text).with_context(|| not_changed(path))?;
        }

        let bytes = new.bytes.len();
        let knows_old_content = is_absent || version.is_some();
        let diff = if knows_old_content { new.diff } else { None };
        let request = files::Write {
            path: path.clone(),
            data: Data(new.bytes),
            expect: version,
            expect_absent: is_absent,
            escalate: args.escalate.clone(),
        };
        let created = self.host.call(request).await?.created;
        let replaced = if created { None } else { Some(Fingerprint::new(old_sha256, &status)) };
        self.record_written(path, new.sha256, replaced).await;
        let verb = if created { "Created" } else { "Overwrote" };
        let text = format!("{verb} {} ({bytes} bytes).{note}", path.display());
        let data = diff::with_diff(json!({ "created": created, "bytes": bytes }), diff);
        Ok(Output { data: Some(data), ..text.into() })
    }

    async fn try_edit(
        &self,
        path: &Path,
        escalate: Option<String>,
        edit: Arc<impl Fn(&[u8]) -> Result<Edited> + Send + Sync + 'static>,
    ) -> Result<Output> {
        let status = self.status(path).await;
        let original = self.original(path).await?;
        let Some(version) = original.version.clone() else {
            bail!(
                "{}: it has more than {} bytes; change it with a command, such as sed",
                not_changed(path),
                self.config.max_edit_bytes
            );
        };
        let knowledge = self.knowledge(&status, &original).await?;
        let replaced = Fingerprint::new(original.sha256.clone(), &status);

        let editing = blocking(move || {
            let mut edited = edit(&original.bytes)?;
            let new = Replacement::new(&original.bytes, std::mem::take(&mut edited.content));
            Ok((edited, new))
        });
        let (edited, new) = editing.await.with_context(|| not_changed(path))?;
        let request = files::Write {
            path: path.to_owned(),
            data: Data(new.bytes),
            expect: Some(version),
            expect_absent: false,
            escalate,
        };
        self.host.call(request).await?;
        // An edit shows the model nothing of what others have changed elsewhere in the file.
        if knowledge == Knowledge::Sufficient {
            self.record_written(path, new.sha256, Some(replaced)).await;
        }
        let data = json!({ "replacements": edited.lines.len(), "line": edited.lines.first() });
        let data = diff::with_diff(data, new.diff);
        let text = format!("Edited {}: {}", path.display(), edited.summary());
        Ok(Output { data: Some(data), ..text.into() })
    }

    async fn original(&self, path: &Path) -> Result<Original> {
        let mut chunks = self.host.stream(files::Read { path: path.to_owned() });
        let mut bytes = Vec::new();
        while bytes.len() <= self.config.max_edit_bytes {
            match chunks.next().await? {
                Next::Item(Data(more)) => bytes.extend_from_slice(&more),
                Next::Done(version) => {
                    return blocking(move || {
                        Ok(Original { sha256: Some(seen::sha256(&bytes)), version: Some(version), bytes })
                    })
                    .await;
                }
            }
        }
        Ok(Original { bytes, version: None, sha256: None })
    }

    async fn knowledge(&self, status: &Status, original: &Original) -> Result<Knowledge> {
        let present = Fingerprint::new(original.sha256.clone(), status);
        self.histories.knowledge(&self.host, &status.real_path, &present).await
    }

    async fn record_written(&self, path: &Path, sha256: String, replaced: Option<Fingerprint>) {
        let status = self.status(path).await;
        let content = Fingerprint::new(Some(sha256), &status);
        seen::record(&self.host, &Seen { path: status.real_path, content, read: None, replaced }).await;
    }
}

async fn until_written(path: &Path, attempt: impl AsyncFn() -> Result<Output>) -> Result<Output> {
    for _ in 0..ATTEMPTS {
        match attempt().await {
            Err(error) if is_fault(&error, CHANGED) => {}
            outcome => return outcome,
        }
    }
    bail!("{}: another program keeps writing to it; try again when that has finished", not_changed(path))
}

fn ensure_known(knowledge: Knowledge, is_text: bool) -> Result<()> {
    let problem = match knowledge {
        Knowledge::Sufficient => return Ok(()),
        Knowledge::Outdated => "it has changed since you last read or wrote it",
        Knowledge::PartlyRenewed => "it has changed, and you have read only a part of it since",
        Knowledge::NeverSeen => {
            "somebody else has written to it during this session, and you have not read it"
        }
    };
    if is_text {
        bail!(
            "{problem}. So that those changes are not lost, read all of it (not with a command) before you \
             write it, or edit only the part that you mean"
        );
    }
    bail!("{problem}. It is a binary file; if it really is to be replaced, remove it first")
}

fn is_fault(error: &anyhow::Error, code: &str) -> bool {
    error.downcast_ref::<Fault>().is_some_and(|fault| fault.code == code)
}

fn not_changed(path: &Path) -> String {
    format!("{} was not changed", path.display())
}
