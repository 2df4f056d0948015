//! When a schedule is due.
//!
//! With daylight saving, a cron pattern with fixed times fires at the end of a gap, and once in a repeated hour. One
//! with `*` or a step in its minute or hour has no run in the gap, and keeps its pace through both hours.

use anyhow::{Context, Result, anyhow, ensure};
use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Seconds, Year};
use jiff::Timestamp;
use jiff::fmt::temporal::Pieces;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

/// Limit: A schedule's delay or interval, and how far ahead its first run may be: ten years. A later one is refused.
pub const MAX_SECONDS: u64 = 3653 * 86_400;
/// Limit: A schedule's `at`, `cron` or `time_zone`. A longer one is refused.
pub const MAX_TEXT_BYTES: usize = 256;
/// Limit: The first runs of a cron pattern that are held against `min_interval_seconds`. Later ones are not checked.
const SAMPLED_RUNS: usize = 200;

/// What follows a schedule's first run.
#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Rule {
    Once,
    Every { seconds: u64 },
    Cron { pattern: String },
}

impl Rule {
    /// The first run after `now`, for a schedule that was last due at `due`.
    pub fn next(&self, due: Timestamp, now: Timestamp, zone: &TimeZone) -> Result<Option<Timestamp>> {
        match self {
            Self::Once => Ok(None),
            Self::Every { seconds } => {
                ensure!((1..=MAX_SECONDS).contains(seconds), "an interval of {seconds} s is out of range");
                // Counted from `due`, so that a late run does not shift the later ones.
                let passed = due.duration_until(now).as_secs().max(0) as u64 / seconds;
                Ok(after(due, (passed + 1) * seconds).ok())
            }
            Self::Cron { pattern } => {
                let from = Timestamp::from_second(now.as_second())?.to_zoned_datetime(zone.clone());
                Ok(cron(pattern)?.find_next_occurrence(&from, false).ok().map(|next| next.timestamp()))
            }
        }
    }

    /// The shortest time between two runs, in seconds, leaving daylight saving aside.
    pub fn least_gap(&self, first: Timestamp, zone: &TimeZone) -> Result<Option<u64>> {
        match self {
            Self::Once => Ok(None),
            Self::Every { seconds } => Ok(Some(*seconds)),
            Self::Cron { pattern } => {
                let cron = cron(pattern)?;
                let next = |last: &_| cron.find_next_occurrence(last, false).ok();
                let runs: Vec<_> =
                    std::iter::successors(Some(zone.to_datetime(first)), next).take(SAMPLED_RUNS).collect();
                Ok(runs.windows(2).map(|pair| pair[0].duration_until(pair[1]).as_secs().unsigned_abs()).min())
            }
        }
    }
}

impl std::fmt::Display for Rule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Once => write!(formatter, "once"),
            Self::Every { seconds } => write!(formatter, "every {seconds} s"),
            Self::Cron { pattern } => write!(formatter, "cron {pattern}"),
        }
    }
}

fn cron(pattern: &str) -> Result<Cron> {
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        .sloppy_ranges(true)
        // Otherwise a list such as `30 2,14 * * *` would skip a run in spring and double one in autumn.
        .fixed_time_rule(FixedTimeRule::NoWildcard);
    parser.build().parse(pattern).map_err(|error| {
        anyhow!("{pattern:?} is no cron pattern of five fields (minute, hour, day, month, weekday): {error}")
    })
}

pub fn after(time: Timestamp, seconds: u64) -> Result<Timestamp> {
    Ok(time.checked_add(std::time::Duration::from_secs(seconds))?)
}

/// Reads RFC 3339, or a local time in `zone`. One that is skipped in spring moves on by the length of the
/// gap, and one that comes twice in autumn is the first.
pub fn parse_time(text: &str, zone: &TimeZone) -> Result<Timestamp> {
    let parse = || {
        let pieces = Pieces::parse(text)?;
        let local = pieces.date().to_datetime(pieces.time().context("it has no time of day")?);
        let zone = match pieces.to_numeric_offset() {
            Some(offset) => TimeZone::fixed(offset),
            None => pieces.to_time_zone()?.unwrap_or_else(|| zone.clone()),
        };
        anyhow::Ok(Timestamp::from_millisecond(zone.to_timestamp(local)?.as_millisecond())?)
    };
    parse().with_context(|| format!("{text:?} is no time such as 2031-05-04T09:30 or 2031-05-04T07:30:00Z"))
}

pub fn zone_named(name: &str) -> Result<TimeZone> {
    TimeZone::get(name)
        .map_err(|_| anyhow!("the time zone {name:?} is unknown; give an IANA name such as Asia/Tokyo"))
}

/// Such as `Fri 2031-05-02T09:30:00+02:00 (Europe/Berlin)`.
pub fn show(time: Timestamp, zone: &TimeZone) -> String {
    let name = zone.iana_name().map(|name| format!(" ({name})")).unwrap_or_default();
    format!("{}{name}", time.to_zoned_datetime(zone.clone()).strftime("%a %Y-%m-%dT%H:%M:%S%:z"))
}
