//! Reach: did the job use the thing that was faulty?

use super::{Answer, PLAUSIBLE, POSSIBLE, PROBABLE, UNLIKELY, fails, holds, unknown};
use crate::model::{ExitKind, MINUTE, Millis, Process, SECOND};
use crate::verdict::candidate::{Candidate, Kind, Place};
use crate::verdict::facts::symptom::Symptom;
use crate::verdict::facts::{PathLink, RuleContext, bonds};

/// A route from the forwarding tables has a higher chance than this. One of two equal routes, there or back, has
/// exactly this.
const LIKELY_WAY: f64 = 0.75;
/// The processes that use a device notice its failure within this of each other.
const AT_ONCE: Millis = 10 * SECOND;

pub fn test(context: &RuleContext, candidate: &Candidate) -> Answer {
    match candidate.place {
        Place::Link(link) => of_link(context, link),
        Place::Adapter { host, device } => of_adapter(context, host, device),
        Place::Host(host) => of_host(context, host),
        Place::SharedPart { host, pid } => of_shared_part(context, candidate, host, pid),
        Place::Queue { is_own: true, .. } => holds("The queue belonged to one of the job's processes."),
        Place::Queue { host, device, .. } => of_queue(context, host, device),
        Place::Process(member) => holds(format!("The job's own {} is the process in question.", member.name())),
        Place::Job if candidate.logged_at.is_some() => holds("The job's own output reports it."),
        Place::Job if candidate.kind == Kind::SchedulerState => holds("The scheduler says so of this job."),
        Place::Job if context.rests_on_shared_counters() => {
            unknown(UNLIKELY, "The retries were counted on a port that another job used too.")
        }
        Place::Job => holds("It concerns the job's own failing traffic."),
        Place::OtherHost(host) => fails(format!("The job did not run on {host}.")),
    }
}

/// Whether the symptom is the failure of connections whose ends are known.
fn has_named_pair(context: &RuleContext) -> bool {
    context.symptom.is_of_a_connection() && context.pairs[0].hosts().next().is_some()
}

/// Whether nothing in the job's pods gives them an RDMA device, and nothing shows that they had one.
fn has_only_plain_pods(context: &RuleContext) -> bool {
    let pods = &context.case.log.pods;
    let has_used_one = !context.members.0.is_empty() || context.first.is_some_and(|error| error.wc_status.is_some());
    !pods.is_empty() && pods.iter().all(|run| !run.may_use_rdma) && !has_used_one
}

fn holds_its_device(context: &RuleContext, link: &PathLink) -> Option<bool> {
    let end = &link.link.ends[0].end;
    context.usage.holds(&end.node, end.device.as_deref()?)
}

fn of_link(context: &RuleContext, link: &PathLink) -> Answer {
    let (host, held) = (link.link.host(), holds_its_device(context, link));
    let is_own_end = host.is_some() && host == context.pairs[0].own.host.as_deref();
    let is_local_status = context.first.and_then(|error| error.wc_status).is_some_and(|status| status.is_local());
    match context.symptom {
        _ if link.chance() == 0.0 && held == Some(false) => fails("None of the job's processes held that adapter."),
        Symptom::IoError if link.chance() == 0.0 => fails("The I/O error was on another host."),
        _ if link.chance() == 0.0 && context.hosts.len() == 1 => fails("The job ran on one host, and needed no link."),
        _ if link.chance() == 0.0 && bonds::was_covered_by_bond(context, link.link) => {
            fails("The failing traffic did not cross that member of a bond, which stayed up.")
        }
        _ if link.chance() == 0.0 => fails("The failing traffic did not cross that link."),
        _ if has_only_plain_pods(context) => {
            unknown(UNLIKELY, "None of the job's pods had an RDMA device, though their own network may use that link.")
        }
        Symptom::IoError if is_own_end || context.hosts.len() == 1 => {
            unknown(PROBABLE, "It is a link of the host that got the error, which may reach the file system over it.")
        }
        Symptom::IoError => {
            unknown(PLAUSIBLE, "It is a link of one of the job's hosts. The log does not say which got the error.")
        }
        Symptom::Refused if is_local_status && !is_own_end => {
            fails("That status comes from the other host's own adapter.")
        }
        Symptom::Refused if !link.is_on_path() => fails("The refused request is not known to have crossed that link."),
        _ if context.symptom.is_of_a_connection() && context.pairs.iter().all(|pair| pair.is_loopback()) => {
            unknown(UNLIKELY, "The failing traffic stayed inside one adapter.")
        }
        _ if has_named_pair(context)
            && link.is_common_to_pairs()
            && link.chance() <= LIKELY_WAY
            && !context.narrowed_candidates().is_empty() =>
        {
            unknown(
                PROBABLE,
                format!("It is one of the few links that all {} failing pairs could cross.", link.chances.len()),
            )
        }
        _ if has_named_pair(context) => of_link_near_pairs(link),
        _ => of_link_under_job(context, link, held),
    }
}

fn of_link_near_pairs(link: &PathLink) -> Answer {
    let (pairs, crossing) = (link.chances.len(), link.chances.iter().filter(|chance| **chance >= 1.0).count());
    match (crossing, link.link.host()) {
        (0, Some(host)) if link.link.bond().is_some() && link.weight() >= 0.25 => unknown(
            PLAUSIBLE,
            format!("It is one of the links of {host} that the failing traffic may have used, in a bond."),
        ),
        (0, Some(host)) => {
            let support = if link.weight() >= 0.25 { PLAUSIBLE } else { POSSIBLE };
            unknown(
                support,
                format!("The failing traffic may have used that link of {host}: its peer or rail is not named."),
            )
        }
        (0, None) if link.chance() > LIKELY_WAY => {
            unknown(PROBABLE, "It is on the likeliest route of the failing traffic, though switches may pick another.")
        }
        (0, None) => unknown(POSSIBLE, "The failing traffic may have crossed that link, but its route is not known."),
        (1, Some(host)) => holds(format!("The failing connection ran over that link of {host}.")),
        _ if pairs == 1 => holds("It is on the known route of the failing pair."),
        _ => holds(format!("It is on the known route of {crossing} of the {pairs} failing pairs.")),
    }
}

fn of_link_under_job(context: &RuleContext, link: &PathLink, held: Option<bool>) -> Answer {
    match (link.link.host(), held) {
        (Some(host), Some(true)) => holds(format!("The job's processes on {host} held that adapter.")),
        (Some(host), _) if context.case.fabric.links_of_host(host).len() == 1 => {
            holds(format!("It is the only link of {host}, one of the job's hosts."))
        }
        (Some(host), _) if context.case.fabric.are_of_one_port(context.case.fabric.links_of_host(host)) => {
            holds(format!("It is a member of the only bond of {host}, one of the job's hosts."))
        }
        (Some(host), _) => unknown(PROBABLE, format!("The job ran on {host}. No agent saw which adapters it held.")),
        (None, _) => unknown(PLAUSIBLE, "Traffic between the job's hosts can cross that link."),
    }
}

fn of_adapter(context: &RuleContext, host: &str, device: &str) -> Answer {
    let is_its_link = |link: &&PathLink| {
        link.link.ends.iter().any(|end| end.end.node == host && end.end.device.as_deref() == Some(device))
    };
    let link = context.examined.iter().find(is_its_link);
    // The members of a bond share their adapter's traffic.
    let is_of_bond = |member: &&PathLink| is_its_link(member) && member.link.bond().is_some();
    let of_bond: f64 = context.examined.iter().filter(is_of_bond).map(PathLink::chance).sum();
    let is_on_path = link.is_some_and(PathLink::is_on_path) || of_bond as f32 >= 1.0;
    match (context.usage.holds(host, device), link) {
        _ if has_only_plain_pods(context) => unknown(UNLIKELY, "None of the job's pods had an RDMA device."),
        (_, Some(_)) if is_on_path => holds(format!("The job's traffic ran over {device} of {host}.")),
        (_, Some(link)) if context.symptom == Symptom::IoError => of_link(context, link),
        (Some(false), _) => fails(format!("None of the job's processes held {device} of {host}.")),
        (_, None) if context.is_vanished_peer(host) => holds(format!("The failing traffic was addressed to {host}.")),
        // Ranks that wait for a failed one time out among themselves, so the named pair need not include it.
        (Some(true), _) if has_named_pair(context) && link.is_none() => unknown(
            PROBABLE,
            format!("The job held {device} of {host}, but the failing connection is not known to have used it."),
        ),
        (Some(true), _) => holds(format!("The job's processes on {host} held {device}.")),
        (None, _)
            if context.case.has_all_hosts && context.hosts.len() == 1 && !context.symptom.is_of_a_connection() =>
        {
            unknown(UNLIKELY, "The job ran on one host, and may have needed no adapter.")
        }
        (None, _) => unknown(PROBABLE, format!("The job ran on {host}. No agent saw which adapters it held.")),
    }
}

fn of_host(context: &RuleContext, host: &str) -> Answer {
    match has_named_pair(context) {
        true if context.is_party(host) => holds(format!("Host {host} is one end of the failing connection.")),
        true if context.pairs.iter().all(|pair| pair.hosts().count() == 2) => {
            unknown(PLAUSIBLE, format!("The job ran on {host}, but the failing connection was between other hosts."))
        }
        _ => holds(format!("The job ran on {host}.")),
    }
}

/// Counters and events with no owner belong to a port. They can be the job's only on the peer, on an adapter that the
/// job used.
fn of_queue(context: &RuleContext, host: &str, device: &str) -> Answer {
    let peer = context.pairs[0].peer.host.as_deref().filter(|_| has_named_pair(context));
    let is_shared = context.usage.neighbours(host).iter().any(|process| process.devices.iter().any(|it| it == device));
    match peer {
        _ if context.usage.holds(host, device) == Some(false) => {
            fails("None of the job's processes held that adapter.")
        }
        Some(peer) if peer == host => holds(format!("Host {host} is the peer of the failing connection.")),
        Some(_) => fails("The failing connection had another peer."),
        None if is_shared => unknown(UNLIKELY, "Another job used that adapter too."),
        None => holds(format!("The job used {device} of {host}, and no other job is known to have.")),
    }
}

fn of_shared_part(context: &RuleContext, candidate: &Candidate, host: &str, pid: Option<u32>) -> Answer {
    let own: Vec<&Process> = context.members.on(host).iter().map(|it| it.process).collect();
    let neighbours = context.usage.neighbours(host);
    let is_named = |process: &&Process| Some(process.pid) == pid;
    let soon = candidate.when.began().map(|began| began.widened(0, MINUTE));
    let failed_then = |process: &&Process| {
        process
            .exit
            .zip(soon)
            .is_some_and(|(exit, soon)| exit.span.overlaps(soon) && exit.manner != Some(ExitKind::Code(0)))
    };
    let first_failure = |processes: &[&Process]| {
        processes.iter().copied().filter(failed_then).filter_map(|it| Some(it.exit?.span)).min()
    };
    let ended_then =
        |job: &&crate::model::PastJob| soon.is_some_and(|soon| soon.contains(job.ended)) && job.hosts.contains(host);
    let other_job_failed = context.case.history.list().iter().filter(ended_then).any(|job| job.failure.is_some());
    let is_shared = !neighbours.is_empty() || other_job_failed;
    let is_memory = candidate.kind == Kind::OutOfMemory;
    match () {
        _ if own.iter().any(is_named) => holds("The kernel names one of the job's processes."),
        _ if neighbours.iter().any(is_named) => fails("The kernel names a process of another job."),
        _ if is_memory && pid.is_some() && !own.is_empty() => {
            fails("The process that was killed was none of the job's.")
        }
        _ if is_shared && (neighbours.iter().any(failed_then) || other_job_failed) && !own.iter().any(failed_then) => {
            unknown(UNLIKELY, format!("Another job on {host} failed just then, and this one ran on."))
        }
        _ if first_failure(neighbours)
            .zip(first_failure(&own))
            .is_some_and(|(its, own)| own.from - its.to > AT_ONCE) =>
        {
            unknown(UNLIKELY, format!("Another job on {host} failed just then, and this one only later."))
        }
        _ if is_shared && !own.iter().any(failed_then) => unknown(
            UNLIKELY,
            format!("Another job ran on {host} too, and nothing shows whose device or memory it was."),
        ),
        _ if is_shared || is_memory => {
            unknown(PLAUSIBLE, format!("The job ran on {host}, but nothing names one of its processes."))
        }
        _ => of_host(context, host),
    }
}
