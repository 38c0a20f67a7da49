//! Compares when each process ended with when the retries began. Only that distinguishes a killed peer from a dead
//! path.

use crate::logs::{Fault, LogError};
use crate::model::{ExitKind, Millis, Process, SECOND, SourceState, Span, Time, short_name};
use crate::verdict::facts::RuleContext;
use crate::verdict::facts::members::Member;
use crate::verdict::facts::pairs::Pair;
use crate::verdict::facts::retries::PortRetries;
use crate::verdict::facts::symptom::Symptom;
use std::cell::OnceCell;
use std::collections::HashMap;

/// A launcher ends the other ranks within moments of the first; retries take longer than this to run out.
const SAME_MOMENT: Millis = 200;
/// A busy fabric loses a packet now and then, but this many timeouts in a row are the failure itself.
const SUSTAINED_RETRIES: u64 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// It ended before the retries began or was killed before they ran out, with no transport error of its own.
    EndedFirst,
    /// The process was still alive to answer.
    Lasted,
    Unknown,
}

pub struct Exits<'a, 'i> {
    context: &'i RuleContext<'a>,
    /// When the process that reported the first error ended.
    reporter_ended: Option<Time>,
    /// The earliest that any of the job's adapters can have given up on a request.
    first_gave_up: Option<Time>,
    of_sender: Vec<&'i PortRetries<'a>>,
    troubles: OnceCell<HashMap<Printer, Vec<&'a LogError>>>,
}

/// Who printed an error, as far as its line says.
#[derive(PartialEq, Eq, Hash)]
enum Printer {
    /// By its short name.
    Host(String),
    Rank(u32),
    /// Every line that has a rank and no host is listed under this too.
    AnyRank,
    Unknown,
}

impl<'a, 'i> Exits<'a, 'i> {
    pub fn new(context: &'i RuleContext<'a>) -> Exits<'a, 'i> {
        let sender = context.pairs[0].own.host.as_deref().filter(|_| context.symptom == Symptom::Unanswered);
        let is_reporter = |member: &&Member| {
            Some(member.host) == sender && context.first.is_none_or(|error| could_be_from(error, member))
        };
        let exits = context.members.0.iter().filter(is_reporter).filter_map(|member| member.process.exit);
        let reporter_ended = exits.map(|exit| exit.span.from).filter(|time| *time >= context.timing.cause.from).min();
        let first_gave_up = context.retries.gave_up(context.timing.cause).map(|(_, rise)| rise.span.from).min();
        let of_sender = context.retries.0.iter().filter(|it| it.port.is_on(&context.pairs[0].own.links)).collect();
        Exits { context, reporter_ended, first_gave_up, of_sender, troubles: OnceCell::new() }
    }

    /// The processes that ran when the cause happened, and not those of an earlier step.
    pub fn present(&self) -> Vec<Member<'a>> {
        let (members, cause) = (&self.context.members.0, self.context.timing.cause);
        let began = members.iter().map(|member| member.process.started).filter(|started| *started <= cause.to).max();
        let step =
            members.iter().find(|member| Some(member.process.started) == began).map(|member| &member.process.step);
        let is_present = |member: &&Member| {
            let process = member.process;
            let is_earlier_step = |ended: Time| Some(&process.step) != step && began.is_some_and(|began| ended < began);
            // A rank that leaves while the others run on is missed only when one of them next sends to it.
            let left_early = |ended: Time| {
                matches!(self.context.symptom, Symptom::Unanswered | Symptom::Hung)
                    && process.rank.is_some()
                    && began.is_some_and(|began| ended > began)
            };
            process.started <= cause.to
                && process.exit.is_none_or(|exit| {
                    (exit.span.to >= cause.from || left_early(exit.span.to)) && !is_earlier_step(exit.span.to)
                })
        };
        members.iter().filter(is_present).copied().collect()
    }

    pub fn of(&self, member: &Member) -> Order {
        let Some(exit) = member.process.exit else {
            return if self.is_watching(member.host) { Order::Lasted } else { Order::Unknown };
        };
        if exit.manner != Some(ExitKind::Code(0)) && self.met_trouble_itself(member, exit.span) {
            return Order::Lasted;
        }
        let (ended, timing) = (exit.span, &self.context.timing);
        if self.context.symptom != Symptom::Unanswered {
            let is_late = timing.follows_error(ended) || ended.from > timing.cause.to;
            return if is_late { Order::Lasted } else { Order::EndedFirst };
        }
        // Lost packets cannot end a process before an adapter has given up or the reporting process has ended. The
        // start of the retries is weaker evidence, since the first retry of a burst may have been unrelated.
        let by_reporter = self.reporter_ended.map(|time| Span::new(time - SAME_MOMENT, time));
        match (timing.retries_began, by_reporter) {
            (_, Some(reporter)) if ended.from >= reporter.to => Order::Lasted,
            _ if self.first_gave_up.is_some_and(|time| ended.to < time) => Order::EndedFirst,
            _ if self.retries_before(ended.from) >= SUSTAINED_RETRIES => Order::Lasted,
            (Some(began), _) if ended.to <= began.from => Order::EndedFirst,
            (_, Some(reporter)) if ended.to < reporter.from => Order::EndedFirst,
            (Some(began), None) if ended.length() <= SECOND && ended.to <= began.to && began.length() <= 2 * SECOND => {
                Order::EndedFirst
            }
            _ if timing.follows_error(ended) => Order::Lasted,
            _ => Order::Unknown,
        }
    }

    /// How many timeouts the sender had counted by `time`, since the cause can have happened.
    fn retries_before(&self, time: Time) -> u64 {
        let counted = Span::new(self.context.timing.cause.from, time);
        self.of_sender.iter().map(|it| it.timeouts(counted)).sum()
    }

    /// Whether a host's agent would have seen a process end.
    pub fn is_watching(&self, host: &str) -> bool {
        let info = self.context.reporter(host).and_then(|reporter| reporter.info_at(self.context.timing.cause.to));
        let works = |info: &crate::model::HostInfo| {
            info.sources.iter().any(|source| source.name == Process::SOURCE && source.state == SourceState::Working)
        };
        // A hung host sends nothing, so only a report from after the retries began shows that it was alive.
        let moment = &self.context.timing;
        let since = moment.retries_began.map_or(moment.cause.to, |began| began.to.min(moment.cause.to));
        let has_reported =
            self.context.reporter(host).is_some_and(|agent| agent.coverage.within(Span::at(since)).next().is_some());
        info.is_some_and(works) && has_reported && self.context.unwatched(host).is_empty()
    }

    /// An abort after a rank's own transport error is a consequence.
    fn met_trouble_itself(&self, member: &Member, ended: Span) -> bool {
        let context = self.context;
        let is_its_own = |error: &LogError| {
            let is_anonymous = error.host.is_none() && error.rank.is_none();
            let could_have_sent = |pair: &Pair| match pair.own.host.as_deref() {
                Some(sender) => sender == member.host,
                None => pair.peer.host.as_deref() != Some(member.host),
            };
            could_be_from(error, member) && (!is_anonymous || context.pairs.iter().any(could_have_sent))
        };
        // The counters of a host that runs several ranks do not say whose request failed.
        let is_alone = context.members.on(member.host).len() == 1;
        let is_abort = matches!(
            member.process.exit.and_then(|exit| exit.manner),
            Some(ExitKind::Signal(LogError::SIGABRT) | ExitKind::Code(1..))
        );
        let on_its_host = context.retries.on(member.host).iter().flat_map(|port| &port.gave_up);
        let mut gave_up = on_its_host.filter(|rise| rise.span.overlaps(context.timing.cause));
        let troubles = self.troubles.get_or_init(|| troubles(&context.case.log.errors));
        let by_rank = member.process.rank.map_or(Printer::AnyRank, Printer::Rank);
        let printers = [Printer::Host(short_name(member.host)), by_rank, Printer::Unknown];
        printers.iter().filter_map(|printer| troubles.get(printer)).flatten().copied().any(is_its_own)
            || gave_up
                .any(|rise| if is_alone || is_abort { rise.span.from <= ended.to } else { rise.span.to <= ended.to })
    }
}

/// The transport errors and timeouts, by who printed them.
fn troubles(errors: &[LogError]) -> HashMap<Printer, Vec<&LogError>> {
    use Fault::{AsyncEvent, Completion, NoAnswer, TransportTimeout, Unrecognised, Watchdog};
    let mut troubles: HashMap<Printer, Vec<&LogError>> = HashMap::new();
    for error in errors {
        if matches!(error.fault, Completion | TransportTimeout | Watchdog | NoAnswer | AsyncEvent | Unrecognised) {
            let mut list = |printer| troubles.entry(printer).or_default().push(error);
            match (&error.host, error.rank) {
                (Some(host), _) => list(Printer::Host(short_name(host))),
                (None, Some(rank)) => [Printer::Rank(rank), Printer::AnyRank].into_iter().for_each(list),
                (None, None) => list(Printer::Unknown),
            }
        }
    }
    troubles
}

fn could_be_from(error: &LogError, member: &Member) -> bool {
    let process = member.process;
    // In a container a process prints another pid than the agent sees, so match by rank first.
    let is_process = match error.rank.zip(process.rank) {
        Some((printed, seen)) => printed == seen,
        // The runtime dates a line as it is written, so a process that had ended by then did not print it.
        None if process.pod.is_some() => {
            error.time.zip(process.exit).is_none_or(|(time, exit)| time - exit.span.to <= SECOND)
        }
        None => error.pid.is_none_or(|pid| pid == process.pid),
    };
    is_process && error.host.as_deref().is_none_or(|host| short_name(host) == short_name(member.host))
}
