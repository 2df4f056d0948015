//! The `dsh` program.

fn main() -> std::process::ExitCode {
    dsh::cli::main()
}
