//! `storage`: keys and values for each row, in a file for each of its scopes.
//!
//! The files are in this row's data folder, unencrypted, and stay when a plugin is removed.

mod file;

use std::rc::Rc;

use anyhow::ensure;
use dsh_sdk::control::Identity;
use dsh_sdk::{Fault, Host, Items, NoConfig, Plugin, Result, blocking};
use dsh_services::CallContext;
use dsh_services::storage::{
    Delete, Get, List, MAX_DEPTH, MAX_KEY_BYTES, MAX_VALUE_BYTES, Scope, Set, Storage, Stored, Swap,
};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};
use sha2::{Digest, Sha256};

use self::file::{ScopeFile, Values};

/// The plugins of this crate.
pub fn plugins() -> Vec<Plugin> {
    vec![
        Plugin::new("storage", start)
            .description("Keys and values that plugins keep between runs")
            .provides::<Storage>()
            .writes("what plugins store, in its data folder")
            .dormant()
            .without_io()
            .unmappable(),
    ]
}

#[cfg(feature = "library")]
dsh_sdk::export!(plugins());

/// How much of a row's id is in its folder's name, for a person who looks for it.
const READABLE_CHARS: usize = 40;

async fn start(host: Host, _: NoConfig) -> Result<()> {
    host.provide::<Storage>()
        .state(Rc::new(host.clone()))
        .on_stream(get)
        .on_stream(set)
        .on_stream(swap)
        .on_stream(delete)
        .on_stream(list)
        .add();
    Ok(())
}

async fn get(host: &Host, Get { scope, key }: Get, call: Items<()>) -> Result<Value> {
    check_key(&key)?;
    let file = file_of(host, &call, scope).await?;
    blocking(move || value_of(&file.read()?, &key)).await
}

async fn list(host: &Host, List { scope, prefix }: List, call: Items<()>) -> Result<Vec<Stored>> {
    let file = file_of(host, &call, scope).await?;
    let mut values = blocking(move || file.read()).await?;
    values.retain(|key, _| key.starts_with(&prefix));
    values.keys().map(|key| Ok(Stored { key: key.clone(), value: value_of(&values, key)? })).collect()
}

async fn set(host: &Host, Set { scope, key, value }: Set, call: Items<()>) -> Result<()> {
    check_key(&key)?;
    let value = checked(&value)?;
    let file = file_of(host, &call, scope).await?;
    let change = move |values: &mut Values| {
        put(values, key, value);
        true
    };
    blocking(move || file.update(change)).await?;
    Ok(())
}

async fn swap(host: &Host, Swap { scope, key, expected, value }: Swap, call: Items<()>) -> Result<bool> {
    check_key(&key)?;
    let value = checked(&value)?;
    let file = file_of(host, &call, scope).await?;
    let change = move |values: &mut Values| {
        let is_expected = value_of(values, &key).is_ok_and(|stored| is_same(&stored, &expected));
        if is_expected {
            put(values, key, value);
        }
        is_expected
    };
    blocking(move || file.update(change)).await
}

async fn delete(host: &Host, Delete { scope, key }: Delete, call: Items<()>) -> Result<bool> {
    check_key(&key)?;
    let file = file_of(host, &call, scope).await?;
    blocking(move || file.update(|values| values.remove(&key).is_some())).await
}

fn value_of(values: &Values, key: &str) -> Result<Value> {
    Ok(serde_json::from_str(values.get(key).map_or("null", |json| json.get()))?)
}

/// `expected` has been to the caller and back as JSON, which may have changed the last digit of a long fraction.
fn is_same(stored: &Value, expected: &Value) -> bool {
    stored == expected
        || serde_json::from_str::<Value>(&stored.to_string()).is_ok_and(|sent| sent == *expected)
}

fn put(values: &mut Values, key: String, value: Box<RawValue>) {
    if value.get() == "null" {
        values.remove(&key);
    } else {
        values.insert(key, value);
    }
}

fn check_key(key: &str) -> Result<()> {
    ensure!(!key.is_empty(), Fault::new(Fault::INVALID, "a `key` is needed"));
    ensure!(
        key.len() <= MAX_KEY_BYTES,
        Fault::new(Fault::TOO_LARGE, format!("a key may have {MAX_KEY_BYTES} bytes"))
    );
    Ok(())
}

fn checked(value: &Value) -> Result<Box<RawValue>> {
    ensure!(
        depth(value) <= MAX_DEPTH,
        Fault::new(Fault::TOO_LARGE, format!("a value may be nested {MAX_DEPTH} deep"))
    );
    let json = to_raw_value(value)?;
    ensure!(
        json.get().len() <= MAX_VALUE_BYTES,
        Fault::new(Fault::TOO_LARGE, format!("a value may have {} KiB of JSON", MAX_VALUE_BYTES >> 10))
    );
    Ok(json)
}

fn depth(value: &Value) -> usize {
    match value {
        Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}

/// The host says who the caller is. With the plugin's name in it, another plugin in the same row starts empty.
async fn file_of(host: &Host, call: &Items<()>, scope: Scope) -> Result<ScopeFile> {
    let Identity { row, plugin, data_of } = host.call(call.caller()).await?;
    let row = data_of.unwrap_or(row);
    let is_plain = |c: &char| c.is_ascii_alphanumeric() || *c == '-';
    let readable: String = row.chars().filter(is_plain).take(READABLE_CHARS).collect();
    let owner = format!("{readable}-{}", digest(&serde_json::to_vec(&[row, plugin])?));
    let name = match scope {
        Scope::Global => "global".to_owned(),
        Scope::Workspace => {
            let cwd = CallContext::try_current()?.cwd.unwrap_or_else(|| host.environment().cwd.clone());
            let cwd = cwd.canonicalize().unwrap_or(cwd);
            format!("workspace-{}", digest(cwd.as_os_str().as_encoded_bytes()))
        }
    };
    Ok(ScopeFile::new(host.data_folder().join(owner), name))
}

fn digest(bytes: &[u8]) -> String {
    let mut hex = format!("{:x}", Sha256::digest(bytes));
    hex.truncate(32);
    hex
}
