//! What admins have recorded of cables: labels, serial numbers and replacements.

use std::collections::HashMap;

use serde::Serialize;
use utoipa::ToSchema;

use super::{Link, LinkId};
use crate::model::{SECOND, Time};

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Replacement {
    pub time: Time,
    pub note: String,
    /// Of the new cable. Empty if it was not given.
    pub serial: String,
}

/// What is printed on a cable. Either text may be empty.
#[derive(Clone, Debug, Default)]
pub struct Label {
    pub label: String,
    pub serial: String,
    /// When the serial number was set.
    pub time: Time,
}

/// Each record is under the id that its link had when it was made.
#[derive(Default)]
pub struct CableRecords {
    pub labels: HashMap<LinkId, Label>,
    pub replacements: HashMap<LinkId, Vec<Replacement>>,
}

impl CableRecords {
    fn labels_of<'a>(&'a self, link: &'a Link) -> impl Iterator<Item = &'a Label> {
        link.ids().filter_map(|id| self.labels.get(&id))
    }

    fn replacements_of<'a>(&'a self, link: &'a Link) -> impl Iterator<Item = (LinkId, &'a Replacement)> {
        link.ids()
            .flat_map(|id| self.replacements.get(&id).into_iter().flatten().map(move |replacement| (id, replacement)))
    }

    pub fn label<'a>(&'a self, link: &'a Link) -> Option<&'a str> {
        self.labels_of(link).map(|label| &*label.label).find(|label| !label.is_empty())
    }

    /// The latest replacement, with the id that it is stored under.
    pub fn replacement<'a>(&'a self, link: &'a Link) -> Option<(LinkId, &'a Replacement)> {
        self.replacements_of(link).max_by_key(|(_, replacement)| replacement.time)
    }

    /// Every serial number that the link has had, each with when it was recorded. A replacement may give none.
    fn serials<'a>(&'a self, link: &'a Link) -> impl Iterator<Item = (Time, &'a str)> {
        let imported =
            self.labels_of(link).filter(|label| !label.serial.is_empty()).map(|label| (label.time, &*label.serial));
        imported.chain(self.replacements_of(link).map(|(_, replacement)| (replacement.time, &*replacement.serial)))
    }

    pub fn serial<'a>(&'a self, link: &'a Link) -> Option<&'a str> {
        self.serials(link).max_by_key(|(time, _)| *time).map(|(_, serial)| serial).filter(|serial| !serial.is_empty())
    }

    /// Whether a sheet's serial number is that of a cable which has since been replaced. `replaced` is the latest
    /// replacement that an exported sheet knew of, or the start of time if it knew none.
    pub fn is_outdated(&self, link: &Link, serial: &str, replaced: Option<Time>) -> bool {
        let Some((_, latest)) = self.replacement(link).filter(|_| self.serial(link) != Some(serial)) else {
            return false;
        };
        replaced.is_some_and(|known| latest.time - known >= SECOND)
            || self.serials(link).any(|(time, old)| time <= latest.time && old.eq_ignore_ascii_case(serial))
    }
}
