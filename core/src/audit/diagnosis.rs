//! An audit in the shape of a diagnosis, for `diagnose`.

use super::report::{Audit, Finding, Severity};
use crate::model::{Confidence, Evidence, EvidenceKind, NextStep, Suspect, Verdict};
use crate::verdict::Diagnosis;

const MOST_SUSPECTS: usize = 20;
const MOST_STEPS: usize = 5;
/// Of each other kind of sentence.
const MOST_NOTES: usize = 10;

impl Finding {
    pub(super) fn sentence(&self) -> String {
        format!("{} is {}: {}.", self.name, self.severity.words(), self.reasons.join("; "))
    }
}

impl Audit {
    /// No job is known, so nothing ties a bad link to a failure, and the confidence is never high.
    pub fn diagnosis(&self) -> Diagnosis {
        let is_all_read = !self.is_partial && self.unobserved == 0 && self.observed + self.unlisted_ports > 0;
        let (verdict, confidence) = match self.findings.first().map(|finding| finding.severity) {
            Some(Severity::Down | Severity::Degraded) => (Verdict::Fabric, Confidence::Medium),
            None if is_all_read && self.minor.is_empty() => (Verdict::NoFaultFound, Confidence::Low),
            _ => (Verdict::Inconclusive, Confidence::Low),
        };
        let worst = self.findings.first().map(|finding| format!(" The worst is {}.", finding.name)).unwrap_or_default();
        let summary = format!("This is a fabric tool's output, so it was audited. {}{worst}", self.summary());
        let mut diagnosis = Diagnosis::new(verdict, confidence, summary);
        for finding in self.findings.iter().take(MOST_SUSPECTS) {
            diagnosis.suspects.push(Suspect::Link { ends: finding.ends.clone() });
            diagnosis.evidence.push(Evidence::supporting(EvidenceKind::Counters, finding.sentence()));
        }
        let changes = self.changes.iter().take(MOST_NOTES).map(|change| change.text.clone());
        let ports = self.ports.iter().take(MOST_NOTES).map(|port| format!("{}: {}.", port.name, port.text));
        let notes = changes.chain(ports).chain(self.minor.iter().take(MOST_NOTES).chain(&self.explained).cloned());
        diagnosis.evidence.extend(notes.map(|text| Evidence::context(EvidenceKind::Counters, text)));
        let step = |finding: &Finding| {
            let step = NextStep::advice(format!("{}: {}", finding.name, finding.advice)).for_admin();
            NextStep { command: finding.command.clone(), ..step }
        };
        diagnosis.next_steps.extend(self.findings.iter().take(MOST_STEPS).map(step));
        diagnosis
            .next_steps
            .push(NextStep::advice("Run fabricwatch audit on these files for the whole report.").for_admin());
        diagnosis.missing.clone_from(&self.unseen);
        diagnosis
    }
}
