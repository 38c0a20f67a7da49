//! What a job's owner may read of a diagnosis, and their two questions: was it the program, and should they resubmit?

use super::{CauseKind, Diagnosis};
use crate::logs::Fault;
use crate::model::{Audience, Evidence, NearbyFault, Suspect};
use crate::model::{Confidence, Outcome, Verdict};

impl Diagnosis {
    /// Leaves out whatever can tell of other users' work. Every field is named, so that a new one must be considered.
    pub fn for_owner(self, job_name: &str) -> Diagnosis {
        let shared = |it: Evidence| Some(Evidence { text: it.for_owner()?.into(), owner_text: None, ..it });
        // An executable that an agent saw is only presumed to be this job's.
        let own = |suspect| match suspect {
            Suspect::Program { .. } => (!job_name.is_empty()).then(|| Suspect::Program { name: job_name.into() }),
            other => Some(other),
        };
        Diagnosis {
            suspects: self.suspects.into_iter().filter_map(own).collect(),
            evidence: self.evidence.into_iter().filter_map(shared).collect(),
            // A fault on a host may involve another user's process.
            nearby: self.nearby.into_iter().filter(is_of_the_network).collect(),
            next_steps: self.next_steps.into_iter().filter(|step| step.audience == Audience::User).collect(),
            failure_record: None,
            look_back: None,
            verdict: self.verdict,
            confidence: self.confidence,
            summary: self.summary,
            chain: self.chain,
            cause_kind: self.cause_kind,
            by_elimination: self.by_elimination,
            missing: self.missing,
            errors: self.errors,
            first_error: self.first_error,
            call_site: self.call_site,
            line_up: self.line_up,
            errors_omitted: self.errors_omitted,
            links_examined: self.links_examined,
            cause_span: self.cause_span,
            activity: self.activity,
            slowdown: self.slowdown,
            overruled: self.overruled,
            simulated: self.simulated,
        }
    }
}

fn is_of_the_network(fault: &NearbyFault) -> bool {
    matches!(fault.suspect, Some(Suspect::Link { .. } | Suspect::Switch { .. }))
}

pub fn was_it_the_program(diagnosis: &Diagnosis) -> &'static str {
    let confidence = if diagnosis.overruled.is_some() { Confidence::High } else { diagnosis.confidence };
    match (diagnosis.verdict, confidence) {
        (Verdict::Fabric, Confidence::High) => "No. The cluster's network was at fault.",
        (Verdict::Fabric, _) => "Probably not. The evidence points to the cluster's network.",
        (Verdict::Node, Confidence::High) => "No. One of the cluster's hosts was at fault.",
        (Verdict::Node, _) => "Probably not. The evidence points to one of the cluster's hosts.",
        (Verdict::Configuration, Confidence::High) => {
            "No. A setting or limit, of the job or of the cluster, was at fault."
        }
        (Verdict::Configuration, _) => {
            "Probably not. The evidence points to a setting or limit, of the job or of the cluster."
        }
        (Verdict::Application, _) if lacked_memory(diagnosis) => "Yes, in that it needed more memory than it had.",
        (Verdict::Application, Confidence::High) => "Yes. The program or one of its libraries was at fault.",
        (Verdict::Application, Confidence::Medium) => {
            "Probably. The evidence points to the program or one of its libraries."
        }
        (Verdict::Application, Confidence::Low) => {
            "Possibly. Weak evidence points to the program or one of its libraries."
        }
        (Verdict::Inconclusive, _) => "That is not known. The evidence does not show whose fault it was.",
        (Verdict::NoFaultFound, _) if has_network_fault_nearby(diagnosis) => {
            "No fault was found in the program. The network near the job had a fault, listed below, which is not known to have affected it."
        }
        (Verdict::NoFaultFound, _) => "No fault was found, in the program or in the cluster.",
    }
}

/// `was_rerun` if a later attempt of the job has started.
pub fn should_resubmit(diagnosis: &Diagnosis, outcome: Outcome, was_rerun: bool) -> &'static str {
    let is_stalled = diagnosis.activity.as_ref().is_some_and(|activity| activity.is_stalled());
    let is_hung = diagnosis.activity.as_ref().is_some_and(|activity| activity.is_hung());
    let is_slowed = diagnosis.is_of_a_slowdown();
    let ran_out_of_time = diagnosis.overruled.is_none()
        && diagnosis.first().map_or(outcome == Outcome::TimedOut, |it| it.fault == Fault::TimeLimit);
    match (outcome, diagnosis.verdict) {
        _ if was_rerun => "No need. The job has been started again since this attempt.",
        (Outcome::Requeued, _) => "No need. The scheduler has put the job back in the queue.",
        (Outcome::Succeeded, Verdict::NoFaultFound) => "No need. The job completed.",
        (Outcome::Succeeded, _) if is_slowed => "No need. The job completed, and only took longer than it should have.",
        (Outcome::Succeeded, _) => "Check its results first. The job reported success in spite of the error below.",
        (Outcome::Running, _) if is_stalled => {
            "The job has stalled. Unless it recovers, cancel it and submit it again."
        }
        (Outcome::Running, _) if is_hung => {
            "The job seems to have hung. Unless it is meant to be quiet for this long, cancel it and submit it again."
        }
        (Outcome::Running, _) if is_slowed => "Only if it would run out of time. The job is still making progress.",
        (Outcome::Running, _) if has_network_fault_nearby(diagnosis) => {
            "Only if it has stopped making progress. The job is still running."
        }
        (Outcome::Running, _) => "Not yet. The job is still running.",
        _ if is_slowed && diagnosis.overruled.is_none() => {
            "Yes, if you still need its results. On the same hosts it may be slow again."
        }
        (_, Verdict::Fabric | Verdict::Node) => "Yes. The program needs no change.",
        (_, Verdict::Configuration) if ran_out_of_time => "Yes, with a longer time limit.",
        (_, Verdict::Configuration) => "Not until that setting or limit is corrected, or it will probably fail again.",
        (_, Verdict::Application) if lacked_memory(diagnosis) => "Yes, with more memory or a smaller problem.",
        (_, Verdict::Application) => "Not unchanged, or it will probably fail again.",
        (_, Verdict::Inconclusive) => "Yes, once. If it fails again, report both runs.",
        (_, Verdict::NoFaultFound) => "Only if you still need its results.",
    }
}

fn has_network_fault_nearby(diagnosis: &Diagnosis) -> bool {
    diagnosis.overruled.is_none() && diagnosis.nearby.iter().any(is_of_the_network)
}

fn lacked_memory(diagnosis: &Diagnosis) -> bool {
    let is_logged = || diagnosis.first().is_some_and(|error| error.fault == Fault::OutOfMemory);
    // The only state for which the scheduler blames the application is that it ran out of memory.
    let is_seen = matches!(diagnosis.cause_kind, Some(CauseKind::OutOfMemory | CauseKind::SchedulerState));
    diagnosis.overruled.is_none() && (is_seen || is_logged())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::logs::Reader;
    use crate::model::{Ruling, Time};
    use crate::verdict::log;

    #[test]
    fn the_answers_follow_the_cause_and_how_the_job_ended() {
        let time_limit = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T00:00:00 DUE TO TIME LIMIT ***";
        for (text, outcome, program, resubmit) in [
            ("KeyError: 'a'", Outcome::Failed, "Probably.", "Not unchanged"),
            ("KeyError: 'a'", Outcome::Requeued, "Probably.", "No need."),
            ("KeyError: 'a'", Outcome::Running, "Probably.", "Not yet."),
            ("MemoryError: no room", Outcome::Failed, "Yes, in that", "Yes, with more memory"),
            (time_limit, Outcome::TimedOut, "No. A setting", "Yes, with a longer time limit"),
            ("FATAL: no mesh", Outcome::Failed, "That is not known.", "Yes, once."),
            ("done", Outcome::Succeeded, "No fault was found", "No need."),
        ] {
            let mut reader = Reader::default();
            reader.feed(format!("{text}\n").as_bytes());
            let diagnosis = log::judge(&reader.finish(), Outcome::Failed);
            let answers = (was_it_the_program(&diagnosis), should_resubmit(&diagnosis, outcome, false));
            assert!(answers.0.starts_with(program) && answers.1.starts_with(resubmit), "{text}: {answers:?}");
        }
    }

    #[test]
    fn only_high_confidence_or_a_ruling_gives_a_plain_no() {
        let mut diagnosis = Diagnosis::new(Verdict::Fabric, Confidence::Medium, "");
        assert!(was_it_the_program(&diagnosis).starts_with("Probably not."));
        Ruling { verdict: Verdict::Node, note: "DIMM".into(), time: Time(0) }.apply_to(&mut diagnosis);
        assert!(was_it_the_program(&diagnosis).starts_with("No."));
        assert!(should_resubmit(&diagnosis, Outcome::Failed, false).starts_with("Yes."));
        assert!(should_resubmit(&diagnosis, Outcome::Failed, true).starts_with("No need."));
    }
}
