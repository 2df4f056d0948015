//! `storage`: a few keys and JSON values that a plugin keeps between runs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Limit: A key in `storage`. A longer one is refused.
pub const MAX_KEY_BYTES: usize = 512;
/// Limit: A value in `storage`, as JSON. Past it, the call fails as `too_large`.
pub const MAX_VALUE_BYTES: usize = 262_144;
/// Limit: Levels of arrays and objects in a value in `storage`. A deeper one is refused.
pub const MAX_DEPTH: usize = 64;
/// Limit: All that a row has in one scope of `storage`, as JSON. Past it, the call fails as `too_large`.
pub const MAX_SCOPE_BYTES: usize = 4_194_304;

dsh_sdk::contract! {
    /// Each row has keys of its own, which no other row can reach. A change is on the disk when its call ends,
    /// and other dsh processes see it at once. Null stands for no value.
    service Storage = "storage" {
        "get": Get => Value;
        "set": Set => ();
        "swap": Swap => bool;
        "delete": Delete => bool;
        "list": List => Vec<Stored>;
    }
}

/// Which of a row's keys a call is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    /// Those that are the same everywhere.
    #[default]
    Global,
    /// Those of the folder in the call's context or, without one, of dsh's workspace.
    Workspace,
}

/// Asks for a key's value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Get {
    /// The key's scope.
    pub scope: Scope,
    /// The key.
    pub key: String,
}

/// Sets a key's value. Past a limit it fails as `too_large`, and changes nothing.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Set {
    /// The key's scope.
    pub scope: Scope,
    /// The key.
    pub key: String,
    /// Its value.
    pub value: Value,
}

/// Sets a key's value only if it is still the expected one, and gives whether it was. With this, two processes
/// can change one value and lose no update.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Swap {
    /// The key's scope.
    pub scope: Scope,
    /// The key.
    pub key: String,
    /// The value that it must have.
    pub expected: Value,
    /// Its new value.
    pub value: Value,
}

/// Removes a key, and gives whether it had a value.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Delete {
    /// The key's scope.
    pub scope: Scope,
    /// The key.
    pub key: String,
}

/// Asks for keys and their values, in the keys' order.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct List {
    /// The keys' scope.
    pub scope: Scope,
    /// What they begin with.
    pub prefix: String,
}

/// A key and its value.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stored {
    /// The key.
    pub key: String,
    /// Its value.
    pub value: Value,
}
