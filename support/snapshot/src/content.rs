//! What is at a path.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// What is at a path. A mode is the permission bits, where they are known.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Content {
    /// Nothing.
    Absent,
    /// A regular file.
    Present {
        /// Of its bytes, in hexadecimal.
        sha256: String,
        /// Its mode.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode: Option<u32>,
    },
    /// A symbolic link.
    Link {
        /// Its text.
        target: PathBuf,
    },
    /// A folder, whatever is in it.
    Folder {
        /// Its mode.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        mode: Option<u32>,
    },
    /// Something that has not been read.
    Unknown {
        /// The reason, for the user.
        why: String,
    },
}

/// A mode that is not known equals any other.
impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        let is_same = match (self, other) {
            (Self::Absent, Self::Absent) | (Self::Folder { .. }, Self::Folder { .. }) => true,
            (Self::Present { sha256: a, .. }, Self::Present { sha256: b, .. }) => a == b,
            (Self::Link { target: a }, Self::Link { target: b }) => a.as_os_str() == b.as_os_str(),
            (Self::Unknown { why: a }, Self::Unknown { why: b }) => a == b,
            _ => false,
        };
        is_same && self.mode().zip(other.mode()).is_none_or(|(a, b)| a == b)
    }
}

impl Content {
    /// The name of a file's copy.
    pub fn copy(&self) -> Option<&String> {
        if let Self::Present { sha256, .. } = self { Some(sha256) } else { None }
    }

    /// The mode of a file or a folder, if it is known.
    pub fn mode(&self) -> Option<u32> {
        if let Self::Present { mode, .. } | Self::Folder { mode } = self { *mode } else { None }
    }

    /// A link has no mode of its own to know.
    pub fn knows_mode(&self) -> bool {
        self.mode().is_some() || matches!(self, Self::Link { .. })
    }

    /// The same file or folder with another mode.
    pub fn with_mode(&self, new: Option<u32>) -> Self {
        let mut content = self.clone();
        if let Self::Present { mode, .. } | Self::Folder { mode } = &mut content {
            *mode = new;
        }
        content
    }

    /// Whether a change between the two concerns only a folder, which no list shows.
    pub fn are_folders(a: &Self, b: &Self) -> bool {
        let is_no_file = |content: &Self| matches!(content, Self::Absent | Self::Folder { .. });
        is_no_file(a) && is_no_file(b) && (*a != Self::Absent || *b != Self::Absent)
    }
}
