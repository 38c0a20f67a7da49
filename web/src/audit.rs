//! An audit as one page that needs no server. It is the only page with its style inline.

use askama::Template;
use fabricwatch_core::audit::{Audit, Severity};

use crate::words;

const STYLE: &str = concat!(include_str!("../assets/theme.css"), include_str!("../assets/audit.css"));
/// A longer list is folded.
const LINES_SHOWN: usize = 12;

#[derive(Template)]
#[template(path = "audit.html")]
pub struct AuditPage<'a> {
    pub audit: &'a Audit,
}

impl AuditPage<'_> {
    fn style(&self) -> &'static str {
        STYLE
    }

    fn tone(&self, severity: &Severity) -> &'static str {
        match severity {
            Severity::Down => "down",
            Severity::Degraded => "degraded",
            Severity::AtRisk => "at-risk",
        }
    }

    fn is_short(&self, sentences: &[String]) -> bool {
        sentences.len() <= LINES_SHOWN
    }
}
