//! Runs dsh as another user would, or as on an older kernel.

use std::cell::Cell;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use crate::build::BUILT;

/// Where and as whom a test's dsh runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Machine {
    /// As the tests do.
    This,
    /// In a user namespace: as an ordinary user if the tests run as root, and else as root.
    OtherUser,
    /// The same, with the Landlock of Linux 6.8, which Ubuntu 24.04 has.
    OldKernel,
    /// The Windows build, under Wine. `scripts/try-windows` prepares both.
    Wine,
}

thread_local! {
    static CURRENT: Cell<Machine> = const { Cell::new(Machine::This) };
}

/// A library that makes the C library's `syscall` report version 4 of Landlock.
static OLD_LANDLOCK: LazyLock<PathBuf> = LazyLock::new(|| shim("old-landlock"));

/// Compiles `tests/data/native/NAME.c` into a library for `LD_PRELOAD`.
pub fn shim(name: &str) -> PathBuf {
    let built = tempfile::NamedTempFile::new_in(&*BUILT).unwrap().into_temp_path();
    let source = crate::repository().join(format!("tests/data/native/{name}.c"));
    let mut compiler = Command::new("cc");
    compiler.args(["-shared", "-fPIC", "-o"]).arg(&built).arg(source);
    assert!(compiler.status().unwrap().success());
    let library = BUILT.join(format!("lib{name}.so"));
    built.persist(&library).unwrap();
    library
}

/// A file of the Windows build.
pub fn built_for_windows(name: &str) -> PathBuf {
    PathBuf::from(std::env::var("DSH_TEST_WINDOWS").expect("run scripts/try-windows")).join(name)
}

impl Machine {
    /// That of the running test.
    pub fn current() -> Self {
        CURRENT.get()
    }

    /// Has the running test's dsh run here.
    pub fn enter(self) {
        CURRENT.set(self);
    }

    /// The command that becomes dsh on this machine.
    pub(crate) fn command(self) -> Command {
        if self == Self::Wine {
            let mut command = Command::new("wine");
            command.arg(built_for_windows("dsh.exe"));
            return command;
        }
        let program = crate::binary();
        if self == Self::This {
            return Command::new(program);
        }
        let id = if rustix::process::geteuid().is_root() { 1000 } else { 0 };
        let mut command = Command::new("unshare");
        command.args([format!("--map-user={id}"), format!("--map-group={id}")]);
        if self == Self::OldKernel {
            command.arg("env").arg(format!("LD_PRELOAD={}", OLD_LANDLOCK.display()));
        }
        command.arg(program);
        command
    }
}

/// Makes tests of each function for both Linux back ends, on each [`Machine`]. The function takes the
/// `--set` setting that forces the back end.
#[macro_export]
macro_rules! on_both_back_ends {
    ($($test:ident),* $(,)?) => {
        mod landlock {
            $(#[test]
            fn $test() {
                super::$test("sandbox.backend=landlock");
            })*
        }

        $crate::on_both_back_ends!(@ needs_bubblewrap, "bubblewrap", This, $($test),*);
        $crate::on_both_back_ends!(@ needs_bubblewrap_as_other_user, "bubblewrap", OtherUser, $($test),*);
        $crate::on_both_back_ends!(@ needs_bubblewrap_on_old_kernel, "bubblewrap", OldKernel, $($test),*);
        $crate::on_both_back_ends!(@ needs_namespaces_for_landlock_as_other_user, "landlock", OtherUser, $($test),*);
        $crate::on_both_back_ends!(@ needs_namespaces_for_landlock_on_old_kernel, "landlock", OldKernel, $($test),*);
    };
    (@ $module:ident, $backend:literal, $machine:ident, $($test:ident),*) => {
        mod $module {
            $(#[test]
            #[ignore = "needs bubblewrap or user namespaces; scripts/test-all runs it"]
            fn $test() {
                $crate::Machine::$machine.enter();
                super::$test(concat!("sandbox.backend=", $backend));
            })*
        }
    };
}
