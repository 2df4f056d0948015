//! Seatbelt, through macOS's `sandbox-exec`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::text;
use crate::fence::Fence;
use crate::processes::Launch;

/// The last rule that fits decides.
const START: &str = r#"(version 1)
(allow default)
(deny signal)
(allow signal (target same-sandbox))
(deny file-write*)
(allow file-write-data (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx" "/dev/dtracehelper"))
(allow file-write-data (subpath "/dev/fd") (regex #"^/dev/ttys[0-9]+$"))
"#;
const OFFLINE: &str = "(deny network*)\n(allow network* (local unix-socket) (remote unix-socket))\n";

pub fn wrap(mut launch: Launch, fence: &Fence) -> Result<Launch> {
    let (mut profile, mut args) = (START.to_owned(), Vec::new());
    // Paths go in as parameters, so that none can be read as a rule.
    let mut rule = |effect: &str, filter: &str, path: &Path| {
        profile += &format!("({effect} ({filter} (param \"P{}\")))\n", args.len());
        text(path).map(|path| args.push(format!("-DP{}={path}", args.len())))
    };
    fence.writable.iter().try_for_each(|folder| rule("allow file-write*", "subpath", folder))?;
    fence.exceptions().try_for_each(|path| rule("deny file-write*", "subpath", path))?;
    let mut fixed = fence.pinned().into_iter().chain(fence.writable.iter().map(PathBuf::as_path));
    fixed.try_for_each(|folder| rule("deny file-write-unlink", "literal", folder))?;
    profile += if fence.network { "" } else { OFFLINE };
    args.extend(["-p".to_owned(), profile, "--".to_owned(), text(&launch.program)?]);
    args.append(&mut launch.args);
    Ok(Launch { program: "/usr/bin/sandbox-exec".into(), args, ..launch })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_profile_allows_then_excepts_and_holds_no_path() {
        let scratch = tempfile::Builder::new().prefix("a\") (allow").tempdir().unwrap();
        let (root, own) = (scratch.path(), scratch.path().join(".config/dsh"));
        std::fs::create_dir_all(&own).unwrap();
        let fence = Fence { writable: vec![root.into()], own: vec![own, "/else".into()], ..Fence::default() };
        let launch = Launch { program: "/bin/ls".into(), args: vec!["-p".into()], ..Launch::default() };
        let rules = r#"(allow file-write* (subpath (param "P0")))
(deny file-write* (subpath (param "P1")))
(deny file-write-unlink (literal (param "P2")))
(deny file-write-unlink (literal (param "P3")))
"#;
        let paths = ["", "/.config/dsh", "/.config", ""].iter().enumerate();
        let mut expected: Vec<_> =
            paths.map(|(at, rest)| format!("-DP{at}={}{rest}", root.display())).collect();
        expected.extend(["-p", &[START, rules, OFFLINE].concat(), "--", "/bin/ls", "-p"].map(str::to_owned));
        assert_eq!(wrap(launch, &fence).unwrap().args, expected);
    }
}
