//! The profiles that a dump can be compared with.

use anyhow::{Context, Result};

use super::selection::Other;
use super::stack::is_path;
use super::{Options, Profile};

impl Profile {
    /// The bundled profile of this one's name, or else `default`, with no file, variable or flag of the user's.
    pub(crate) fn bundled(&self) -> Result<Other> {
        let is_bundled =
            |name: &String| !is_path(name) && self.catalog.profiles.join(format!("{name}.toml")).is_file();
        let mut bundled = self.without_flags(self.options.profile.clone().filter(is_bundled));
        bundled.options.safe = true;
        bundled.bare = true;
        bundled.read()?;
        bundled.file_variables.clear();
        // `~` must still lead to the same folder.
        bundled.options.variables.retain(|name, _| ["HOME", "USERPROFILE"].contains(&name.as_str()));
        Ok(Other { name: "the bundled profile".to_owned(), resolved: bundled.resolve_for_dump()? })
    }

    /// What `dsh --profile NAME` would boot: with the user's files and variables, but none of this run's flags.
    pub(crate) fn other(&self, name: &str) -> Result<Other> {
        let mut other = self.without_flags(Some(name.to_owned()));
        let resolved = other.read().and_then(|()| other.resolve_for_dump());
        Ok(Other { name: name.to_owned(), resolved: resolved.with_context(|| format!("--diff {name}"))? })
    }

    fn without_flags(&self, profile: Option<String>) -> Self {
        let options = Options { profile, ..self.options.without_changes() };
        Self { options, flags: Vec::new(), ..self.clone() }
    }
}
