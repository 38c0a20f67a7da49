//! What the search box found, when it is not one thing.

use askama::Template;
use fabricwatch_core::model::Health;

use crate::{Frame, words};

#[derive(Template)]
#[template(path = "search.html")]
pub struct SearchPage {
    pub frame: Frame,
    pub text: String,
    pub groups: Vec<Hits>,
    /// The part of a hostlist that names no known host.
    pub unknown_hosts: Option<String>,
}

/// The hits of one kind.
pub struct Hits {
    pub title: &'static str,
    pub total: usize,
    pub shown: Vec<Hit>,
}

pub struct Hit {
    pub name: String,
    pub url: String,
    pub detail: String,
    /// The health of the hit's worst link.
    pub health: Option<Health>,
    pub simulated: bool,
}
