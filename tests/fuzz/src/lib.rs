//! A seeded mutation loop for the unit tests of parsers.
//!
//! It makes a few hundred rounds, or as many as fit in `DSH_FUZZ_SECONDS`. Each has a seed of its own,
//! counted from `DSH_SEED`, so a failure comes again in the first round with the seed that it printed.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

pub use fastrand::Rng;

const QUICK_ROUNDS: u64 = 300;
const MAX_BYTES: usize = 64 << 10;

/// What means something to some parser, with a `¦` between each two.
const MARKS: &str = "\n¦\r¦\r\n¦\n\n¦ ¦\t¦\0¦\u{1b}[1m¦\u{85}¦\u{a0}¦\u{feff}¦\u{2028}¦\u{3000}¦\u{301}¦水¦🙂¦İ¦：¦“¦\
    \"¦'¦\\¦#¦=¦:¦,¦.¦-¦---¦|¦> ¦*¦**¦_¦`¦```¦~~¦[¦]¦{¦}¦(¦)¦<¦&a ¦*a¦!¦$¦\\ud800";
/// What may take the place of a word, a number or a string.
const VALUES: &str = "¦0¦1¦2¦-1¦1.5¦1e999¦4294967296¦18446744073709551615¦null¦true¦[]¦{}¦\"\"¦\"水\"¦[null]";

/// Calls `check` with mutations of `samples`. A panic in it is a finding.
pub fn fuzz(samples: &[impl AsRef<[u8]>], mut check: impl FnMut(&[u8], &mut Rng)) {
    let samples: Vec<_> = samples.iter().map(AsRef::as_ref).collect();
    rounds(|random| {
        let mut input = samples[random.usize(..samples.len())].to_vec();
        for _ in 0..1 << random.u8(..4) {
            mutate(&mut input, samples[random.usize(..samples.len())], random);
        }
        let outcome = catch_unwind(AssertUnwindSafe(|| check(&input, random)));
        assert!(outcome.is_ok(), "the input was \"{}\"", input.escape_ascii());
    });
}

/// As [`fuzz`], for a parser of text.
pub fn fuzz_text(samples: &[&str], mut check: impl FnMut(&str, &mut Rng)) {
    fuzz(samples, |bytes, random| check(&String::from_utf8_lossy(bytes), random));
}

/// Calls `round` with one generator after another, for a test that makes up its own input.
pub fn rounds(mut round: impl FnMut(&mut Rng)) {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let (first, time) =
        (number("DSH_SEED").unwrap_or(0), number("DSH_FUZZ_SECONDS").map(Duration::from_secs));
    let (began, mut seed, mut slowest) = (Instant::now(), first, (Duration::ZERO, first));
    while time.map_or(seed - first < QUICK_ROUNDS, |time| began.elapsed() < time) {
        let start = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| round(&mut Rng::with_seed(seed))));
        assert!(outcome.is_ok(), "it failed with DSH_SEED={seed}");
        slowest = slowest.max((start.elapsed(), seed));
        seed += 1;
    }
    println!("{} rounds; the slowest took {:.0?}, with DSH_SEED={}", seed - first, slowest.0, slowest.1);
}

/// Cuts `bytes` as a network might.
pub fn pieces<'a>(mut bytes: &'a [u8], random: &mut Rng) -> Vec<&'a [u8]> {
    let longest = [1, 7, 900][random.usize(..3)];
    std::iter::from_fn(|| bytes.split_off(..random.usize(1..=longest).min(bytes.len().max(1)))).collect()
}

fn mutate(input: &mut Vec<u8>, other: &[u8], random: &mut Rng) {
    let one_of = |list: &'static str, random: &mut Rng| {
        list.split('¦').nth(random.usize(..list.split('¦').count())).unwrap().as_bytes().to_vec()
    };
    let at = random.usize(..=input.len());
    let span = at..input.len().min(at + random.usize(1..9));
    let line = line_at(input, at);
    let (place, new) = match random.u8(..12) {
        0 => (at..input.len().min(at + 1), vec![random.u8(..)]),
        1 => (span, Vec::new()),
        2 => (at..input.len(), Vec::new()),
        3 | 4 => (at..at, one_of(MARKS, random)),
        5 => (line.start..line.start, one_of(MARKS, random)),
        6 => (at..at, input[span].repeat(1 << random.u8(..11))),
        7 => (line, Vec::new()),
        8 => (
            line.start..line.start,
            other[line_at(other, random.usize(..=other.len()))].repeat(random.usize(1..4)),
        ),
        9 => (value_at(input, at), other[value_at(other, random.usize(..=other.len()))].to_vec()),
        _ => (value_at(input, at), one_of(VALUES, random)),
    };
    input.splice(place, new);
    input.truncate(MAX_BYTES);
}

/// The line around `at`, with the line breaks after it.
fn line_at(bytes: &[u8], at: usize) -> Range<usize> {
    let start = bytes[..at].iter().rposition(|byte| *byte == b'\n').map_or(0, |before| before + 1);
    let end = at + bytes[at..].iter().take_while(|byte| **byte != b'\n').count();
    start..end + bytes[end..].iter().take_while(|byte| **byte == b'\n').count()
}

/// What follows the next `:` or `=`. Another value there tends to leave the syntax whole.
fn value_at(bytes: &[u8], at: usize) -> Range<usize> {
    let start = bytes[at..].iter().position(|byte| b":=".contains(byte)).map_or(at, |to| at + to + 1);
    start..start + bytes[start..].iter().take_while(|byte| !b",}\n".contains(byte)).count()
}
