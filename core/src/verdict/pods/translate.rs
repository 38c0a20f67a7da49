//! Rewrites what a job's log states, so that it speaks of nodes as every rule expects.

use std::collections::HashMap;

use crate::logs::{Fault, LogError, LogFacts};
use crate::model::{PodEnd, PodEnding, PodLog, PodRun, SECOND, Time, short_name};
use crate::verdict::Case;

pub struct Translated<'a> {
    pub log: LogFacts,
    /// The errors of `log` as they were printed, each with the pod that it is of.
    pub printed: Vec<(LogError, Option<&'a PodRun>)>,
}

struct Pods<'a> {
    by_name: HashMap<&'a str, &'a PodRun>,
    by_log: HashMap<(&'a str, &'a str, u32), &'a PodRun>,
}

impl<'a> Pods<'a> {
    /// A name that several pods have had in turn means the one that failed, whose log is likeliest to hold it.
    fn of(log: &'a LogFacts) -> Pods<'a> {
        let mut own = Vec::from_iter(&log.pods);
        own.sort_by_key(|run| (run.end.is_some(), std::cmp::Reverse(run.started)));
        let by_name =
            log.peer_pods.iter().chain(own).flat_map(|run| run.names().map(move |name| (name, run))).collect();
        Pods { by_name, by_log: log.pods.iter().map(|run| (run.key(), run)).collect() }
    }

    fn named(&self, name: &str) -> Option<&'a PodRun> {
        self.by_name.get(&*short_name(name)).copied()
    }

    fn writer(&self, file: &str) -> Option<&'a PodRun> {
        self.by_log.get(&PodLog::parse(file)?.key()).copied()
    }

    /// The pod in whose log an error is, unless it names another: launchers pass on other pods' lines.
    fn source(&self, error: &LogError) -> Option<&'a PodRun> {
        let (writer, host) = (self.writer(&error.place.file), error.host.as_deref().map(short_name));
        let is_writers = |run: &&PodRun| match &host {
            Some(host) => run.names().any(|name| name == host) || *host == short_name(&run.node),
            None => !run.is_launcher(),
        };
        writer.filter(is_writers).or_else(|| self.named(host.as_deref()?))
    }

    fn rename(&self, name: &mut String) {
        self.named(name).into_iter().for_each(|run| name.clone_from(&run.node));
    }
}

impl<'a> Translated<'a> {
    /// `None` unless the job's pods are known.
    pub fn of(case: &Case<'a>) -> Option<Translated<'a>> {
        let pods = Some(case.log).filter(|log| !log.pods.is_empty()).map(Pods::of)?;
        let (mut log, mut printed) = (case.log.clone(), Vec::new());
        // The container runtime dates every line, which orders them better than their arrival does.
        if log.errors.iter().all(|error| error.time.is_some()) {
            log.errors.sort_by_key(|error| error.time);
        }
        let first = PodRun::first_failure(&case.log.pods, case.job.span(case.now).to).map(|(_, end)| end);
        let ranks = log.rank_hosts.clone();
        for error in &mut log.errors {
            let by_rank = || pods.named(ranks.get(&error.rank?)?).filter(|_| error.host.is_none());
            let (source, own_end) =
                (pods.source(error).or_else(by_rank), pods.writer(&error.place.file).and_then(PodRun::failure));
            printed.push((error.clone(), source));
            let from = [first.and_then(explains_all_from), own_end.and_then(stopped_from)].into_iter().flatten().min();
            error.is_set_aside =
                from.zip(error.time).is_some_and(|(from, time)| time >= from) && error.fault != Fault::OutOfMemory;
            if let Some(run) = source {
                error.host = Some(run.node.clone());
                log.rank_hosts.extend(error.rank.map(|rank| (rank, run.node.clone())));
            }
            error.peer_host.iter_mut().for_each(|name| pods.rename(name));
        }
        let sites = log.backtraces.iter_mut().filter_map(|trace| trace.site.host.as_mut());
        let culprits = log.line_ups.iter_mut().flat_map(|line_up| &mut line_up.culprits).flat_map(|it| &mut it.hosts);
        log.rank_hosts.values_mut().chain(sites).chain(culprits).for_each(|name| pods.rename(name));
        Some(Translated { log, printed })
    }
}

/// From when on this end, being the job's first, explains whatever any pod prints.
fn explains_all_from(end: &PodEnd) -> Option<Time> {
    match end.cause {
        PodEnding::OutOfMemory => Some(end.time - PodRun::OOM_LAG),
        cause => cause.is_stop().then_some(end.time),
    }
}

/// From when on a pod was certainly being stopped. The order's time is rounded down to the second.
fn stopped_from(end: &PodEnd) -> Option<Time> {
    end.cause.is_stop().then_some(end.time + SECOND)
}
