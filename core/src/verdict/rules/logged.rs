//! The job's own output reports a fault of a link or host. Users write that output, and scripts print old kernel lines.

use std::collections::BTreeSet;

use super::{kernel, link_down};
use crate::logs::{Fault, Library, LogError};
use crate::model::{AsyncEvent, Confidence, SourceState, Span, Suspect, short_name};
use crate::verdict::candidate::{Candidate, Kind, Place, When};
use crate::verdict::facts::symptom::is_logged_fault;
use crate::verdict::facts::{PathLink, RuleContext};
use crate::verdict::finding::Finding;
use crate::verdict::log;

const MOST_FAULTS: usize = 16;

pub fn find<'c>(context: &'c RuleContext<'c>) -> Vec<Candidate<'c>> {
    let mut seen = BTreeSet::new();
    let faults =
        context.case.log.errors.iter().enumerate().filter(|(_, error)| is_logged_fault(error) && !error.repeats);
    // The last of a kind is nearest to the failure. Every process on a host repeats an event.
    let mut distinct: Vec<_> =
        faults.rev().filter(|(_, it)| seen.insert((it.fault, it.async_event, &it.host, &it.device))).collect();
    distinct.truncate(MOST_FAULTS);
    distinct.into_iter().rev().map(|(index, error)| candidate(context, index, error)).collect()
}

fn candidate<'c>(context: &'c RuleContext, index: usize, error: &'c LogError) -> Candidate<'c> {
    let is_link = error.fault == Fault::LinkDown || error.async_event == Some(AsyncEvent::PORT_ERR);
    let named = error.host.as_deref().or_else(|| Some(context.members.of_rank(error.rank?)?.host));
    let in_job =
        |name: &str| context.hosts.iter().find(|host| short_name(host) == short_name(name)).map(String::as_str);
    let only_host =
        || context.hosts.first().filter(|_| context.hosts.len() == 1 && named.is_none()).map(String::as_str);
    let host =
        named.and_then(|name| in_job(context.case.fabric.hosts.resolve(name).unwrap_or(name))).or_else(only_host);
    let device = host.and_then(|host| kernel::adapter(context, host, error));
    let is_its = |link: &&PathLink| {
        let end = &link.link.ends[0].end;
        link.link.host().is_some()
            && host.is_none_or(|host| end.node == host)
            && device
                .or(error.device.as_deref().filter(|_| host.is_none()))
                .is_none_or(|it| end.device.as_deref() == Some(it))
    };
    let links: Vec<&PathLink> = context.links().filter(is_its).filter(|_| is_link).collect();

    let said = log::explain(context.case.log, index);
    let mut finding = Finding::new(said.verdict, Confidence::High, log::describe(error)).then_all(said.next_steps);
    (finding.suspects, finding.evidence) = (said.suspects, said.evidence.into_iter().take(1).collect());
    let is_adapter = error.async_event.is_some() || error.device.is_some();
    let kind = if is_link {
        Kind::LinkDown
    } else if is_adapter {
        Kind::AdapterFailed
    } else {
        Kind::DeviceFailed
    };
    let place = match (host, &links[..], named) {
        (Some(_), [link], _) => {
            finding.suspects = vec![Suspect::Link { ends: link.link.public_ends() }];
            Place::Link(link)
        }
        (Some(host), ..) if error.library == Library::Kernel => {
            device.map_or(Place::Host(host), |device| Place::Adapter { host, device })
        }
        // A container's name is not its host's, so trust the name only if the line has no pid or an agent has that
        // name.
        (None, _, Some(name)) if context.case.has_all_hosts && error.pid.is_none() => Place::OtherHost(name),
        (None, _, Some(name)) if context.case.has_all_hosts && context.reporter(name).is_some() => {
            Place::OtherHost(name)
        }
        _ => Place::Job,
    };
    let when = when(context, index, host, &links);
    Candidate { logged_at: Some(index), ..Candidate::new(kind, place, when, finding) }
}

/// `links` are those that the line may be about, if it is about one.
fn when(context: &RuleContext, index: usize, host: Option<&str>, links: &[&PathLink]) -> When {
    let (errors, run) = (&context.case.log.errors, context.timing.run);
    let error = &errors[index];
    // A line that a script prints arrives long after the time that it shows.
    if let Some(shown) = error.local_time.filter(|_| error.predates(run.from)) {
        return When::at(shown);
    }
    if let Some(time) = error.time.filter(|time| *time < run.from) {
        return When::at(time);
    }
    let seen = links.iter().filter_map(|link| link_down::when(context, link)).map(|(when, _)| when);
    if let Some(when) = seen.max_by_key(|when| when.began().map(|began| began.to)) {
        return when;
    }
    let was_watched = |host: &str| {
        context.reporter(host).is_some_and(|agent| {
            agent.coverage.gaps(context.timing.nearby()).iter().all(|gap| gap.length() <= agent.patience())
        })
    };
    let reads_kernel_log = |host: &str| {
        let info = context.reporter(host).and_then(|agent| agent.info_at(run.to));
        info.is_some_and(|info| {
            info.sources
                .iter()
                .any(|it| it.name == crate::model::KernelLine::SOURCE && it.state == SourceState::Working)
        })
    };
    let hosts = || context.hosts.iter().map(String::as_str).filter(|other| host.is_none_or(|host| host == *other));
    let should_have_seen = match error.library {
        _ if !links.is_empty() => hosts().all(was_watched),
        Library::Kernel => {
            let missed =
                |host: &str| was_watched(host) && reads_kernel_log(host) && kernel::logged(context, host).is_empty();
            !context.hosts.is_empty() && hosts().all(missed)
        }
        _ => false,
    };
    let came_back =
        |later: &LogError| later.async_event == Some(AsyncEvent::PORT_ACTIVE) && later.device == error.device;
    match error.time.map(|time| time.min(run.to)) {
        _ if should_have_seen => When::Unknown { is_doubted: true },
        Some(time) => match errors[index..].iter().find(|later| came_back(later)) {
            Some(back) => When::Passing { began: Span::at(time), until: back.time.unwrap_or(time) },
            None => When::Lasting { began: Span::at(time) },
        },
        None => When::Unknown { is_doubted: false },
    }
}
