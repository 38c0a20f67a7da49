//! One frame of a call stack.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A field that the backtrace does not state is `None`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
#[schema(as = Frame)]
pub struct StackFrame {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The executable or shared library.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub object: Option<String>,
    /// Of a frame with no name, within `object`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<String>,
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let location = match (&self.source, self.line, &self.object, &self.offset) {
            (Some(source), Some(line), ..) => format!("{source}:{line}"),
            (_, _, Some(object), Some(offset)) => format!("{object}+{offset}"),
            (Some(name), ..) | (_, _, Some(name), _) => name.clone(),
            _ => String::new(),
        };
        match &self.function {
            Some(function) if location.is_empty() => f.write_str(function),
            Some(function) => write!(f, "{function} ({location})"),
            None => f.write_str(&location),
        }
    }
}
