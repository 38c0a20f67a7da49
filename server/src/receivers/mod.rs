//! The receivers of notifications. Each kind has a file that writes its messages, and the rest is shared.

pub mod alertmanager;
pub mod attempt;
mod chat;
mod mask;
mod notice;
mod receiver;
mod route;
mod settings;
pub mod signature;
mod webhook;

pub use notice::Notice;
pub use receiver::{Kind, Receiver, Webhook};
pub use settings::Receivers;
