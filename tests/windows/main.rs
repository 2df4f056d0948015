//! The Windows build, run under Wine against a scripted model. `scripts/try-windows` builds it and runs these.

mod agent;
mod host;

use std::path::Path;

use dsh_tests::{Dsh, Machine, Reply};

/// A path as Wine's programs see it.
fn windows_path(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', "\\")
}

fn under_wine(script: impl IntoIterator<Item = Reply>) -> Dsh {
    Machine::Wine.enter();
    let mut dsh = Dsh::new(script);
    dsh.env.extend(std::env::vars().filter(|(name, _)| name.starts_with("WINE")));
    dsh.set("DSH_HOME", windows_path(&dsh.home));
    dsh.set("DSH_CACHE_DIR", windows_path(&dsh_tests::built_for_windows("test-cache")));
    dsh
}
