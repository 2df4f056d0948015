//! Markdown and coloured code as data, which the page turns into elements. Nothing here makes markup.

mod colors;
mod links;
mod repair;
mod stream;
#[cfg(test)]
mod tests;
mod tree;

use pulldown_cmark::{Options, Parser};

pub use self::colors::{Color, color_code, color_diff};
pub use self::stream::{Partial, render_partial};
pub use self::tree::Node;

/// How many more table cells than bytes a text may have. The parser fills short rows up, so a small text can ask
/// for very many.
const SPARE_CELLS: usize = 1000;

/// The blocks of a whole text.
pub fn render(text: &str) -> Vec<Node> {
    let text = with_line_feeds(text);
    let source = Source::new(&text);
    let blocks = tree::build(source.parser(), source.is_masked);
    blocks.unwrap_or_else(|| vec![Node::verbatim(text)])
}

fn with_line_feeds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// A text as the parser gets it. It has the same number of lines as the original.
struct Source {
    text: String,
    is_masked: bool,
    options: Options,
}

impl Source {
    fn new(original: &str) -> Self {
        let mut text = repair::indent_fences(original);
        let mut options = Options::ENABLE_TASKLISTS | Options::ENABLE_STRIKETHROUGH;
        options.set(Options::ENABLE_TABLES, repair::most_cells(&text) <= text.len() + SPARE_CELLS);
        let is_masked = repair::can_mask(&text);
        if is_masked {
            text = repair::mask(&text);
        }
        Self { text, is_masked, options }
    }

    fn parser(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, self.options)
    }
}
