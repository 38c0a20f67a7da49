//! Which of its hosts' adapters a job used, and which of them other jobs used too.

use crate::verdict::pods::devices;
use std::collections::{BTreeMap, BTreeSet};

use super::members::Members;
use crate::links::LinkIndex;
use crate::model::{Process, Span};
use crate::telemetry::PortHistory;
use crate::verdict::Case;

pub struct Usage<'a> {
    /// The devices that the job's processes held, on the hosts where an agent saw any.
    held: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// The processes of other jobs that ran beside it, by host.
    neighbours: BTreeMap<&'a str, Vec<&'a Process>>,
    /// The ports that the job held, or all of a host's ports if that is unknown.
    pub ports: Vec<JobPort<'a>>,
}

#[derive(Clone, Copy)]
pub struct JobPort<'a> {
    pub history: &'a PortHistory,
    /// Its link, or those of its bond's members.
    pub links: &'a [LinkIndex],
    /// Another job held the port too, so its counts may be that job's.
    pub is_shared: bool,
}

impl JobPort<'_> {
    pub fn is_on(&self, links: &[LinkIndex]) -> bool {
        self.links.iter().any(|link| links.contains(link))
    }
}

impl<'a> Usage<'a> {
    pub fn of(case: &Case<'a>, hosts: &BTreeSet<String>, members: &Members<'a>, run: Span) -> Usage<'a> {
        let mut usage = Usage { held: BTreeMap::new(), neighbours: BTreeMap::new(), ports: Vec::new() };
        let own: BTreeSet<_> = members.0.iter().map(|member| (member.host, member.process.pid)).collect();
        for member in members.0.iter().filter(|member| !member.process.devices.is_empty()) {
            usage.held.entry(member.host).or_default().extend(member.process.devices.iter().map(String::as_str));
        }
        for (host, reporter) in hosts.iter().filter_map(|host| case.seen.reporters.get_key_value(host.as_str())) {
            let ran_beside = |process: &&Process| {
                let is_another = process.job.is_some() && !own.contains(&(&**host, process.pid));
                is_another && process.started < run.to && process.exit.is_none_or(|exit| exit.span.from > run.from)
            };
            let neighbours: Vec<_> = reporter.processes.iter().filter(ran_beside).collect();
            // A virtual function's traffic goes over the cable of its physical device.
            if let Some(held) = usage.held.get_mut(&**host) {
                held.extend(Vec::from_iter(
                    held.iter().filter_map(|device| devices::behind_function(case, host, device)),
                ));
            }
            for (id, history) in case.seen.ports_of(host) {
                if history.bond().is_none() && usage.holds(host, &history.name.device) != Some(false) {
                    let is_shared = neighbours.iter().any(|process| process.devices.contains(&history.name.device));
                    usage.ports.push(JobPort { history, links: case.fabric.links_of_port(id), is_shared });
                }
            }
            usage.neighbours.insert(host, neighbours);
        }
        usage
    }

    /// `None` where no agent saw the job's processes on that host.
    pub fn holds(&self, host: &str, device: &str) -> Option<bool> {
        Some(self.held.get(host)?.contains(device))
    }

    pub fn neighbours(&self, host: &str) -> &[&'a Process] {
        self.neighbours.get(host).map_or(&[], Vec::as_slice)
    }

    /// The links of a host that the job may have used.
    pub fn links_of(&self, case: &Case, host: &str) -> Vec<LinkIndex> {
        let all = case.fabric.links_of_host(host);
        let is_held = |link: &LinkIndex| {
            let mut ends = case.fabric.links[*link].ends.iter().filter(|end| end.end.node == host);
            ends.any(|end| end.end.device.as_deref().and_then(|device| self.holds(host, device)) == Some(true))
        };
        let held: Vec<_> = all.iter().copied().filter(is_held).collect();
        // A topology may use another name for a device than its host does.
        if held.is_empty() { all.to_vec() } else { held }
    }
}
