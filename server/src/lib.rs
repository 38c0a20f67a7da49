//! The fabricwatch server and command line. `scripts/layers` gives the order in which the modules may import each other.

#![forbid(unsafe_code)]

pub mod cli;
mod http;
mod platform;
mod receivers;
mod runtime;
mod services;
mod settings;
mod state;

pub use fabricwatch_core::model::Role;
pub use http::router;
pub use platform::Clock;
pub use runtime::Instance;
pub use services::kubernetes::Recorder as KubernetesRecorder;
pub use settings::Settings;
