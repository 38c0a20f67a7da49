//! What is wrong with a cable, or soon will be. The store keeps it as JSON.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Advice;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CableFinding {
    /// The worst first. There is at least one.
    pub symptoms: Vec<Symptom>,
    pub advice: Advice,
    /// The worst error rate as a share of its limit, or 0 if none was measured.
    pub share_of_limit: f64,
    /// How long the raw rate takes to reach its limit, where its trend is clear.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub days_left: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = CableSymptom)]
pub struct Symptom {
    pub kind: SymptomKind,
    /// Which of the link's ends shows it.
    pub end: usize,
    /// A clause, with the figures.
    pub text: String,
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SymptomKind {
    SymbolBer,
    EffectiveBer,
    RawBer,
    /// The FEC histogram's tail predicts lost frames.
    Histogram,
    Rising,
    NearLimit,
    WorseAfterFlap,
    WeakLaser,
    LowLight,
    TooMuchLight,
    Hot,
    UnlikePeers,
    /// The same cable or module had a finding on the port that it came from.
    BadBefore,
    #[serde(other)]
    Other,
}

impl SymptomKind {
    pub fn is_past_a_limit(self) -> bool {
        self <= SymptomKind::RawBer
    }
}

impl CableFinding {
    /// An error rate is past its limit. Otherwise the link is only at risk.
    pub fn is_degraded(&self) -> bool {
        self.symptoms.iter().any(|symptom| symptom.kind.is_past_a_limit())
    }

    /// Its symptoms as one clause.
    pub fn describe(&self) -> String {
        Vec::from_iter(self.symptoms.iter().map(|symptom| &*symptom.text)).join("; ")
    }

    /// Its symptoms and its advice, in sentences.
    pub fn explain(&self) -> String {
        let clause = self.describe();
        let mut letters = clause.chars();
        format!(
            "{}{}. {}",
            String::from_iter(letters.next().into_iter().flat_map(char::to_uppercase)),
            letters.as_str(),
            self.advice.text
        )
    }

    /// Orders findings, the most urgent first.
    pub fn by_urgency(&self, other: &CableFinding) -> std::cmp::Ordering {
        let days = |finding: &CableFinding| finding.days_left.unwrap_or(f64::MAX);
        let order = other.is_degraded().cmp(&self.is_degraded()).then(days(self).total_cmp(&days(other)));
        order.then(other.share_of_limit.total_cmp(&self.share_of_limit))
    }
}
