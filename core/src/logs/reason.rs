//! The cause that an error's own message gives.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// In JSON it is its text alone.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Reason {
    /// The message blames the limit on locked memory.
    LowMemlock,
    /// The message says that the host has no active port.
    NoActivePort,
    /// The ranks gave one collective tensors of different sizes.
    SizesDiffer,
    /// The log's own words, such as an errno's text or an exception's class.
    Printed(String),
}

impl Deref for Reason {
    type Target = str;

    fn deref(&self) -> &str {
        match self {
            Reason::LowMemlock => "the memlock limit is too low",
            Reason::NoActivePort => "no port is active",
            Reason::SizesDiffer => "the ranks' sizes differ",
            Reason::Printed(text) => text,
        }
    }
}

impl From<String> for Reason {
    fn from(text: String) -> Reason {
        Reason::Printed(text)
    }
}

impl From<Reason> for String {
    fn from(reason: Reason) -> String {
        (*reason).to_owned()
    }
}
