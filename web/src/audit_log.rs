//! Who changed what.

use askama::Template;
use fabricwatch_core::model::Time;

use crate::{Frame, Paging, Range, words};

#[derive(Template)]
#[template(path = "audit_log.html")]
pub struct AuditLogPage {
    pub frame: Frame,
    pub range: Range,
    pub paging: Paging,
    pub rows: Vec<AuditRow>,
}

pub struct AuditRow {
    pub time: Time,
    pub who: String,
    pub action: String,
    pub detail: String,
}
