//! The date where the user is.

use std::path::Path;

use dsh_sdk::Environment;
use jiff::Timestamp;
use jiff::tz::TimeZone;

/// The local date, as `2031-12-24`, at a time in milliseconds since 1970.
pub fn local(time: u64, environment: &Environment) -> Option<String> {
    let time = Timestamp::from_millisecond(time.try_into().ok()?).ok()?;
    let date = zone(environment).unwrap_or(TimeZone::UTC).to_datetime(time);
    Some(format!("{:04}-{:02}-{:02}", date.year(), date.month(), date.day()))
}

/// On Unix it reads one file. `TimeZone::system` would first list all zones, which a launch has no time for.
///
/// Variable `TZ`: The time zone of the prompt's date, and of schedules that name none.
fn zone(environment: &Environment) -> Option<TimeZone> {
    if cfg!(windows) {
        return Some(TimeZone::system());
    }
    let variable = |name: &str| environment.variables.get(name).map(String::as_str);
    let name = variable("TZ").unwrap_or("/etc/localtime").trim_start_matches(':');
    let file = Path::new(variable("TZDIR").unwrap_or("/usr/share/zoneinfo")).join(name);
    if file.is_file() {
        TimeZone::tzif(name, &std::fs::read(file).ok()?).ok()
    } else {
        TimeZone::posix(name).ok()
    }
}
