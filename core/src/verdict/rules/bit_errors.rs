//! A link's bit error rate was past its limit, although no counter showed a lost packet.

use super::steps;
use crate::model::Confidence::{Low, Medium};
use crate::model::EvidenceKind::Counters;
use crate::model::Verdict;
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;

/// At this multiple of the usual limit, FEC can no longer repair all errors.
const BEYOND_REPAIR: f64 = 24.0;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let candidate = |examined: &'c PathLink| {
        let link = examined.link;
        let found = link.degrading_finding().filter(|_| !examined.then.exceeds_error_threshold())?;
        // A counter that saw no error says that FEC held.
        let may_have_lost = examined.then.may_hide_errors() || examined.then.errors() > 0;
        let confidence = if found.share_of_limit >= BEYOND_REPAIR && may_have_lost { Medium } else { Low };
        let finding =
            Finding::new(Verdict::Fabric, confidence, format!("link {} had a high bit error rate", link.name()))
                .suspect(examined.suspect())
                .because(Counters, format!("On that link, {}.", found.describe()))
                .then_all(steps::repair(context, link));
        Some(Candidate::new(Kind::LinkErrors { level: 1.0 }, Place::Link(examined), When::Throughout, finding))
    };
    context.examined.iter().filter_map(candidate).collect()
}
