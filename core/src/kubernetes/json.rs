//! Fields of the API's objects. Operators' kinds differ between versions, so a field of another type is only absent.

use serde_json::Value;

use crate::model::Time;

/// Empty if absent.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn owned(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

/// A container that never started has the start of 1970 as its times.
pub fn time(value: &Value) -> Option<Time> {
    text(value).parse().ok().filter(|time| *time > Time(0))
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The condition of this type, if it has this status.
pub fn condition<'a>(object: &'a Value, kind: &str, status: &str) -> Option<&'a Value> {
    items(&object["status"]["conditions"]).iter().find(|it| it["type"] == kind && it["status"] == status)
}
