//! The manual: its generated reference, and the links, length and examples of its hand-written pages.

mod examples;
mod help;
mod links;
mod page;
mod reference;

use self::page::Page;

/// The most words that the hand-written pages may have together.
const MAX_WORDS: usize = 25_000;

#[test]
fn the_hand_written_pages_are_short_enough() {
    let mut total = 0;
    for page in Page::hand_written() {
        let words = page.text.split_whitespace().count();
        println!("{words:6} {}", page.path);
        total += words;
    }
    println!("{total:6} words, of at most {MAX_WORDS}");
    assert!(total <= MAX_WORDS, "the hand-written pages have {total} words, and may have {MAX_WORDS}");
}
