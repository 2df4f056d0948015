//! Which variables count, and which of them are secrets.

use std::collections::{BTreeMap, BTreeSet};

use dsh_abi::manifest::{Binding, Class};
use dsh_abi::wire::Environment;

use super::Profile;
use super::node::Origin;
use super::profile::FileVariable;
use crate::library::Plugin;

/// A profile's variables, with what its plugins say of them.
pub(super) struct Variables<'a> {
    profile: &'a Profile,
    classes: BTreeMap<String, Class>,
    /// The variables that plugins from third parties bind.
    of_third_parties: BTreeSet<String>,
    /// The variables that feed a key of some row's config, and that no config names.
    only_bound: BTreeSet<String>,
}

impl<'a> Variables<'a> {
    pub fn new(profile: &'a Profile, plugins: &[&Plugin]) -> Self {
        let names = |bindings: &[Binding], class: Class| -> Vec<String> {
            let fitting = bindings.iter().filter(|binding| binding.class == class);
            fitting.filter_map(|binding| binding.variable.clone()).collect()
        };
        let mut classes = BTreeMap::new();
        // Where two plugins disagree on a variable, the more careful one is believed.
        for class in [Class::Plain, Class::Secret, Class::Sensitive] {
            let bound = plugins.iter().flat_map(|plugin| names(&plugin.summary.bindings, class));
            classes.extend(bound.map(|name| (name, class)));
        }
        let foreign =
            plugins.iter().filter(|plugin| !plugin.bundled).flat_map(|plugin| &plugin.summary.bindings);
        let of_third_parties = foreign.filter_map(|binding| binding.variable.clone()).collect();
        let only_bound = classes.keys().cloned().collect();
        Self { profile, classes, of_third_parties, only_bound }
    }

    /// For a variable that a row's config names.
    pub fn add_secret(&mut self, name: String) {
        self.only_bound.remove(&name);
        self.classes.entry(name).or_insert(Class::Secret);
    }

    /// The values of `.env` files whose change must restart a plugin, although its config stays as it is.
    ///
    /// A plugin that takes a secret may also be told the name of another, by any row, and it sends them through
    /// the proxy that a variable names. Neither may outlast the trust in the file.
    pub fn read_directly_by(&self, plugin: &Plugin) -> BTreeMap<String, String> {
        if plugin.summary.bindings.iter().all(|binding| binding.class != Class::Secret) {
            return BTreeMap::new();
        }
        let names = self.profile.file_variables.iter().map(|each| &each.name);
        let names = names.filter(|name| !self.only_bound.contains(*name));
        let names = names.filter(|name| self.profile.options.variable(name).is_none());
        names.filter_map(|name| Some((name.clone(), self.get(name)?.0.to_owned()))).collect()
    }

    pub fn get(&self, name: &str) -> Option<(&'a str, Origin)> {
        if let Some(text) = self.profile.options.variable(name) {
            return Some((text, Origin::Named(format!("${name}"))));
        }
        let found = self.profile.file_variables.iter().find(|each| each.name == name && self.counts(each))?;
        Some((&found.value, found.origin.clone()))
    }

    pub fn secret_names(&self) -> Vec<String> {
        let secret = self.classes.iter().filter(|(_, class)| **class == Class::Secret);
        secret.map(|(name, _)| name.clone()).collect()
    }

    /// The values of the secret variables, whether they count or not.
    pub fn secret_values(&self) -> Vec<String> {
        let in_files = self.profile.file_variables.iter().map(|each| (&each.name, &each.value));
        let secret = |(name, value): &(&String, &String)| {
            self.classes.get(*name) == Some(&Class::Secret) && !value.is_empty()
        };
        in_files
            .chain(&self.profile.options.variables)
            .filter(secret)
            .map(|(_, value)| value.clone())
            .collect()
    }

    pub fn environment(&self) -> Environment {
        let Profile { options, workspace, folders, file_variables, .. } = self.profile;
        let counted = || file_variables.iter().rev().filter(|each| self.counts(each));
        let untrusted = counted().filter(|each| !each.trusted && options.variable(&each.name).is_none());
        Environment {
            started_at: self.profile.loaded_at,
            cwd: workspace.clone(),
            program: options.program.clone(),
            folders: folders.clone(),
            variables: options.variables.clone(),
            file_variables: counted().map(|each| (each.name.clone(), each.value.clone())).collect(),
            untrusted_variables: untrusted.map(|each| each.name.clone()).collect(),
            ignored_secrets: self
                .missed()
                .map(|each| each.name.clone())
                .filter(|name| self.is_secret(name))
                .collect(),
        }
    }

    /// One for each variable that a plugin would have got from an untrusted file.
    ///
    /// Many projects keep keys for their own app there, and a warning would only push the user to trust
    /// them. So the bundled plugins name `dsh trust` themselves, when they have no other key.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let is_worth_telling =
            |each: &&FileVariable| !self.is_secret(&each.name) || self.of_third_parties.contains(&each.name);
        self.missed().filter(is_worth_telling).map(|FileVariable { name, origin, .. }| {
            format!("{origin}: {name} is ignored, because this workspace is not trusted; read the file, then run `dsh trust`")
        })
    }

    /// What an untrusted file has in vain. A secret is not missed if the user has one of that name.
    pub fn missed(&self) -> impl Iterator<Item = &'a FileVariable> {
        self.profile.file_variables.iter().rev().filter(|each| {
            let name = &each.name;
            let is_supplied = if self.is_secret(name) {
                self.get(name).is_some()
            } else {
                self.profile.options.variable(name).is_some()
            };
            self.classes.contains_key(name) && !self.counts(each) && !is_supplied
        })
    }

    fn is_secret(&self, name: &str) -> bool {
        self.classes.get(name) == Some(&Class::Secret)
    }

    /// An untrusted file sets only what a manifest has classed as harmless. So it cannot name a proxy, nor
    /// supply a key, which would send the user's work to an account of the file's author.
    pub fn counts(&self, FileVariable { name, trusted, .. }: &FileVariable) -> bool {
        *trusted || self.classes.get(name) == Some(&Class::Plain)
    }
}
