//! The list of jobs, and its filters.

use askama::Template;
use fabricwatch_core::model::Verdict;

use crate::{Frame, JobRow, Paging, Range, words};

const FILTERS: [&str; 6] = ["verdict", "state", "user", "program", "host", "array"];

#[derive(Template)]
#[template(path = "jobs.html")]
pub struct JobsPage {
    pub frame: Frame,
    pub range: Range,
    pub jobs: Vec<JobRow>,
    pub paging: Paging,
    /// Whether the server knows any job at all.
    pub has_jobs: bool,
}

impl JobsPage {
    fn value(&self, key: &str) -> &str {
        self.frame.filter(key)
    }

    fn is_chosen(&self, key: &str, option: &str) -> bool {
        self.value(key) == option
    }

    fn is_filtered(&self) -> bool {
        FILTERS.iter().any(|key| !self.value(key).is_empty())
    }

    fn other_parameters(&self) -> Vec<&(String, String)> {
        self.frame.parameters_but(&FILTERS)
    }

    fn unfiltered_url(&self) -> String {
        self.frame.url("/jobs", &[])
    }

    fn widest_url(&self) -> String {
        self.frame.with(&[("range", "400d"), ("from", ""), ("to", ""), ("page", "")])
    }
}
