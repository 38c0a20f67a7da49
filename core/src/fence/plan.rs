//! Decides which hosts to drain.

use std::collections::BTreeSet;

use super::{AUTOMATIC, Drain, DrainState, Mode, Settings};
use crate::alerts::Incident;
use crate::model::{HOUR, MINUTE, Millis, Time};

/// Faults on more hosts than this, that begin within [`TOGETHER`], have a common cause that no drain mends.
const MOST_TOGETHER: usize = 3;
const TOGETHER: Millis = 2 * MINUTE;

/// A firing incident, with what only the server's present state can tell.
pub struct Fault<'a> {
    pub incident: &'a Incident,
    /// It is silenced, its link is up again, or a restart may explain it.
    pub is_excused: bool,
}

impl Fault<'_> {
    /// The hosts that it concerns. A failed switch or a wide outage has none.
    fn hosts(&self) -> impl Iterator<Item = &String> {
        let (alert, scope) = (&self.incident.alert, &self.incident.alert.scope);
        let is_wide =
            scope.signs.is_mass_event || scope.signs.failed_switch.is_some() || scope.exclude.len() > MOST_TOGETHER;
        let counts = !is_wide && !self.is_excused && !alert.is_simulated();
        scope.exclude.iter().take_while(move |_| counts)
    }
}

/// The drains that are new or have changed. `drains` has all that are open, of a firing incident, or of the last hour.
pub fn plan(settings: &Settings, faults: &[Fault], drains: &[Drain], now: Time) -> Vec<Drain> {
    let due =
        faults.iter().filter(|fault| settings.mode != Mode::Off && now - fault.incident.started >= settings.after.0);
    let mut due = Vec::from_iter(due.flat_map(|fault| fault.hosts().map(move |host| (fault, host))));
    due.sort_by_key(|(fault, _)| (fault.incident.started, fault.incident.id));
    let is_due = |drain: &Drain| {
        due.iter().any(|(fault, host)| Some(fault.incident.id) == drain.incident && **host == drain.host)
    };
    let mut all = drains.to_vec();
    for drain in &mut all {
        let is_unsent = drain.state == DrainState::Ordered && (drain.by == AUTOMATIC || !settings.mode.acts());
        if (drain.state == DrainState::Held || is_unsent) && !is_due(drain) || is_unsent && !settings.mode.acts() {
            // The service may be draining the node at this moment, so an order is withdrawn by resuming.
            let state = if is_unsent { DrainState::Resuming } else { DrainState::Dropped };
            *drain = Drain {
                ordered: None,
                ..drain.moved(state, "Its incident has passed or is silenced, or the fence is off.", now)
            };
        }
    }
    for (fault, host) in &due {
        let incident = fault.incident;
        let own = all.iter().position(|drain| drain.incident == Some(incident.id) && drain.host == **host);
        let is_open = |drain: &Drain| {
            drain.state.is_waiting()
                || drain.state == DrainState::Dropped && drain.ordered.is_none() && drain.by == AUTOMATIC
        };
        let is_taken = |drain: &Drain| {
            drain.state.is_out()
                || drain.state == DrainState::WouldDrain && settings.mode == Mode::DryRun && is_due(drain)
        };
        let others = Vec::from_iter(all.iter().enumerate().filter(|(at, _)| Some(*at) != own).map(|(_, drain)| drain));
        let is_settled =
            |drain: &Drain| !is_open(drain) || drain.state == DrainState::WouldDrain && settings.mode == Mode::DryRun;
        // Whoever resumed the host did so with this incident in view.
        let covers =
            |drain: &Drain| is_taken(drain) || drain.state == DrainState::Resumed && drain.changed >= incident.started;
        if own.is_some_and(|at| is_settled(&all[at]))
            || others.iter().any(|drain| drain.host == **host && covers(drain))
        {
            continue;
        }
        let counts = |drain: &&&Drain| match drain.state {
            DrainState::WouldDrain => settings.mode == Mode::DryRun,
            state => !matches!(state, DrainState::Dropped | DrainState::LeftAlone),
        };
        let out = others.iter().filter(|drain| is_taken(drain)).count();
        let lately =
            others.iter().filter(counts).filter(|drain| drain.ordered.is_some_and(|time| now - time < HOUR)).count();
        let (state, note) = match obstacle(settings, fault, faults, (out, lately)) {
            Some(why) => (DrainState::Held, why),
            None if settings.mode == Mode::DryRun => (DrainState::WouldDrain, "This is a dry run.".into()),
            None => (DrainState::Ordered, String::new()),
        };
        match own {
            Some(at) if (all[at].state, &all[at].note) == (state, &note) => {}
            Some(at) => all[at] = all[at].moved(state, note, now),
            None => all.push(
                Drain::new(host, Some(incident.id), incident.alert.summary(), incident.started).moved(state, note, now),
            ),
        }
    }
    all.into_iter().enumerate().filter(|(at, drain)| drains.get(*at) != Some(drain)).map(|(_, drain)| drain).collect()
}

fn obstacle(settings: &Settings, fault: &Fault, faults: &[Fault], (out, lately): (usize, usize)) -> Option<String> {
    let real = faults.iter().map(|other| other.incident).filter(|other| !other.alert.is_simulated());
    let together = Vec::from_iter(real.filter(|other| (other.started - fault.incident.started).abs() <= TOGETHER));
    let hosts = BTreeSet::from_iter(together.iter().flat_map(|other| &other.alert.scope.exclude)).len();
    let has_failed_switch = together.iter().any(|other| other.alert.scope.signs.failed_switch.is_some());
    Some(match fault.incident.alert.scope.signs.leading_rule() {
        // A user's log has a part in a job's verdict.
        rule if rule.is_none_or(|rule| rule.is_of_a_job()) => {
            "It rests on a job's verdict, so it waits for an admin.".into()
        }
        _ if has_failed_switch => "A switch failed at the same time.".into(),
        _ if hosts > MOST_TOGETHER => format!("{hosts} hosts had faults at the same time."),
        _ if fault.hosts().count() > 1 => "Its incident is about several hosts, so it waits for an admin.".into(),
        _ if settings.mode == Mode::Approve => "It waits for an admin's approval.".into(),
        _ if out >= settings.most_out => format!("The cap of {} out at once is reached.", settings.most_out),
        _ if lately >= settings.most_per_hour => {
            format!("The cap of {} in an hour is reached.", settings.most_per_hour)
        }
        _ => return None,
    })
}
