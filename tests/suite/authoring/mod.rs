//! What a plugin's author uses: the `remote` command, the test kit and the scaffolds.

mod guide;
mod kit;
mod remote;
mod scaffold;
