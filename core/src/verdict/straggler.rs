//! Joins a rank that keeps coming last with what was seen on its host: a bad link there is the cause, and clean links
//! clear the network.

use super::facts::RuleContext;
use super::facts::slowing::{self, SlowingCause};
use super::ranks::{self, words};
use super::{CauseKind, Diagnosis, slowdown};
use crate::collectives::Straggler;
use crate::model::{
    ChainTest, Confidence, Evidence, EvidenceKind, MINUTE, Millis, SECOND, Span, Suspect, TestName, TestResult,
};

/// Traffic is counted by the minute, so a cause may seem to begin this much after its effect.
const SLACK: Millis = 2 * MINUTE;

pub fn report(context: &RuleContext, diagnosis: &mut Diagnosis) {
    let stragglers = diagnosis.line_up.as_ref().map(|line_up| line_up.stragglers.clone()).unwrap_or_default();
    let is_the_finding = ranks::explain_stragglers(diagnosis);
    let Some(worst) = stragglers.first() else { return };
    if diagnosis.is_of_a_slowdown() {
        return add_to_a_slowdown(context, diagnosis, worst);
    }
    let Some(host) = worst.host.as_deref().filter(|_| is_the_finding) else { return };
    if let Some(cause) = cause_on(context, host, worst.span) {
        blame_the_link(context, diagnosis, &stragglers, &cause);
    } else if slowing::is_host_clear(context, host, worst.span) {
        diagnosis.summary = format!(
            "{} Its links were clean, so its host or its share of the work is slow.",
            words::slowed(&stragglers)
        );
        diagnosis.evidence.push(Evidence::supporting(EvidenceKind::Counters, clean(host)));
    }
}

fn clean(host: &str) -> String {
    format!("The links of {host} were watched all that time, and showed nothing that slows a job.")
}

/// The job's traffic has already shown a slow link. The straggler is its effect, or a second fault.
fn add_to_a_slowdown(context: &RuleContext, diagnosis: &mut Diagnosis, straggler: &Straggler) {
    let (name, rank) = (words::name(straggler), Suspect::Rank { name: straggler.rank.to_string() });
    let slow_host = diagnosis.slowdown.as_ref().and_then(|slowdown| slowdown.host.as_deref());
    match straggler.host.as_deref() {
        host @ Some(_) if host == slow_host => {
            diagnosis.summary += &format!(" The other ranks kept waiting for {name}, behind that link.");
            diagnosis.confidence = Confidence::High;
        }
        Some(host) if slowing::is_host_clear(context, host, straggler.span) => {
            diagnosis.summary += &format!(" Apart from that, {name} kept coming last, on clean links.");
            diagnosis.evidence.push(Evidence::context(EvidenceKind::Counters, clean(host)));
        }
        _ => {}
    }
    diagnosis.suspects.push(rank);
}

/// The likeliest root of those causes that were there when the rank began to be late, and for most of that time.
fn cause_on<'a>(context: &RuleContext<'a>, host: &str, late: Span) -> Option<SlowingCause<'a>> {
    let fits = |cause: &SlowingCause| {
        let has_begun = cause.during.iter().next().is_some_and(|first| first.from <= late.from + SLACK);
        has_begun && 2 * cause.during.within(late).map(Span::length).sum::<Millis>() >= late.length()
    };
    slowing::on_host(context, host, late).into_iter().filter(fits).min_by_key(|cause| cause.kind)
}

fn blame_the_link(context: &RuleContext, diagnosis: &mut Diagnosis, stragglers: &[Straggler], cause: &SlowingCause) {
    let (worst, finding) = (&stragglers[0], cause.finding(context));
    diagnosis.summary = format!("{} All that time, {}.", words::slowed(stragglers), finding.cause);
    diagnosis.nearby.retain(|fault| fault.suspect.as_ref().is_none_or(|it| !finding.suspects.contains(it)));
    diagnosis.suspects.retain(|suspect| !finding.suspects.contains(suspect));
    diagnosis.suspects.splice(0..0, finding.suspects);
    diagnosis.evidence.splice(0..0, finding.evidence);
    (diagnosis.verdict, diagnosis.next_steps) = (finding.verdict, finding.next_steps);
    diagnosis.confidence = diagnosis.confidence.min(finding.confidence);

    let holds = |test, text| ChainTest { test, result: TestResult::Holds, text };
    let time =
        format!("It was there from {} on, when rank {} was first late.", worst.span.from.time_of_day(), worst.rank);
    let mechanism = format!("A rank is held up by {}, and the others then wait for it.", cause.kind.describe());
    let reach = slowdown::reach(context, cause.link);
    diagnosis.chain = Some(vec![reach, holds(TestName::Time, time), holds(TestName::Mechanism, mechanism)]);
    diagnosis.cause_kind = Some(CauseKind::Slowdown);
    let lost_share = f64::from(worst.percent_lost) / 100.0;
    diagnosis.slowdown = Some(cause.slowdown(worst.span, false, worst.span.length() / SECOND, Some(lost_share)));
}
