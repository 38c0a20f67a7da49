//! Corrections to errors that need the whole log to have been read.

use std::collections::{HashMap, HashSet};

use super::{Fault, LogError};
use crate::model::short_name;

/// The rank of each host and pid.
pub type Processes = HashMap<(String, u32), u32>;

pub fn process(error: &LogError) -> Option<(String, u32)> {
    Some((short_name(error.host.as_deref()?), error.pid?))
}

pub fn settle(errors: &mut [LogError], processes: &Processes) {
    for error in errors.iter_mut().filter(|error| error.rank.is_none()) {
        error.rank = process(error).and_then(|process| processes.get(&process).copied());
    }
    count_lone_echoes(errors);
    fold_aborts(errors);
}

/// An echo whose original is not in the log counts in its place.
fn count_lone_echoes(errors: &mut [LogError]) {
    let keys = |error: &LogError| {
        let kind = (error.fault, error.wc_status);
        [(kind, error.host.as_deref().map(short_name)), (kind, None)]
    };
    let mut stated: HashSet<_> = errors.iter().filter(|error| !error.repeats).flat_map(keys).collect();
    for echo in errors.iter_mut().filter(|error| error.repeats) {
        let keys = keys(echo);
        echo.repeats = stated.contains(&keys[0]);
        stated.extend(keys);
    }
}

/// Libraries abort a process whose transport has failed. The launcher may report that before the process's own
/// message.
fn fold_aborts(errors: &mut [LogError]) {
    let transport = [Fault::Completion, Fault::TransportTimeout, Fault::Watchdog];
    let failed = || errors.iter().filter(|error| transport.contains(&error.fault));
    let (ranks, processes): (HashSet<_>, HashSet<_>) =
        (failed().filter_map(|error| error.rank).collect(), failed().filter_map(process).collect());
    for error in errors.iter_mut().filter(|error| error.signal == Some(LogError::SIGABRT)) {
        if error.rank.is_some_and(|rank| ranks.contains(&rank))
            || process(error).is_some_and(|p| processes.contains(&p))
        {
            error.fault = Fault::Consequence;
        }
    }
}
