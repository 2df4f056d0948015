//! A PDF's text, from `pdftotext`. It runs as a command, so a hostile file meets its parser only in the sandbox.

use std::path::Path;

use anyhow::{Result, bail, ensure};
use dsh_sdk::{Fault, Host, Next};
use dsh_services::processes::{Activity, Exit, NOT_FOUND, Run, Spawn};
use dsh_text::one_line;

const MARK: &[u8] = b"%PDF-";
/// Readers look this far for the mark.
const MAX_LEAD_BYTES: usize = 1024;
/// Limit: `pdftotext`, when `read` is given a PDF. Past it, the call fails.
const TIMEOUT_MS: u64 = 60_000;
/// Limit: The text of a PDF. Past it, `read` fails.
const MAX_TEXT_BYTES: usize = 16_000_000;
const MAX_COMPLAINT_CHARS: usize = 300;
const PAGE_END: char = '\x0c';
const IN_PARTS: &str = "run `pdftotext -f FIRST -l LAST FILE -` for some of its pages";
const NOT_INSTALLED: &str = "it is a PDF, and `pdftotext` is not installed. It comes in the package poppler-utils, \
    or poppler in Homebrew. Ask the user for that, or extract the text with a library such as Python's pypdf";

/// Whether a file with this path and this `start` is one. A text about PDFs may have the mark further in.
pub fn is_pdf(path: &Path, start: &[u8]) -> bool {
    let is_named_so = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdf"));
    let lead = &start[..start.len().min(MAX_LEAD_BYTES)];
    memchr::memmem::find(lead, MARK).is_some_and(|at| at == 0 || is_named_so)
}

/// The text of the file at an absolute path, with a heading for each page.
pub async fn text(host: &Host, path: &Path) -> Result<String> {
    let text = extract(host, path).await?;
    ensure!(
        !text.trim().is_empty(),
        "it is a PDF without text, such as a scan. Make images of its pages with `pdftoppm -png`, and read those"
    );
    let pages: Vec<_> = text.split_terminator(PAGE_END).collect();
    let with_heading = |(index, page): (usize, &&str)| {
        let page = if page.trim().is_empty() { "[It has no text.]" } else { page.trim_end() };
        format!("[Page {} of {}]\n{page}\n", index + 1, pages.len())
    };
    Ok(pages.iter().enumerate().map(with_heading).collect())
}

async fn extract(host: &Host, path: &Path) -> Result<String> {
    let run = Run {
        program: "pdftotext".to_owned(),
        args: ["-layout", "-enc", "UTF-8", &path.to_string_lossy(), "-"].map(str::to_owned).into(),
        timeout_ms: Some(TIMEOUT_MS),
        read_only: true,
        // Its sandbox is not that of the session's commands, which would otherwise be replaced.
        helper: true,
        ..Run::default()
    };
    let mut call = host.stream(Spawn { run, separate_stderr: true, ..Spawn::default() });
    let mut text = String::new();
    let mut complaint = String::new();
    loop {
        match call.next().await {
            Ok(Next::Item(Activity::Stdout { text: piece })) => text += &piece,
            Ok(Next::Item(Activity::Stderr { text: piece })) => {
                complaint = one_line(&piece, MAX_COMPLAINT_CHARS)
            }
            Ok(Next::Item(_)) => {}
            Ok(Next::Done(Exit { timed_out: true, .. })) => {
                bail!("it is a PDF that takes too long; {IN_PARTS}")
            }
            Ok(Next::Done(Exit { code: Some(0), .. })) => return Ok(text),
            Ok(Next::Done(_)) => {
                bail!("it is a PDF that is damaged or needs a password. pdftotext says: {complaint}")
            }
            Err(Fault { code, .. }) if code == NOT_FOUND => bail!(NOT_INSTALLED),
            Err(fault) => bail!("it is a PDF, and pdftotext could not be run: {fault}"),
        }
        ensure!(
            text.len() <= MAX_TEXT_BYTES,
            "it is a PDF with more than {MAX_TEXT_BYTES} bytes of text; {IN_PARTS}"
        );
    }
}
