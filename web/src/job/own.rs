//! A job's page for its owner. It has only what the ticket text has.

use askama::Template;
use fabricwatch_core::model::{Job, Verdict};

use crate::{Frame, words};

#[derive(Template)]
#[template(path = "job/own.html")]
pub struct OwnJobPage {
    pub frame: Frame,
    pub job: Job,
    pub verdict: Verdict,
    pub was_it_your_program: String,
    pub should_you_resubmit: String,
    pub summary: String,
    pub ticket: String,
}
