//! Where in the program the first error arose, and what its adapter was doing.

use super::Case;
use super::cause::Cause;
use crate::logs::{Backtrace, CallSite, LogError};
use crate::model::{Evidence, EvidenceKind, short_name};

/// A backtrace that names no process must be this near an error to be shown with it.
const MAX_LINES_APART: u64 = 40;
/// Python states its exception just after the last frame's source.
const MAX_LINES_TO_EXCEPTION: u64 = 4;

/// The backtrace of the process that reports the first error.
pub fn call_site(case: &Case) -> Option<CallSite> {
    let scored = case.facts.backtraces.iter().filter_map(|trace| {
        let is_own = is_own(case, trace)?;
        let distance = distance(case, trace);
        let parts = usize::from(trace.site.call.is_some()) + usize::from(trace.site.frame.is_some());
        (is_own || (distance.is_some() && !trace.is_bystander))
            .then_some(((!is_own, distance.is_none(), 2 - parts, distance), trace))
    });
    let ((is_guess, ..), trace) = scored.min_by_key(|(score, _)| *score)?;
    let mut site = trace.site.clone();
    if !is_guess {
        site.rank = site.rank.or(case.first.rank);
        site.host = site.host.or(case.host().map(str::to_owned));
    }
    Some(site)
}

/// Whether the backtrace is known to be from the first error's process. `None` if it is known not to be.
fn is_own(case: &Case, trace: &Backtrace) -> Option<bool> {
    let hosts = case.host().zip(trace.site.host.as_deref());
    match (case.first.rank.zip(trace.site.rank), case.first.pid.zip(trace.task)) {
        (Some((rank, other)), _) => (rank == other).then_some(true),
        _ if hosts.is_some_and(|(host, other)| short_name(host) != short_name(other)) => None,
        (_, Some((pid, task))) => (pid == task || case.first.text.contains(&format!(":{task}]"))).then_some(true),
        _ => Some(false),
    }
}

/// A library prints its error and then its backtrace, while a crash is often reported after it.
fn distance(case: &Case, trace: &Backtrace) -> Option<u64> {
    let (error, start) = (&case.first.place, &trace.site.place);
    let is_death = matches!(case.cause, Cause::Crash | Cause::Abort | Cause::Aftermath);
    let (distance, limit) = match start.line.checked_sub(error.line) {
        Some(after) => (after, MAX_LINES_APART),
        None => (
            error.line.saturating_sub(trace.last_line),
            if is_death { MAX_LINES_APART } else { MAX_LINES_TO_EXCEPTION },
        ),
    };
    (error.file == start.file && distance <= limit).then_some(distance)
}

pub fn evidence(case: &Case) -> impl Iterator<Item = Evidence> {
    let context = |text| Evidence::context(EvidenceKind::Log, text);
    let site = call_site(case).map(|site| Evidence { is_call_site: true, ..context(of_site(&site)) });
    site.into_iter().chain(of_dump(case).map(context))
}

fn of_site(site: &CallSite) -> String {
    let who = match (site.rank, &site.host) {
        (Some(rank), _) => format!("Rank {rank}"),
        (None, Some(host)) => format!("A process on {host}"),
        (None, None) => "A process".to_owned(),
    };
    let call = site.call.iter().cloned();
    let within: Vec<_> = call.chain(site.frame.as_ref().map(ToString::to_string)).collect();
    format!("{who} was in {}, at {}.", within.join(", called from "), site.place)
}

fn of_dump(case: &Case) -> Option<String> {
    let first = case.first;
    let is_same = |dump: &&LogError| {
        dump.wc_status == first.wc_status
            && dump.vendor_err.zip(first.vendor_err).is_none_or(|(a, b)| a == b)
            && dump.host.as_deref().zip(case.host()).is_none_or(|(a, b)| short_name(a) == short_name(b))
    };
    let dumps = case.facts.errors.iter().filter(|error| error.qp.is_some()).filter(is_same);
    let dump =
        dumps.min_by_key(|dump| (dump.place.file != first.place.file, dump.place.line.abs_diff(first.place.line)))?;
    let request = dump.request.as_deref().unwrap_or("request");
    let vendor = dump.vendor_err.map(|code| format!(", vendor code {code:#x} ({code})")).unwrap_or_default();
    let (place, qp, status) = (&dump.place, dump.qp?, dump.wc_status?.0);
    Some(format!("The adapter's dump at {place} shows a failed {request} on QP {qp:#x}: status {status}{vendor}."))
}
