//! Builds a job's timeline. Similar events are merged, so that a storm on a thousand hosts is a few entries.

use std::collections::{BTreeMap, BTreeSet};

use super::{Dating, Entry, Lane, Timeline};
use crate::links::{Link, LinkEnd, LinkId};
use crate::logs::{Fault, LogError, Reader};
use crate::model::{AsyncEvent, End, Hostlist, MINUTE, Millis, Signal, Span, Time};
use crate::telemetry::PortHistory;
use crate::verdict::Diagnosis;
use crate::verdict::facts::{RuleContext, timing};
use crate::verdict::log::describe;

const MOST_ENTRIES: usize = 120;
const MOST_CLOSE_LINKS: usize = 12;
const MOST_STEPS: usize = 10;
const MOST_KERNEL_LINES: usize = 50;
const MARGIN: Millis = MINUTE;
/// A port's state is read up to this long after the event that changed it.
const READING_LAG: Millis = MINUTE;

/// Where something happened. Places close to the failure keep their own entries, and the rest are pooled.
#[derive(Clone, Copy, Default)]
struct Site<'a> {
    node: &'a str,
    port: Option<(&'a Link, usize)>,
    is_close: bool,
}

struct Fold<'a> {
    entry: Entry,
    site: Site<'a>,
    /// The sort key: the end of the span of its earliest event, by when that had certainly happened.
    order: (Time, usize),
    nodes: BTreeSet<&'a str>,
    ports: BTreeSet<(LinkId, usize)>,
    links: BTreeSet<LinkId>,
    /// Whether it came before, during or after the time of the cause.
    phase: std::cmp::Ordering,
    rise: u64,
    subject: Subject,
}

/// What an entry is a sign of. Entries with one subject, at one place and time, are listed as one.
#[derive(Clone, Copy, PartialEq)]
enum Subject {
    LinkDown,
    LinkErrors,
    OtherCounters,
    Other,
}

type Key<'a> = (Lane, String, std::cmp::Ordering, Dating, Option<(&'a str, Option<(LinkId, usize)>)>);

struct Gatherer<'a, 'i> {
    context: &'i RuleContext<'a>,
    window: Span,
    folds: BTreeMap<Key<'i>, Fold<'i>>,
    marks: BTreeSet<(Lane, Span)>,
}

pub(super) fn timeline(context: &RuleContext, diagnosis: &Diagnosis) -> Timeline {
    let case = &context.case;
    let around = context.timing.run.widened(MARGIN, MARGIN);
    let from = around.from.max(timing::window(case.job, case.now, case.log).from);
    let window = Span::new(from, around.to.min(case.now).max(from));
    let mut gatherer = Gatherer { context, window, folds: BTreeMap::new(), marks: BTreeSet::new() };
    gatherer.scheduler();
    gatherer.links(diagnosis);
    context.hosts.iter().for_each(|host| gatherer.host(host));
    gatherer.log(diagnosis.first_error);
    gatherer.exits();
    gatherer.finish()
}

impl<'i> Gatherer<'_, 'i> {
    fn add(&mut self, lane: Lane, site: Site<'i>, span: Span, dating: Dating, text: String) -> &mut Fold<'i> {
        let cause = self.context.timing.cause;
        let phase = if span.overlaps(cause) { std::cmp::Ordering::Equal } else { span.from.cmp(&cause.from) };
        let port = site.port.map(|(link, end)| (link.id, end));
        if dating != Dating::Unknown {
            self.marks.insert((lane, span));
        }
        // Counters are read a little after the end of the job whose errors they count.
        let ended = self.context.timing.run.to;
        let latest = if span.from <= ended { span.to.min(ended) } else { span.to };
        let order = (if lane == Lane::Unwatched { span.from } else { latest }, self.folds.len());
        let key = (lane, text, phase, dating, site.is_close.then_some((site.node, port)));
        let fold = self.folds.entry(key).or_insert_with_key(|key| {
            let (text, place) = (key.1.clone(), String::new());
            let (link, host, kernel_line) = (None, None, None);
            let entry = Entry {
                lane,
                span,
                dating,
                text,
                place,
                link,
                host,
                count: 0,
                signs: Vec::new(),
                is_first_error: false,
                kernel_line,
            };
            Fold {
                entry,
                site,
                order,
                nodes: BTreeSet::new(),
                ports: BTreeSet::new(),
                links: BTreeSet::new(),
                phase,
                rise: 0,
                subject: Subject::Other,
            }
        });
        (fold.entry.span, fold.order) = (fold.entry.span.hull(span), fold.order.min(order));
        fold.entry.count += 1;
        fold.nodes.extend(Some(site.node).filter(|node| !node.is_empty()));
        fold.ports.extend(port);
        fold.links.extend(port.map(|(link, _)| link));
        fold
    }

    fn at(&mut self, lane: Lane, site: Site<'i>, time: Time, text: String) -> &mut Fold<'i> {
        self.add(lane, site, Span::at(time), Dating::Known, text)
    }

    fn site(&self, node: &'i str) -> Site<'i> {
        Site { node, port: None, is_close: self.context.pairs[0].hosts().any(|host| host == node) }
    }

    fn scheduler(&mut self) {
        let (job, site) = (self.context.case.job, Site { is_close: true, ..Site::default() });
        if !self.context.case.has_all_hosts {
            return;
        }
        self.at(Lane::Scheduler, site, job.started, "the job started".into());
        for step in job.steps.iter().rev().take(MOST_STEPS).rev() {
            self.at(Lane::Scheduler, site, step.started, format!("step {} started", step.id));
            if let Some(ended) = step.ended {
                self.at(Lane::Scheduler, site, ended, format!("step {} ended", step.id)).order.1 = usize::MAX - 1;
            }
        }
        if let Some(ended) = job.ended {
            let state = job.state.as_ref().map(|state| format!(" as {}", state.replace('_', " ")));
            let code = job.exit_code.map(|code| format!(" with exit code {code}"));
            let text = format!("the job ended{}{}", state.unwrap_or_default(), code.unwrap_or_default());
            self.at(Lane::Scheduler, site, ended, text).order = (self.context.timing.run.to, usize::MAX);
        }
    }

    /// Adds the links of the job's hosts, and those that the failing traffic may have crossed.
    fn links(&mut self, diagnosis: &Diagnosis) {
        let (context, fabric) = (self.context, self.context.case.fabric);
        let suspects = context.examined.iter().filter(|examined| diagnosis.suspects.contains(&examined.suspect()));
        let on_path = context.examined.iter().filter(|examined| examined.chances[0] >= 1.0);
        let close: Vec<_> = suspects.chain(on_path).map(|examined| examined.link.id).take(MOST_CLOSE_LINKS).collect();
        let own = context.hosts.iter().flat_map(|host| fabric.links_of_host(host)).map(|index| &fabric.links[*index]);
        let links = own.chain(context.examined.iter().map(|examined| examined.link));
        for link in links.map(|link| (link.id, link)).collect::<BTreeMap<_, _>>().into_values() {
            let site = |end: usize| Site {
                node: &link.ends[end].end.node,
                port: Some((link, end)),
                is_close: close.contains(&link.id),
            };
            for (number, end) in link.ends.iter().enumerate() {
                // An agent and a sweep read the same counters, which must not count twice.
                let ports = || end.ports(context.case.seen);
                let reporter = ports().next().map(|port| &port.reporter);
                ports().filter(|port| Some(&port.reporter) == reporter).for_each(|port| self.port(site(number), port));
            }
            if let Some(time) = link.missing_since.filter(|time| self.window.contains(*time)) {
                self.at(Lane::Events, site(0), time, "the link left the topology".into()).subject = Subject::LinkDown;
            }
        }
    }

    fn port(&mut self, site: Site<'i>, port: &PortHistory) {
        for rise in port.rises_in(self.window) {
            let fold = self.add(Lane::Counters, site, rise.span, Dating::Known, rise.counter.name().into());
            fold.rise = fold.rise.saturating_add(rise.amount);
            fold.subject = match rise.counter.signal() {
                Signal::LinkDowns => Subject::LinkDown,
                signal if signal.is_link_error() => Subject::LinkErrors,
                _ => Subject::OtherCounters,
            };
        }
        for pair in port.versions.windows(2) {
            let (before, after) = (&pair[0].info, &pair[1].info);
            let text = match &after.rate {
                _ if !self.window.contains(pair[1].time) => continue,
                _ if after.in_container && !before.in_container => "the device moved into a container".into(),
                _ if after.gone && !before.gone => "the device vanished".into(),
                _ if after.state != before.state => format!("the port's state became {}", after.state.as_str()),
                Some(rate) if after.state.is_up() && after.rate != before.rate => format!("its rate became {rate}"),
                _ => continue,
            };
            let fold = self.at(Lane::Events, site, pair[1].time, text);
            if after.state.is_down() && before.state.is_up() && !after.gone {
                fold.subject = Subject::LinkDown;
            }
        }
    }

    fn host(&mut self, host: &'i str) {
        let (site, window, case) = (self.site(host), self.window, self.context.case);
        let Some(reporter) = self.context.reporter(host) else {
            self.add(
                Lane::Unwatched,
                Site { is_close: false, ..site },
                window,
                Dating::Known,
                "no agent reported".into(),
            );
            return;
        };
        for gap in reporter.coverage.gaps(window).into_iter().filter(|gap| gap.length() > reporter.patience()) {
            self.add(Lane::Unwatched, site, gap, Dating::Known, "the agent was silent".into());
        }
        for restart in reporter.restarts().filter(|restart| restart.overlaps(window)) {
            self.add(
                Lane::Events,
                Site { is_close: true, ..site },
                restart,
                Dating::Known,
                "the host restarted".into(),
            );
        }
        for event in reporter.events_in(window).iter().filter(|it| it.job.as_deref().is_none_or(|job| job == case.id)) {
            let fold = self.at(Lane::Events, site, event.time, format!("{} on {}", event.kind, event.device));
            fold.entry.count += u64::from(event.count.saturating_sub(1));
            if event.kind == AsyncEvent::PORT_ERR {
                let is_its = |end: &LinkEnd| {
                    let End { node, device, port, .. } = &end.end;
                    node == host && device.as_ref() == Some(&event.device) && event.port.is_none_or(|it| it == *port)
                };
                let mut links = case.fabric.links_of_host(host).iter().map(|index| &case.fabric.links[*index]);
                fold.links.extend(links.find(|link| link.ends.iter().any(is_its)).map(|link| link.id));
                fold.subject = Subject::LinkDown;
            }
        }
        for line in reporter.kernel_lines.iter().rev().filter(|line| window.contains(line.time)).take(MOST_KERNEL_LINES)
        {
            let mut reader = Reader::default();
            reader.feed(format!("{}\n", line.text).as_bytes());
            let error = reader.finish().errors.into_iter().next();
            let own = || self.context.members.on(host).iter();
            let is_anothers = |pid: u32| own().next().is_some() && own().all(|member| member.process.pid != pid);
            let text = match error.as_ref().map(|error| error.fault) {
                Some(Fault::OutOfMemory) if error.and_then(|error| error.pid).is_some_and(is_anothers) => continue,
                Some(Fault::OutOfMemory) if own().next().is_none() => {
                    "the kernel killed a process for lack of memory, which may be of another job"
                }
                Some(Fault::OutOfMemory) => "the kernel killed a process for lack of memory",
                Some(Fault::Hardware) => "the kernel logged a hardware fault",
                Some(Fault::LinkDown) => "the kernel logged trouble with a link",
                _ => "the kernel logged an error",
            };
            self.at(Lane::Events, site, line.time, text.into()).entry.kernel_line = Some(line.text.clone());
        }
    }

    fn log(&mut self, first: Option<usize>) {
        let (context, moment) = (self.context, self.context.timing);
        let mut last = Span::at(moment.run.from);
        for (index, error) in context.case.log.errors.iter().enumerate().filter(|(_, error)| !error.repeats) {
            let is_first = Some(index) == first;
            let (span, dating) = match (error.time, moment.error) {
                (Some(time), _) => (Span::at(time), Dating::Known),
                (None, Some(counted)) if is_first => (counted, Dating::ByCounter),
                (None, None) if is_first => (Span::at(moment.run.to), Dating::Unknown),
                _ => (Span::at(last.to), Dating::Unknown),
            };
            last = span;
            let host = error.host.as_deref().map(|host| context.case.fabric.hosts.resolve(host).unwrap_or(host));
            let site = Site { node: host.unwrap_or_default(), port: None, is_close: is_first };
            let text = if is_first { describe(error) } else { kind_of(error) };
            self.add(Lane::Log, site, span, dating, text).entry.is_first_error |= is_first;
        }
    }

    /// Names the first process to end, since the order of exits distinguishes a killed peer from a dead path.
    fn exits(&mut self) {
        let members = self.context.members.0.iter();
        let mut ended: Vec<_> = members.filter_map(|member| Some((member, member.process.exit?))).collect();
        ended.sort_by_key(|(_, exit)| exit.span.to);
        let mut manners = BTreeSet::new();
        for (member, exit) in ended {
            let manner = exit.manner.map_or_else(|| "ended".to_owned(), |manner| manner.to_string());
            let is_close = manners.insert((manner.clone(), exit.span.to >= self.context.timing.cause.from));
            let text = format!("{} {manner}", if is_close { member.name() } else { "another process".into() });
            self.add(Lane::Processes, Site { node: member.host, port: None, is_close }, exit.span, Dating::Known, text);
        }
    }

    fn finish(self) -> Timeline {
        let cause = self.context.timing.cause;
        let mut folds: Vec<Fold> = self.folds.into_values().collect();
        let omitted = folds.len().saturating_sub(MOST_ENTRIES);
        folds.sort_by_key(|Fold { entry, site, order, .. }| {
            let is_essential = entry.is_first_error || entry.lane == Lane::Scheduler;
            (!is_essential, !entry.span.overlaps(cause), !site.is_close, entry.lane == Lane::Log, *order)
        });
        folds.truncate(MOST_ENTRIES);
        folds.sort_by_key(|fold| fold.order);
        Timeline {
            window: self.window,
            entries: one_for_each_event(folds),
            omitted,
            has_processes: !self.context.members.0.is_empty(),
            marks: self.marks,
        }
    }
}

/// Lists as one the signs that a link went down, and the counters of a kind that rose together at one place.
fn one_for_each_event(folds: Vec<Fold>) -> Vec<Entry> {
    let mut events: Vec<Vec<Fold>> = Vec::new();
    for fold in folds {
        match events.iter_mut().find(|event| event[0].is_same_event(&fold)) {
            Some(event) => event.push(fold),
            None => events.push(vec![fold]),
        }
    }
    let joined = |event: &Vec<Fold>| {
        let entries = Vec::from_iter(event.iter().map(Fold::entry));
        let mut entry = entries[0].clone();
        if entries.len() > 1 && event[0].subject == Subject::LinkDown {
            // The sign that was read most often dates it best, and only a port's sign leads to the link's page.
            let best = entries.iter().min_by_key(|it| it.span.length()).unwrap_or(&entries[0]);
            let placed = entries.iter().find(|it| it.link.is_some()).unwrap_or(best);
            let sign = |it: &Entry| {
                if it.place == placed.place || it.host.is_some() {
                    it.text.clone()
                } else {
                    format!("{} at {}", it.text, it.place)
                }
            };
            let (signs, count) =
                (entries.iter().map(sign).collect(), entries.iter().map(|it| it.count).max().unwrap_or(1));
            let text = if event[0].links.len() > 1 { "the links went down" } else { "the link went down" }.into();
            entry = Entry { lane: Lane::Events, span: best.span, text, signs, count, ..placed.clone() };
        } else {
            entry.text = Vec::from_iter(entries.iter().map(|it| it.text.as_str())).join(", ");
            entry.span = entries.iter().fold(entry.span, |span, it| span.hull(it.span));
        }
        entry
    };
    events.iter().map(joined).collect()
}

impl Fold<'_> {
    fn is_same_event(&self, other: &Fold) -> bool {
        let (span, its) = (self.entry.span, other.entry.span);
        self.subject == other.subject
            && match self.subject {
                Subject::LinkDown => {
                    !self.links.is_empty()
                        && self.links == other.links
                        && span.widened(READING_LAG, READING_LAG).overlaps(its)
                }
                Subject::LinkErrors | Subject::OtherCounters => {
                    self.ports == other.ports && self.phase == other.phase && span.overlaps(its)
                }
                Subject::Other => false,
            }
    }

    fn entry(&self) -> Entry {
        let (Fold { site, nodes, ports, rise, .. }, mut entry) = (self, self.entry.clone());
        if entry.lane == Lane::Counters {
            (entry.text, entry.count) = (format!("{} rose by {rise}", entry.text), 1);
        }
        match (site.port, ports.len()) {
            (Some((link, end)), 1) => (entry.place, entry.link) = (link.ends[end].end.to_string(), Some(link.id)),
            (Some(_), count) => entry.place = format!("{count} ports of {}", Hostlist::fold(nodes)),
            (None, _) => {
                entry.place = Hostlist::fold(nodes);
                entry.host = nodes.first().filter(|_| nodes.len() == 1).map(|host| (*host).to_owned());
            }
        }
        entry
    }
}

/// An error's description without its sender and peer, so that similar errors merge.
fn kind_of(error: &LogError) -> String {
    let LogError { fault, wc_status, async_event, signal, .. } = *error;
    describe(&LogError { fault, wc_status, async_event, signal, meaning: error.meaning.clone(), ..LogError::default() })
}
