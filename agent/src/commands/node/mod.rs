//! One look at this node, for `doctor`, `check` and `linktest`. It needs no running agent, and changes nothing.

pub mod device;
pub mod env_file;
pub mod server;
mod task;

pub use self::task::Task;

/// Devices, servers and users supply some of the printed text, so it must not hold terminal control characters.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
