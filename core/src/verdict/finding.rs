//! A cause that one rule found.

use crate::model::{Confidence, Evidence, EvidenceKind, FailureKind, NextStep, Suspect, Verdict};

#[derive(Clone, Debug)]
pub struct Finding {
    pub verdict: Verdict,
    pub confidence: Confidence,
    /// What happened, as a clause that begins with a fixed word: "link n4 mlx5_0:1 went down at 14:03:27 UTC".
    /// It can become the summary, so it names no other user's work.
    pub cause: String,
    pub suspects: Vec<Suspect>,
    pub evidence: Vec<Evidence>,
    pub next_steps: Vec<NextStep>,
    /// The rule only excluded the other causes, and did not observe this one.
    pub is_by_elimination: bool,
    /// It rests on missing readings alone, so it may name a cause but must page nobody.
    pub is_inferred: bool,
}

impl Finding {
    pub fn new(verdict: Verdict, confidence: Confidence, cause: String) -> Finding {
        Finding {
            verdict,
            confidence,
            cause,
            suspects: Vec::new(),
            evidence: Vec::new(),
            next_steps: Vec::new(),
            is_by_elimination: false,
            is_inferred: false,
        }
    }

    pub fn suspect(mut self, suspect: Suspect) -> Finding {
        self.suspects.push(suspect);
        self
    }

    pub fn because(mut self, kind: EvidenceKind, text: impl Into<String>) -> Finding {
        self.evidence.push(Evidence::supporting(kind, text));
        self
    }

    /// Adds evidence that names no other user's job or process, although its kind could.
    pub fn because_shareable(mut self, kind: EvidenceKind, text: impl Into<String>) -> Finding {
        self.evidence.push(Evidence::supporting(kind, text).shareable());
        self
    }

    /// Adds evidence that names other users' work, with the same facts without those names.
    pub fn because_private(mut self, kind: EvidenceKind, text: String, owner_text: String) -> Finding {
        self.evidence.push(Evidence { owner_text: Some(owner_text), ..Evidence::supporting(kind, text) });
        self
    }

    /// Adds a doubt, which limits the confidence to `max_confidence`. It must name no other user's work.
    pub fn although(mut self, max_confidence: Confidence, kind: EvidenceKind, text: impl Into<String>) -> Finding {
        self.confidence = self.confidence.min(max_confidence);
        self.evidence.push(Evidence::against(kind, text).shareable());
        self
    }

    pub fn then_all(mut self, steps: impl IntoIterator<Item = NextStep>) -> Finding {
        self.next_steps.extend(steps);
        self
    }

    pub fn then(mut self, step: NextStep) -> Finding {
        self.next_steps.push(step);
        self
    }

    /// Whether the finding explains the failure, so that other jobs need not be compared. That a program crashed or
    /// was refused does not say why.
    pub fn explains(&self, failure: FailureKind) -> bool {
        let only_confirms = self.verdict == Verdict::Application && failure != FailureKind::Unanswered;
        self.confidence > Confidence::Low && !self.is_by_elimination && !only_confirms
    }

    pub fn kind(&self) -> EvidenceKind {
        self.evidence.first().map_or(EvidenceKind::Counters, |evidence| evidence.kind)
    }
}
