//! Which variables count, and which of them are secrets.

use std::collections::{BTreeMap, BTreeSet};

use dsh_abi::manifest::{Binding, Class, Manifest};
use dsh_abi::wire::Environment;

use super::Profile;
use super::node::Origin;
use super::profile::FileVariable;

/// A profile's variables, with what its plugins say of them.
pub(super) struct Variables<'a> {
    profile: &'a Profile,
    classes: BTreeMap<String, Class>,
    /// Secrets in an untrusted file that belong with an address there, which is ignored. They would
    /// go to another address than they were meant for.
    stranded: BTreeSet<String>,
}

impl<'a> Variables<'a> {
    pub fn new(profile: &'a Profile, manifests: &[&Manifest]) -> Self {
        let names = |bindings: &[Binding], class: Class| -> Vec<String> {
            let fitting = bindings.iter().filter(|binding| binding.class == class);
            fitting.filter_map(|binding| binding.variable.clone()).collect()
        };
        let mut classes = BTreeMap::new();
        // Where two plugins disagree on a variable, the more careful one is believed.
        for class in [Class::Plain, Class::Secret, Class::Sensitive] {
            let bound = manifests.iter().flat_map(|manifest| names(&manifest.bindings, class));
            classes.extend(bound.map(|name| (name, class)));
        }
        // Nothing is ignored where the process has the same address.
        let ignored = |name: &String| {
            let own = profile.options.variable(name);
            let mut in_files = profile.file_variables.iter();
            in_files.any(|each| !each.trusted && each.name == *name && Some(&*each.value) != own)
        };
        let misled =
            manifests.iter().filter(|each| names(&each.bindings, Class::Sensitive).iter().any(ignored));
        let stranded = misled.flat_map(|manifest| names(&manifest.bindings, Class::Secret)).collect();
        Self { profile, classes, stranded }
    }

    /// For a variable that a row's config names.
    pub fn add_secret(&mut self, name: String) {
        self.classes.entry(name).or_insert(Class::Secret);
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
            cwd: workspace.clone(),
            program: options.program.clone(),
            folders: folders.clone(),
            variables: options.variables.clone(),
            file_variables: counted().map(|each| (each.name.clone(), each.value.clone())).collect(),
            untrusted_variables: untrusted.map(|each| each.name.clone()).collect(),
        }
    }

    /// One for each variable that a plugin would have got from an untrusted file.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let missed = |each: &&FileVariable| {
            let wanted = self.classes.contains_key(&each.name);
            wanted && !self.counts(each) && self.profile.options.variable(&each.name).is_none()
        };
        self.profile.file_variables.iter().rev().filter(missed).map(|FileVariable { name, origin, .. }| {
            format!("{origin}: {name} is ignored, because this workspace is not trusted; read the file, then run `dsh trust`")
        })
    }

    /// An untrusted file sets only what a manifest has classed as harmless to set. So it cannot, say,
    /// name a proxy.
    fn counts(&self, FileVariable { name, trusted, .. }: &FileVariable) -> bool {
        let harmless = matches!(self.classes.get(name), Some(Class::Plain | Class::Secret));
        *trusted || harmless && !self.stranded.contains(name)
    }
}
