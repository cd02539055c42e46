//! The `tweedie` command.

mod cli;

/// Vectors need aligned memory, and glibc's allocator gives small pieces of that slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Freed memory goes back to the system after this long. The usual second would add 50 MB to a large job's peak.
const PURGE_MILLISECONDS: std::ffi::c_long = 100;

fn main() -> std::process::ExitCode {
    mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, PURGE_MILLISECONDS);
    cli::main()
}
