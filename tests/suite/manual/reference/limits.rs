//! The fixed limits. Each value comes from its constant's literal, and its unit from the constant's name.

use super::marks::Marks;
use super::{escaped, grouped, link};
use crate::generated::{read, table};

const SECOND: u64 = 1000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// In milliseconds, the largest first.
const TIMES: [(u64, &str); 5] = [(DAY, "days"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s"), (1, "ms")];
const SIZES: [(u64, &str); 7] = [
    (1 << 30, "GiB"),
    (1_000_000_000, "GB"),
    (1 << 20, "MiB"),
    (1_000_000, "MB"),
    (1000, "kB"),
    (1 << 10, "KiB"),
    (1, "bytes"),
];

pub fn heading(marks: &Marks) -> String {
    format!("Limits of `{}`", marks.name())
}

pub fn section(crates: &[Marks]) -> Vec<String> {
    let crates = Vec::from_iter(crates.iter().filter(|it| !it.limits.is_empty()));
    let index = Vec::from_iter(crates.iter().map(|it| link(&format!("`{}`", it.name()), &heading(it))));
    let mut blocks = vec![
        "These are fixed. Those that you can change are among the [plugins' settings](#plugins). \
        A kB is 1,000 bytes, and a KiB 1,024."
            .to_owned(),
        index.join(" · "),
    ];
    for marks in crates {
        let manifest: toml::Table = read(&format!("{}/Cargo.toml", marks.folder)).parse().unwrap();
        let about = manifest["package"].get("description").and_then(toml::Value::as_str);
        let row = |(description, declaration): &(String, String)| {
            let Some(value) = value(declaration) else {
                panic!(
                    "in {}, a limit must be a constant of literals, `*` and `<<`: {declaration}",
                    marks.folder
                )
            };
            vec![value.replace(' ', "\u{a0}"), escaped(description)]
        };
        blocks.push(format!("### {}", heading(marks)));
        blocks.extend(about.map(|about| format!("{}.", escaped(about))));
        blocks.push(table(&["Limit", "Of what, and what happens past it"], marks.limits.iter().map(row)));
    }
    blocks
}

/// The value of a constant with its unit, such as `4 MiB`.
fn value(declaration: &str) -> Option<String> {
    let (name, expression) = declaration.split_once("const ")?.1.split_once('=')?;
    if let Some((_, call)) = expression.split_once("Duration::from_") {
        let (unit, argument) = call.trim_end().strip_suffix(')')?.split_once('(')?;
        let units = [("millis", 1), ("secs", SECOND), ("mins", MINUTE), ("hours", HOUR)];
        let (_, milliseconds) = units.into_iter().find(|(name, _)| *name == unit)?;
        return Some(in_largest_unit(evaluate(argument)? * milliseconds, &TIMES));
    }
    let number = evaluate(expression)?;
    Some(match name.split(':').next()?.trim().rsplit('_').next()? {
        "BYTES" => in_largest_unit(number, &SIZES),
        "MS" => in_largest_unit(number, &TIMES),
        "SECONDS" => in_largest_unit(number * SECOND, &TIMES),
        "MINUTES" => in_largest_unit(number * MINUTE, &TIMES),
        "CHARS" => format!("{} characters", grouped(number)),
        "PERCENT" => format!("{number}%"),
        _ => grouped(number),
    })
}

fn evaluate(expression: &str) -> Option<u64> {
    if let Some((base, shift)) = expression.split_once("<<") {
        return Some(evaluate(base)? << evaluate(shift)?);
    }
    let literal = |text: &str| text.trim().trim_end_matches(".0").replace('_', "").parse::<u64>().ok();
    expression.split('*').map(literal).product()
}

fn in_largest_unit(number: u64, units: &[(u64, &str)]) -> String {
    let (size, unit) = units.iter().find(|(size, _)| number.is_multiple_of(*size)).unwrap();
    let count = number / size;
    format!("{} {}", grouped(count), if count == 1 && *unit == "days" { "day" } else { unit })
}

#[test]
fn a_value_is_read_from_its_literal_and_its_name() {
    let cases = [
        ("const MAX_BYTES: u64 = 4 << 20", Some("4 MiB")),
        ("pub const MAX_TOTAL_BYTES: usize = 256_000", Some("256 kB")),
        ("const MAX_BYTES: usize = 256 * 1024", Some("256 KiB")),
        ("const AGE: Duration = Duration::from_secs(7 * 24 * 3600)", Some("7 days")),
        ("const TIMEOUT_SECONDS: f64 = 600.0", Some("10 min")),
        ("export const MAX_CHARS = 1_300_000", Some("1,300,000 characters")),
        ("const MAX_ROWS: usize = OTHER + 1", None),
        ("fn limit() {", None),
    ];
    for (declaration, expected) in cases {
        assert_eq!(value(declaration).as_deref(), expected, "{declaration}");
    }
}
