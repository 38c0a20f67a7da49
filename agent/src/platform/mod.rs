//! What the agent reads of its machine, with no state of its own: sysfs, PCIe, users and file names.

pub mod devices;
mod glob;
pub mod pcie;
mod stamp;
pub mod sysfs;

pub use self::devices::Devices;
pub use self::glob::{Glob, PACKED};
pub use self::stamp::Stamp;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The user's name, or the uid itself if this host knows no name for it.
pub fn user_name(uid: u32) -> String {
    uzers::get_user_by_uid(uid).map_or(uid.to_string(), |user| user.name().to_string_lossy().into())
}

pub fn log_to_stderr() {
    // Do not report a failure to write the log, as on a full disk: reporting it would panic.
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).log_internal_errors(false).init();
}

pub fn raise_open_file_limit() {
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!("cannot raise the limit on open files: {error}");
    }
}
