//! What a completion status, an event, a vendor code or a counter means, and who should act on it.

mod codes;
mod counters;
mod events;
mod lookup;
mod statuses;
#[cfg(test)]
mod tests;

pub use lookup::{look_up, suggestions};
use serde::Serialize;

use crate::model::Verdict;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Status,
    Event,
    /// An mlx4 or mlx5 adapter's own number for a status.
    Syndrome,
    VendorCode,
    Counter,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Explanation {
    pub kind: Kind,
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub number: Option<u32>,
    pub meaning: String,
    /// The verdict that it suggests when nothing else is known.
    pub points_to: Verdict,
    pub who_acts: &'static str,
    pub advice: String,
    /// Other ways in which libraries and tools print it.
    #[serde(skip)]
    spellings: Vec<String>,
}

impl Explanation {
    fn new(kind: Kind, name: String, number: Option<u32>, &Row(points_to, meaning, advice): &Row) -> Explanation {
        let (meaning, advice, who_acts) = (meaning.to_owned(), advice.to_owned(), points_to.who_acts());
        Explanation { kind, name, number, meaning, points_to, who_acts, advice, spellings: Vec::new() }
    }

    /// `IBV_WC_RETRY_EXC_ERR (completion status 12)`
    pub fn title(&self) -> String {
        let (name, number) = (&self.name, self.number.unwrap_or(0));
        match self.kind {
            Kind::Status => format!("{name} (completion status {number})"),
            Kind::Event => format!("{name} (async event {number})"),
            Kind::Syndrome => format!("{name} (adapter syndrome)"),
            Kind::VendorCode => format!("{name} (vendor code {number})"),
            Kind::Counter => format!("{name} (port counter)"),
        }
    }
}

/// The suggested verdict, the meaning, and what to do.
struct Row<'a>(Verdict, &'a str, &'a str);

pub fn all() -> impl Iterator<Item = Explanation> {
    statuses::all().chain(events::all()).chain(codes::all()).chain(counters::all())
}
