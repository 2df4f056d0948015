//! Types for config fields that the host treats specially.
//!
//! A config is a struct that derives `Deserialize` and `JsonSchema`. Its doc comments and its serde
//! defaults go into the manifest, and so into `dsh --dump-config`.
//!
//! Mark a key that takes permissions away with `x-restricts`. A later layer then cannot drop it by leaving
//! it out:
//!
//! ```
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Config {
//!     /// Any value but the default restricts.
//!     #[serde(default)]
//!     #[schemars(extend("x-restricts" = true))]
//!     forbidden_hosts: Vec<String>,
//!     /// Only the listed values restrict. The strictest comes first.
//!     #[schemars(extend("x-restricts" = ["none", "read"]))]
//!     access: Option<String>,
//! }
//! ```
//!
//! A value with `#[schemars(extend("writeOnly" = true))]` is masked in dumps. Unlike a [`Secret`], it is
//! not hidden where it occurs in other text.

use std::borrow::Cow;
use std::ops::Deref;
use std::path::PathBuf;

use dsh_abi::manifest::{
    FORMAT_ADDRESS, FORMAT_FILE_TEXT, FORMAT_FOLLOWED, FORMAT_INJECTED, FORMAT_INPUT_FILE, FORMAT_PATH,
    FORMAT_PROVIDED, FORMAT_SECRET, FORMAT_SECRET_VARIABLE, FileText,
};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The config of a plugin that takes none.
#[derive(Deserialize, JsonSchema)]
pub struct NoConfig {}

macro_rules! formatted_string {
    ($(#[$doc:meta])* $name:ident($inner:ty) = $format:expr) => {
        $(#[$doc])*
        #[derive(Clone, Serialize, Deserialize)]
        pub struct $name(pub $inner);

        impl Deref for $name {
            type Target = $inner;

            fn deref(&self) -> &$inner {
                &self.0
            }
        }

        impl JsonSchema for $name {
            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({ "type": "string", "format": $format })
            }
        }
    };
}

formatted_string! {
    /// A key or a password. It is masked in dumps.
    Secret(String) = FORMAT_SECRET
}

formatted_string! {
    /// The name of a variable that holds a secret. Commands do not get that variable.
    SecretVariable(String) = FORMAT_SECRET_VARIABLE
}

formatted_string! {
    /// A path. Users may write it with `~`, or relative to their file; the plugin gets it absolute.
    ConfigPath(PathBuf) = FORMAT_PATH
}

formatted_string! {
    /// A [`ConfigPath`] of a file that decides what the plugin does. If a workspace's config names a
    /// file in that workspace, the plugin gets the copy that the user trusted.
    InputFile(PathBuf) = FORMAT_INPUT_FILE
}

formatted_string! {
    /// A URL. Its credentials are treated as secrets, as are parameters with names such as `key`.
    Address(String) = FORMAT_ADDRESS
}

formatted_string! {
    /// An [`InputFile`] that the host reads and watches. The plugin starts anew when the text changes.
    WatchedFile(FileText) = FORMAT_FILE_TEXT
}

formatted_string! {
    /// A service that the row [provides](crate::Plugin::provides), beside those of the manifest.
    Provided(String) = FORMAT_PROVIDED
}

formatted_string! {
    /// A service that the row [injects](crate::Plugin::injects), beside those of the manifest.
    Injected(String) = FORMAT_INJECTED
}

formatted_string! {
    /// A service that the row [follows](crate::Plugin::follows), beside those of the manifest.
    Followed(String) = FORMAT_FOLLOWED
}

/// The JSON Schema of `T`, with no references and no title.
pub fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.to_value()
}
