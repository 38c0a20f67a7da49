//! What lining up the ranks adds to a diagnosis: the rank that held up the others, or that no rank did.

mod sources;
mod steps;
pub mod words;

pub use self::sources::combine;
use super::Diagnosis;
use super::log::capitalised;
use crate::collectives::{Culprit, Lapse, LineUp, Source};
use crate::model::{Confidence, Evidence, EvidenceKind, Stance, Suspect, Verdict};

/// A longer list of ranks says nothing that the summary does not.
const MOST_SUSPECTS: usize = 8;

/// Makes the line-up the diagnosis's answer, where it has no better one. A cause that a rule finds later replaces it.
pub fn explain(diagnosis: &mut Diagnosis) {
    let Some(line_up) = diagnosis.line_up.take() else { return };
    if line_up.is_stuck {
        explain_wait(diagnosis, &line_up);
    } else if !line_up.culprits.is_empty() {
        add_waiting_ranks(diagnosis, &line_up);
    }
    diagnosis.line_up = Some(line_up);
}

/// What the line-up could not show. It holds whatever the verdict is.
pub fn missing(line_up: &LineUp) -> Vec<String> {
    let unreported = line_up.unreported.without(&line_up.blamed());
    let note = match line_up.source {
        _ if unreported.is_empty() => None,
        Source::Dumps => Some(format!("The flight recorder's dumps of {}.", unreported.describe())),
        _ if line_up.is_stuck && line_up.culprits.iter().all(|culprit| culprit.lapse == Lapse::Silent) => {
            Some(format!(
                "Where {} had got to: either their output is not in this log, or they printed no timeout.",
                unreported.describe()
            ))
        }
        _ => None,
    };
    note.into_iter().chain(line_up.missing.iter().cloned()).collect()
}

/// Each culprit's ranks, and then their hosts.
pub fn suspects(culprits: &[Culprit]) -> Vec<Suspect> {
    let ranks = culprits.iter().flat_map(|culprit| culprit.ranks.iter()).take(MOST_SUSPECTS);
    let mut suspects: Vec<Suspect> = ranks.map(|rank| Suspect::Rank { name: rank.to_string() }).collect();
    for host in culprits.iter().flat_map(|culprit| &culprit.hosts).take(MOST_SUSPECTS) {
        let host = Suspect::Host { name: host.clone() };
        suspects.extend((!suspects.contains(&host)).then_some(host));
    }
    suspects
}

fn explain_wait(diagnosis: &mut Diagnosis, line_up: &LineUp) {
    // With no error to speak of the wait, even a line-up that blames nobody must.
    let bare =
        || Some(format!("{} waited in {}.", capitalised(&line_up.waiting.describe()), line_up.waits.first()?.name()));
    let bare = bare().filter(|_| diagnosis.verdict == Verdict::NoFaultFound);
    let Some(summary) = words::summary(line_up).or(bare) else { return };
    let is_numbered = line_up.waits.first().is_some_and(|wait| wait.sequence.is_some());
    // PyTorch's own comparison of the calls has no number, and aborts the job.
    let is_proven = is_numbered || diagnosis.verdict == Verdict::Application;
    (diagnosis.verdict, diagnosis.confidence) = match line_up.culprits.first().map(|culprit| culprit.lapse) {
        Some(Lapse::OtherOrder) => (Verdict::Application, Confidence::Medium),
        _ if line_up.is_misuse() => (Verdict::Application, if is_proven { Confidence::High } else { Confidence::Low }),
        Some(Lapse::NeverArrived | Lapse::NeverStarted | Lapse::Unresponsive) if line_up.missing.is_empty() => {
            (Verdict::Inconclusive, Confidence::Medium)
        }
        _ => (Verdict::Inconclusive, Confidence::Low),
    };
    diagnosis.summary = summary;
    diagnosis.suspects = suspects(&line_up.culprits);
    // The first error is only that of the first rank to give up.
    diagnosis.evidence.iter_mut().for_each(|evidence| evidence.stance = Stance::Context);
    let evidence = words::evidence(line_up).into_iter().map(|text| Evidence::supporting(EvidenceKind::Log, text));
    diagnosis.evidence.splice(0..0, evidence);
    diagnosis.next_steps = steps::after_a_wait(line_up);
}

/// The log names what happened to the culprit, so the line-up only accounts for the other ranks.
fn add_waiting_ranks(diagnosis: &mut Diagnosis, line_up: &LineUp) {
    let text = format!(
        "The other ranks that reported ({}) only waited for {}.",
        line_up.waiting.describe(),
        line_up.blamed().describe()
    );
    diagnosis.evidence.extend((!line_up.waiting.is_empty()).then(|| Evidence::context(EvidenceKind::Log, text)));
    let has_rank = diagnosis.suspects.iter().any(|suspect| matches!(suspect, Suspect::Rank { .. }));
    if !has_rank && matches!(diagnosis.verdict, Verdict::Application | Verdict::Inconclusive) {
        diagnosis.suspects.extend(suspects(&line_up.culprits));
    }
}

/// Adds the ranks that kept coming last. Returns whether they are the finding, since nothing worse happened.
pub fn explain_stragglers(diagnosis: &mut Diagnosis) -> bool {
    let stragglers = diagnosis.line_up.as_ref().map(|line_up| line_up.stragglers.clone()).unwrap_or_default();
    let Some(worst) = stragglers.first() else { return false };
    let is_the_finding = diagnosis.verdict == Verdict::NoFaultFound;
    let evidence = if is_the_finding { Evidence::supporting } else { Evidence::context };
    let all = stragglers.iter().take(3).map(|it| evidence(EvidenceKind::Log, words::straggler(it)));
    let doubt = "It was never on time, which is also how a rank looks whose host's clock is ahead.";
    let all = Vec::from_iter(all.chain(worst.may_be_clock.then(|| Evidence::against(EvidenceKind::Log, doubt))));
    if !is_the_finding {
        diagnosis.evidence.extend(all.into_iter().filter(|it| it.stance == Stance::Context));
        return false;
    }
    diagnosis.evidence.splice(0..0, all);
    diagnosis.verdict = Verdict::Inconclusive;
    diagnosis.confidence = if worst.may_be_clock { Confidence::Low } else { Confidence::Medium };
    diagnosis.summary = format!("{} Its host, its links or its share of the work is slow.", words::slowed(&stragglers));
    let culprit = |it: &crate::collectives::Straggler| Culprit {
        ranks: [it.rank].into_iter().collect(),
        hosts: Vec::from_iter(it.host.clone()),
        ..Culprit::default()
    };
    diagnosis.suspects = suspects(&Vec::from_iter(stragglers.iter().map(culprit)));
    diagnosis.next_steps = steps::for_a_straggler(worst);
    true
}
