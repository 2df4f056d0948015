//! The `read`, `write` and `edit` tools, and `str_replace_editor`.

mod diff;
mod edit;
mod editor;
mod page;
mod replace;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use dsh_sdk::{Host, Next, Plugin, Stream};
use dsh_services::CallContext;
use dsh_services::content::{Block, MAX_IMAGE_BYTES, image_type};
use dsh_services::files::{self, CHANGED, Data, Files, Version};
use dsh_services::tools::{Output, Tool};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

use edit::Edited;
use page::{Limits, Pager};

dsh_sdk::export!(
    Plugin::new("tool-fs", start)
        .description("The read, write and edit tools")
        .injects::<Files>()
        .writes("the files that the model names, through the `files` service")
        .without_io()
        .unmappable()
);

/// How often an edit starts again because somebody else wrote first.
const EDIT_ATTEMPTS: usize = 20;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Config {
    /// The most lines that `read` gives at once.
    #[schemars(range(min = 1))]
    max_lines: u64,
    /// The most characters that `read` gives of a line.
    #[schemars(range(min = 1))]
    max_line_chars: usize,
    /// The most bytes of lines that `read` gives at once. Keep it below the cap on a tool's result.
    max_read_bytes: usize,
    /// The size of the largest file that a program can `read`. Keep it within the cap on a program's result.
    max_program_bytes: usize,
    /// The size of the largest file that `edit` takes, in bytes.
    max_edit_bytes: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            max_lines: 2000,
            max_line_chars: 2000,
            max_read_bytes: 48_000,
            max_program_bytes: 4_000_000,
            max_edit_bytes: 16_000_000,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
struct ReadArgs {
    file_path: PathBuf,
    /// The first line, from 1.
    offset: Option<u64>,
    /// How many lines.
    limit: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
struct WriteArgs {
    file_path: PathBuf,
    content: String,
    /// Only for a file outside the sandbox: why it must change. The user is asked.
    escalate: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
struct EditArgs {
    file_path: PathBuf,
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
    /// Only for a file outside the sandbox: why it must change. The user is asked.
    escalate: Option<String>,
}

struct FileTools {
    host: Host,
    config: Config,
    /// Makes the changes of different sessions take turns, so that none reads another's half done.
    changing: Mutex<()>,
}

impl FileTools {
    async fn read(&self, args: ReadArgs) -> Result<Output> {
        let failure = || format!("cannot read {}", args.file_path.display());
        if CallContext::current().program {
            return self.read_plainly(&args).await.with_context(failure);
        }
        let most = self.config.max_lines;
        let mut pager = Pager::new(Limits {
            first: args.offset.unwrap_or(1).max(1),
            lines: args.limit.filter(|&limit| limit > 0).map_or(most, |limit| limit.min(most)),
            line_chars: self.config.max_line_chars,
            bytes: self.config.max_read_bytes,
        });
        let mut chunks = self.host.stream(files::Read { path: args.file_path.clone() });
        let mut is_first = true;
        while pager.wants_more() {
            match chunks.next().await? {
                Next::Item(Data(bytes)) => match image_type(&bytes).filter(|_| is_first) {
                    Some(kind) => return image(kind, bytes, chunks).await.with_context(failure),
                    None => pager.feed(&bytes).with_context(failure)?,
                },
                Next::Done(_) => pager.end().with_context(failure)?,
            }
            is_first = false;
        }
        Ok(pager.finish().with_context(failure)?.into())
    }

    /// A program may write back what it has read, so it gets all of the text, or none.
    async fn read_plainly(&self, ReadArgs { file_path, offset, limit }: &ReadArgs) -> Result<Output> {
        let (mut bytes, mut chunks) = (Vec::new(), self.host.stream(files::Read { path: file_path.clone() }));
        let most = self.config.max_program_bytes;
        while let Next::Item(Data(more)) = chunks.next().await? {
            if let Some(kind) = image_type(&more).filter(|_| bytes.is_empty()) {
                return image(kind, more, chunks).await;
            }
            bytes.extend(more);
            ensure!(bytes.len() <= most, "it has more than {most} bytes; use a command, such as head or awk");
        }
        let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure_text(text.as_bytes())?;
        ensure!(!malformed, "it is not valid {}; iconv reads other encodings", encoding.name());
        let lines = text.split_inclusive('\n').skip(offset.unwrap_or(1).saturating_sub(1).try_into()?);
        let count = limit.filter(|&limit| limit > 0).map_or(Ok(usize::MAX), usize::try_from)?;
        Ok(lines.take(count).collect::<String>().into())
    }

    async fn write(&self, WriteArgs { file_path: path, content, escalate }: WriteArgs) -> Result<Output> {
        let _turn = self.changing.lock().await;
        let old = self.whole(&path, diff::MAX_FILE_BYTES).await;
        let (bytes, diff) =
            (content.len(), diff::unified(old.as_ref().map_or(&[], |(old, _)| old), content.as_bytes()));
        let request =
            files::Write { path: path.clone(), data: Data(content.into_bytes()), expect: None, escalate };
        let created = self.host.call(request).await?.created;
        let text =
            format!("{} {} ({bytes} bytes).", if created { "Created" } else { "Overwrote" }, path.display());
        let diff = diff.filter(|_| created || old.is_ok());
        Ok(Output { data: Some(json!({ "created": created, "bytes": bytes, "diff": diff })), ..text.into() })
    }

    async fn edit(
        &self,
        EditArgs { file_path, old_string, new_string, replace_all, escalate }: EditArgs,
    ) -> Result<Output> {
        let edit = |content: &[u8]| edit::edit(content, &old_string, &new_string, replace_all == Some(true));
        self.change(&file_path, escalate, edit).await
    }

    async fn change(
        &self,
        file: &Path,
        escalate: Option<String>,
        edit: impl Fn(&[u8]) -> Result<Edited>,
    ) -> Result<Output> {
        let _turn = self.changing.lock().await;
        let path = file.display();
        for _ in 0..EDIT_ATTEMPTS {
            let (content, version) = self.whole(file, self.config.max_edit_bytes).await?;
            let edited = edit(&content).with_context(|| format!("{path} was not changed"))?;
            let diff = diff::unified(&content, &edited.content);
            let data = Some(
                json!({ "replacements": edited.lines.len(), "line": edited.lines.first(), "diff": diff }),
            );
            let text = format!("Edited {path}: {}", edited.summary());
            let write = files::Write {
                path: file.to_owned(),
                data: Data(edited.content),
                expect: Some(version),
                escalate: escalate.clone(),
            };
            match self.host.call(write).await {
                Ok(_) => return Ok(Output { data, ..text.into() }),
                Err(fault) if fault.code == CHANGED => {}
                Err(fault) => return Err(fault.into()),
            }
        }
        bail!("{path} was not changed: another program keeps writing to it; try again when that has finished")
    }

    async fn whole(&self, path: &Path, most: usize) -> Result<(Vec<u8>, Version)> {
        let (mut content, mut chunks) = (Vec::new(), self.host.stream(files::Read { path: path.to_owned() }));
        loop {
            match chunks.next().await? {
                Next::Item(Data(bytes)) => content.extend_from_slice(&bytes),
                Next::Done(version) => return Ok((content, version)),
            }
            ensure!(
                content.len() <= most,
                "{} was not changed: it has more than {most} bytes; change it with a command, such as sed",
                path.display()
            );
        }
    }
}

/// Reads the `rest` of an image, but no more than shows that it is too large.
async fn image(kind: &str, mut bytes: Vec<u8>, mut rest: Stream<Data, Version>) -> Result<Output> {
    while bytes.len() <= MAX_IMAGE_BYTES
        && let Next::Item(Data(more)) = rest.next().await?
    {
        bytes.extend(more);
    }
    let label = Block::text(format!("[An image: {kind}, {} bytes.]", bytes.len()));
    Ok(Output { content: vec![label, Block::image(&bytes)?], ..Output::default() })
}

/// Refuses a file that has a NUL near its start, which is how git tells binary from text.
fn ensure_text(start: &[u8]) -> Result<()> {
    ensure!(
        !start[..start.len().min(8000)].contains(&0),
        "it is a binary file, or text in UTF-32 or in UTF-16 without a byte order mark; \
         use a command, such as file, xxd or iconv"
    );
    Ok(())
}

async fn start(host: Host, config: Config) -> Result<()> {
    let tools = Rc::new(FileTools { host: host.clone(), config, changing: Mutex::new(()) });
    let [reader, writer, editor] = [(); 3].map(|()| Rc::clone(&tools));
    Tool::new(
        "read",
        "Reads a text file or an image. Each line starts with its number and a tab, which are not in the file.",
    )
.read_only()
    .describe_for_programs("Reads a file's whole text, without line numbers, or an image. offset and limit are in lines, from 1.")
    .add(&host, async move |args| reader.read(args).await);
    Tool::new("write", "Creates or overwrites a file, and makes its folders.")
        .confined()
        .add(&host, async move |args| writer.write(args).await);
    Tool::new(
        "edit",
        "Replaces exact text in a file. old_string must occur once, unless replace_all is true.",
    )
    .confined()
    .add(&host, async move |args| editor.edit(args).await);
    editor::add_tool(&host, tools);
    Ok(())
}
