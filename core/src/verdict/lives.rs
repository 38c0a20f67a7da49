//! Orders each process's end against the retries. A killed peer and a dead path differ in nothing else.

use super::inquiry::Inquiry;
use super::members::Member;
use super::pairs::Pair;
use super::symptom::Symptom;
use super::witnesses::has_given_up;
use crate::logs::{Fault, LogError};
use crate::model::{Exit, Manner, Millis, Process, SECOND, SourceState, Span, Time, short_name};

/// A launcher ends the other ranks within moments of the first; retries take longer than this to run out.
const SAME_MOMENT: Millis = 200;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// It ended before the retries began or was killed before they ran out, with no transport error of its own.
    EndedFirst,
    /// It was there to answer.
    Lasted,
    Unknown,
}

pub struct Lives<'a, 'i> {
    inquiry: &'i Inquiry<'a>,
    /// When the process that reported the first error ended.
    reporter_ended: Option<Time>,
    /// The earliest that any of the job's adapters can have given up on a request.
    first_gave_up: Option<Time>,
}

impl<'a, 'i> Lives<'a, 'i> {
    pub fn new(inquiry: &'i Inquiry<'a>) -> Lives<'a, 'i> {
        let sender = inquiry.pairs[0].own.host.as_deref().filter(|_| inquiry.symptom == Symptom::Unanswered);
        let is_reporter = |member: &&Member| {
            Some(member.host) == sender && inquiry.first.is_none_or(|error| could_be_from(error, member))
        };
        let exits = inquiry.members.0.iter().filter(is_reporter).filter_map(|member| member.process.exit);
        let reporter_ended = exits.map(|exit| exit.span.from).filter(|time| *time >= inquiry.moment.cause.from).min();
        let ports = inquiry.hosts.iter().flat_map(|host| inquiry.case.seen.ports_of(host));
        let gave_up =
            ports.flat_map(|(_, port)| port.rises_in(inquiry.moment.cause).filter(|rise| has_given_up(port, rise)));
        Lives { inquiry, reporter_ended, first_gave_up: gave_up.map(|rise| rise.span.from).min() }
    }

    /// Those that ran when the cause happened, and not in an earlier step.
    pub fn present(&self) -> Vec<Member<'a>> {
        let (members, cause) = (&self.inquiry.members.0, self.inquiry.moment.cause);
        let began = members.iter().map(|member| member.process.started).filter(|started| *started <= cause.to).max();
        let step =
            members.iter().find(|member| Some(member.process.started) == began).map(|member| &member.process.step);
        let is_present = |member: &&Member| {
            let process = member.process;
            let is_earlier_step = |ended: Time| Some(&process.step) != step && began.is_some_and(|began| ended < began);
            // A rank that leaves while the others run on is missed only when one of them next sends to it.
            let left_early = |ended: Time| {
                self.inquiry.symptom == Symptom::Unanswered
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

    pub fn of(&self, member: &Member) -> Life {
        let Some(exit) = member.process.exit else {
            return if self.is_watching(member.host) { Life::Lasted } else { Life::Unknown };
        };
        if exit.manner != Some(Manner::Code(0)) && self.met_trouble_itself(member, exit.span) {
            return Life::Lasted;
        }
        let (ended, moment) = (exit.span, &self.inquiry.moment);
        if self.inquiry.symptom != Symptom::Unanswered {
            return if moment.follows_error(ended) { Life::Lasted } else { Life::EndedFirst };
        }
        let by_reporter = self.reporter_ended.map(|time| Span::new(time - SAME_MOMENT, time));
        match (moment.retries_began, by_reporter) {
            _ if self.was_killed_before_any_error(exit) => Life::EndedFirst,
            (Some(began), _) if ended.from > began.to => Life::Lasted,
            (_, Some(reporter)) if ended.from >= reporter.to => Life::Lasted,
            (Some(began), _) if ended.to <= began.from => Life::EndedFirst,
            (_, Some(reporter)) if ended.to < reporter.from => Life::EndedFirst,
            (Some(began), None) if ended.length() <= SECOND && ended.to <= began.to && began.length() <= 2 * SECOND => {
                Life::EndedFirst
            }
            _ => Life::Unknown,
        }
    }

    /// Whether a host's agent would have seen a process end.
    pub fn is_watching(&self, host: &str) -> bool {
        let info = self.inquiry.reporter(host).and_then(|reporter| reporter.info_at(self.inquiry.moment.cause.to));
        let works = |info: &crate::model::HostInfo| {
            info.sources.iter().any(|source| source.name == Process::SOURCE && source.state == SourceState::Working)
        };
        // A host that hangs says nothing, so only a report from after the retries began shows life.
        let moment = &self.inquiry.moment;
        let since = moment.retries_began.map_or(moment.cause.to, |began| began.to.min(moment.cause.to));
        let has_reported =
            self.inquiry.reporter(host).is_some_and(|agent| agent.coverage.within(Span::at(since)).next().is_some());
        info.is_some_and(works) && has_reported && self.inquiry.unwatched(host).is_empty()
    }

    /// A harmless retry can pass for the first of the fatal ones. But no launcher acts before the sender has given up.
    fn was_killed_before_any_error(&self, exit: Exit) -> bool {
        let is_killed = match exit.manner {
            Some(Manner::Signal(signal)) => signal != LogError::SIGABRT,
            manner => manner == Some(Manner::OutOfMemory),
        };
        is_killed
            && self.first_gave_up.is_some_and(|time| exit.span.to < time)
            && self.reporter_ended.is_none_or(|time| exit.span.to < time - SAME_MOMENT)
    }

    /// An abort after a rank's own transport error is a consequence.
    fn met_trouble_itself(&self, member: &Member, ended: Span) -> bool {
        let inquiry = self.inquiry;
        let is_trouble = |error: &&LogError| {
            matches!(
                error.fault,
                Fault::Completion | Fault::TransportTimeout | Fault::Watchdog | Fault::AsyncEvent | Fault::Unrecognised
            )
        };
        let is_its_own = |error: &LogError| {
            let is_anonymous = error.host.is_none() && error.rank.is_none();
            let could_have_sent = |pair: &Pair| match pair.own.host.as_deref() {
                Some(sender) => sender == member.host,
                None => pair.peer.host.as_deref() != Some(member.host),
            };
            could_be_from(error, member) && (!is_anonymous || inquiry.pairs.iter().any(could_have_sent))
        };
        // The counters of a host that runs several ranks do not say whose request failed.
        let is_alone = inquiry.members.0.iter().filter(|other| other.host == member.host).count() == 1;
        let is_abort = matches!(
            member.process.exit.and_then(|exit| exit.manner),
            Some(Manner::Signal(LogError::SIGABRT) | Manner::Code(1..))
        );
        let mut gave_up = inquiry
            .case
            .seen
            .ports_of(member.host)
            .flat_map(|(_, port)| port.rises_in(inquiry.moment.cause).filter(|rise| has_given_up(port, rise)));
        inquiry.case.facts.errors.iter().filter(is_trouble).any(is_its_own)
            || gave_up
                .any(|rise| if is_alone || is_abort { rise.span.from <= ended.to } else { rise.span.to <= ended.to })
    }
}

fn could_be_from(error: &LogError, member: &Member) -> bool {
    let process = member.process;
    // In a container a process prints another pid than the agent sees, so a rank is believed first.
    let is_process = match error.rank.zip(process.rank) {
        Some((printed, seen)) => printed == seen,
        None => error.pid.is_none_or(|pid| pid == process.pid),
    };
    is_process && error.host.as_deref().is_none_or(|host| short_name(host) == short_name(member.host))
}
