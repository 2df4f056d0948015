//! Works out what to write into a layer's file to set or unset one key.
//!
//! It reads only the key's own row, from whatever is sound in the files, so a mistake elsewhere does not stop it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use dsh_abi::control::Proposal;
use dsh_abi::manifest::Class;
use serde_json::{Map, Value, json};

use super::Located;
use super::editing::Editing;
use super::key::Key;
use super::layer::{Layer, parse_root, read_value, unquoted};
use super::merge::{Row, merge};
use super::node::{Node, Origin, Shape, Source};
use super::outline::Outline;
use super::stack::library_of;
use crate::spelling::suggestion;

/// The layers that count for the edited file.
struct Layers {
    earlier: Vec<Layer>,
    own: Layer,
    /// Why one of the earlier layers is missing.
    gap: Option<String>,
}

impl Layers {
    /// The row as the edited file leaves it.
    fn row(&self, id: &str) -> Result<Row> {
        if let Some(row) = merged_row(self.earlier.iter().chain([&self.own]), id) {
            return Ok(row);
        }
        self.check_whole()?;
        let rows = self.earlier.iter().chain([&self.own]).flat_map(Layer::rows);
        let ids = rows.filter(|(_, row)| row.get("use").is_some()).map(|(id, _)| id.as_str());
        bail!("there is no row `{id}` yet, and a new row needs `use`{}", suggestion(id, ids))
    }

    fn check_whole(&self) -> Result<()> {
        match &self.gap {
            Some(reason) => {
                bail!("the edit builds on a file that cannot be read, so mend that first: {reason}")
            }
            None => Ok(()),
        }
    }
}

impl Editing {
    /// With no `value`, the key is to be unset.
    pub fn propose(mut self, key: &str, value: Option<&str>) -> Result<Proposal> {
        let key = Key::parse(key)?;
        let proposal = match value {
            Some(text) => self.set(&key, text)?,
            None => self.unset(&key)?,
        };
        Ok(Proposal { needs_trust: self.trusted_uses.is_some(), ..proposal })
    }

    fn set(&mut self, key: &Key, text: &str) -> Result<Proposal> {
        let text = unquoted(text);
        let path = key.path();
        match path[..] {
            ["host", _, ..] => {
                self.write(&path, &text, &Outline::of_host(), Node::empty(Origin::Default), &[])
            }
            ["plugins", id, "use"] => self.set_plugin(id, &text),
            ["plugins", id, _, ..] => self.set_in_row(key, id, &text),
            _ => bail!("`{}` is a table; name one of its keys, as in loop.max_steps", path.join(".")),
        }
    }

    fn set_plugin(&mut self, id: &str, text: &str) -> Result<Proposal> {
        let layer = Layer::new(Node::from_json(&json!({ "plugins": { id: { "use": text } } }), &typed()))?;
        let row = merged_row([&layer], id).context("the row has no plugin")?;
        self.profile.find_plugin(&row).map_err(|reason| anyhow!(reason))?;
        let written = match library_of(text) {
            Some((library, name)) => {
                let path = self.rebased(library, &self.profile.options.path(library));
                name.map_or_else(|| path.clone(), |name| format!("{path}#{name}"))
            }
            None => text.to_owned(),
        };
        Ok(Proposal {
            path: owned(&["plugins", id, "use"]),
            value: Some(written.into()),
            ..Proposal::default()
        })
    }

    fn set_in_row(&mut self, key: &Key, id: &str, text: &str) -> Result<Proposal> {
        let path = key.path();
        let layers = self.layers()?;
        let located = self.locate(id.to_owned(), layers.row(id)?);
        if let (Err(reason), "config") = (&located.plugin, path[2]) {
            bail!("cannot check the config of row `{id}`: {reason}");
        }
        let outline = Outline::of_row(located.manifest());
        key.check_unambiguous(&outline)?;

        // A table that this file begins replaces the earlier one whole, so it must repeat that one's keys.
        let mut inherited = Node::empty(Origin::Default);
        if path.len() > 3 && layers.own.root().at(&path[..3]).is_none() {
            layers.check_whole()?;
            if let Some(table) = located.shown().get(path[2]) {
                inherited.set(&path[..3], table.clone());
            }
        }
        let bindings = located.manifest().into_iter().flat_map(|manifest| &manifest.bindings);
        let secrets: Vec<Vec<_>> = bindings
            .filter(|binding| binding.class == Class::Secret)
            .map(|binding| ["plugins", id, "config"].into_iter().chain(binding.key.split('.')).collect())
            .collect();
        let proposal = self.write(&path, text, &outline, inherited, &secrets)?;
        self.check_row_stays_valid(&located, &outline, &path, &proposal)?;
        Ok(proposal)
    }

    /// Checks the value and the keys that go with it. `outline` is that of the `[host]` table or the row at the
    /// start of `path`. `written` and `secrets` start at the file's root.
    fn write(
        &self,
        path: &[&str],
        text: &str,
        outline: &Outline,
        mut written: Node,
        secrets: &[Vec<&str>],
    ) -> Result<Proposal> {
        let depth = if path[0] == "host" { 1 } else { 2 };
        let table = &path[..=depth];
        let siblings: Vec<_> =
            written.at(table).into_iter().flat_map(Node::fields).map(|(key, _)| key.clone()).collect();
        let place = outline.find(path, depth, &[])?;
        let is_list = matches!(read_value(text, &Value::Null, &typed()).shape, Shape::List(_));
        let takes_text = place.allows("string") && !(is_list && place.allows("array"));
        let schema = if takes_text { json!({ "type": "string" }) } else { Value::Null };
        written.set(path, read_value(text, &schema, &typed()));

        let mut checked = written.clone();
        secrets.iter().for_each(|path| checked.mark_secret(path));
        let sibling_paths = siblings.iter().map(|key| [table, &[key.as_str()]].concat());
        for path in [path.to_vec()].into_iter().chain(sibling_paths) {
            let Some(node) = checked.at_mut(&path) else { continue };
            let place = outline.find(&path, depth, &[]).with_context(|| node.origin.to_string())?;
            self.check(&place, node, &path)?;
        }

        let is_in_masked_table =
            (1..path.len()).any(|end| checked.at(&path[..end]).is_some_and(Node::is_masked));
        let (value, checked_value) =
            written.take(path).zip(checked.take(path)).context("the key is empty")?;
        let mut inherited = None;
        if let (Some(written), Some(checked)) = (written.at(table), checked.at(table)) {
            if let Some((key, node)) = checked.fields().find(|(_, node)| node.has_secret()) {
                bail!(
                    "`{}` here would replace the table that has the secret `{key}` at {}, and dsh copies no secret; \
                     make the edit in that file, or move the secret to a variable",
                    table.join("."),
                    node.origin
                );
            }
            inherited = self.portable(written, checked).as_object().cloned();
        }
        Ok(Proposal {
            path: owned(path),
            value: Some(self.portable(&value, &checked_value)),
            inherited,
            secret: is_in_masked_table || checked_value.has_secret(),
            needs_trust: false,
        })
    }

    /// A preview cannot see a table that a later layer replaces, but in another folder that table counts.
    fn check_row_stays_valid(
        &self,
        located: &Located,
        outline: &Outline,
        path: &[&str],
        proposal: &Proposal,
    ) -> Result<()> {
        let (Some(place), ["plugins", _, "config", keys @ ..], Some(value)) =
            (outline.child("config"), path, &proposal.value)
        else {
            return Ok(());
        };
        let mut config = located.row.config.clone();
        if !located.row.is("enabled") || self.check(&place, &mut config.clone(), &path[..3]).is_err() {
            return Ok(());
        }
        config.set(keys, Node::from_json(value, &typed()));
        self.check(&place, &mut config, &path[..3])
    }

    fn check(&self, place: &Outline, node: &mut Node, path: &[&str]) -> Result<()> {
        let options = &self.profile.options;
        place.check(node, &path.join("."), &options.base, options.home())
    }

    fn unset(&mut self, key: &Key) -> Result<Proposal> {
        let text = self.profile.texts.get(&self.file)?.unwrap_or_default();
        let root = parse_root(&text, Source::plain(self.file.clone()).into())?;
        let layers = self.layers()?;
        let path = key.path();
        ensure!(path != ["plugins"], "`plugins` is a table; name a row or a key, as in loop.max_steps");
        // A key that the file has need not be a valid one. Taking it out may be the cure.
        let mut places = [path.clone()].into_iter().chain(key.literal_paths());
        let found = places.find(|path| root.at(path).is_some());
        match path[..] {
            ["plugins", id, ..] if found.is_none() || path.len() == 3 => {
                match layers.row(id).map(|row| self.locate(id.to_owned(), row)) {
                    Ok(located) => {
                        let outline = Outline::of_row(located.manifest());
                        key.check_unambiguous(&outline)?;
                        if found.is_none() {
                            outline.find(&path, 2, &[])?;
                        }
                    }
                    Err(error) if found.is_none() => return Err(error),
                    Err(_) => {}
                }
            }
            _ if found.is_none() => drop(Outline::of_host().find(&path, 1, &[])?),
            _ => {}
        }
        let path = found.unwrap_or(path);
        let inherited = if hides_other_keys(&layers, &path) { Some(Map::new()) } else { None };
        Ok(Proposal { path: owned(&path), inherited, ..Proposal::default() })
    }

    fn layers(&self) -> Result<Layers> {
        let salvaged = self.profile.salvage();
        let mut earlier = salvaged.layers;
        let Some(at) = earlier.iter().rposition(|layer| layer.file() == Some(&self.file)) else {
            bail!(salvaged.gap.map_or_else(|| "the file cannot be read".to_owned(), |gap| gap.reason));
        };
        let own = earlier.split_off(at).swap_remove(0);
        Ok(Layers { earlier, own, gap: salvaged.gap.filter(|gap| gap.before <= at).map(|gap| gap.reason) })
    }

    /// A value as the edited file must have it. `checked` is the same value with its paths made absolute.
    fn portable(&self, written: &Node, checked: &Node) -> Value {
        match &written.shape {
            Shape::Scalar(value) => match (value.as_str(), checked.as_str()) {
                (Some(written), Some(path)) if written != path => {
                    self.rebased(written, Path::new(path)).into()
                }
                _ => value.clone(),
            },
            Shape::List(items) => items
                .iter()
                .zip(checked.items())
                .map(|(item, checked)| self.portable(item, checked))
                .collect(),
            Shape::Table(table) => {
                let field = |(key, node): (&String, &Node)| {
                    (key.clone(), self.portable(node, checked.get(key).unwrap_or(node)))
                };
                table.iter().map(field).collect()
            }
        }
    }

    /// A relative path starts at its file. Within the workspace it stays relative, so that the file can be shared.
    fn rebased(&self, written: &str, absolute: &Path) -> String {
        if Path::new(written).starts_with("~") || Path::new(written).is_absolute() {
            return written.to_owned();
        }
        let workspace = &self.profile.workspace;
        let folder = self.file.parent().and_then(|folder| folder.strip_prefix(workspace).ok());
        match (folder, absolute.strip_prefix(workspace)) {
            (Some(folder), Ok(within)) if self.file != self.profile.user_config() => {
                let up: PathBuf = folder.components().map(|_| "..").collect();
                let start = if up.as_os_str().is_empty() { Path::new(".") } else { &up };
                start.join(within).display().to_string()
            }
            _ => absolute.display().to_string(),
        }
    }
}

/// Whether removing the row's table that holds `path` would bring back other keys of an earlier layer.
fn hides_other_keys(layers: &Layers, path: &[&str]) -> bool {
    let ["plugins", id, field, keys @ ..] = path else { return false };
    let Some(row) = merged_row(&layers.earlier, id) else { return false };
    let own_plugin = layers.own.root().at(&["plugins", id, "use"]).and_then(Node::as_str);
    let mut table = match *field {
        _ if keys.is_empty() => return false,
        "config" if own_plugin.is_some_and(|own| Some(own) != row.text("use")) => return false,
        "config" => row.config,
        _ => row.fields.get(field).cloned().unwrap_or_else(|| Node::empty(Origin::Default)),
    };
    table.take(keys);
    table.fields().next().is_some()
}

pub(super) fn merged_row<'a>(layers: impl IntoIterator<Item = &'a Layer>, id: &str) -> Option<Row> {
    let layers: Vec<_> = layers.into_iter().map(|layer| layer.with_rows(|other| other == id)).collect();
    merge(&layers).ok()?.rows.shift_remove(id)
}

/// The origin of the value that is being set. As for a flag, a relative path starts where the user is.
fn typed() -> Origin {
    Origin::Named("the new value".to_owned())
}

fn owned(path: &[&str]) -> Vec<String> {
    path.iter().map(|part| (*part).to_owned()).collect()
}
