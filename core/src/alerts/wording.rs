//! An incident's labels, summary and description.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::Finding;
use super::grouping::SINCE;
use super::switches::FailedSwitch;
use super::{AffectedJob, Rule};
use crate::model::{Hostlist, Time};

const MOST_DESCRIBED: usize = 10;

/// The labels that the leading findings, all of one rule, have in common. `None` if they share only their time.
pub fn subject_labels(leaders: &[&Finding], switch: Option<&FailedSwitch>) -> Option<BTreeMap<String, String>> {
    let labels = match (leaders, switch) {
        (_, Some(switch)) => vec![("switch", switch.name.clone())],
        ([only], _) => only.labels.clone(),
        _ => match common_host(leaders) {
            Some(host) => vec![("host", host)],
            None => common_job(leaders)?.alert_labels(),
        },
    };
    Some(labels.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

pub fn since_label(started: Time) -> (String, String) {
    (SINCE.into(), started.to_string())
}

fn common_host(findings: &[&Finding]) -> Option<String> {
    let hosts = Some(&findings.first()?.scope.hosts).filter(|hosts| hosts.len() == 1)?;
    hosts.first().filter(|_| findings.iter().all(|finding| finding.scope.hosts == *hosts)).cloned()
}

fn common_job<'a>(findings: &[&'a Finding]) -> Option<&'a AffectedJob> {
    let mut jobs = findings.first().filter(|first| first.rule.is_of_a_job())?.scope.jobs.iter();
    jobs.find(|job| findings.iter().all(|finding| finding.scope.jobs.contains(job)))
}

pub fn summary(rule: Rule, leaders: &[&Finding], switch: Option<&FailedSwitch>) -> String {
    if let Some(FailedSwitch { name, links_down, links, cut_off }) = switch {
        return match cut_off.len() {
            0 => format!("Switch {name}: {links_down} of its {links} links went down together"),
            hosts => format!(
                "Switch {name} has failed or is cut off, with {hosts} {}",
                if hosts == 1 { "host" } else { "hosts" }
            ),
        };
    }
    let count = leaders.len();
    let several = rule.descriptor().several.replace("{count}", &count.to_string());
    match common_job(leaders).filter(|_| rule == Rule::QpErrorBurst) {
        _ if count == 1 => leaders[0].summary.clone(),
        Some(job) => format!("{several} of job {}", job.label()),
        None => several,
    }
}

/// One line per finding, limited to the first few of each rule.
pub fn description(findings: &[&Finding]) -> String {
    let mut lines = Vec::new();
    for alike in findings.chunk_by(|a, b| a.rule == b.rule) {
        if alike[0].rule == Rule::AgentsSilent {
            let hosts: BTreeSet<_> = alike.iter().map(|finding| &finding.subject).collect();
            lines.push(format!(
                "No reports from {}. That alone does not mean a fabric fault: check the management network, the \
                 hosts and their agents.",
                Hostlist::fold(hosts)
            ));
            continue;
        }
        lines.extend(alike.iter().take(MOST_DESCRIBED).map(|finding| match findings {
            [only] if !only.detail.is_empty() => only.detail.trim_end().to_owned(),
            _ => format!("{}. {}", finding.summary, finding.detail).trim_end().to_owned(),
        }));
        lines.extend((alike.len() > MOST_DESCRIBED).then(|| format!("And {} more.", alike.len() - MOST_DESCRIBED)));
    }
    lines.join("\n")
}
