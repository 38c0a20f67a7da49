//! Decides when to ask which pods are jobs'. No I/O.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::{Duration, Instant};

use fabricwatch_core::wire::PodQuery;

/// The server learns of a pod within seconds. Most pods that it does not know by then are no job's, so the pause
/// grows with the time for which it has answered so.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(120);
const AGE_PER_PAUSE: u32 = 4;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Lookup {
    /// By UID.
    pub jobs: HashMap<String, String>,
    /// Why the last question got no answer.
    pub problem: Option<String>,
    unknown: HashSet<String>,
    /// Since when the server has answered about the same pods.
    unchanged_since: Option<Instant>,
    due: Option<Instant>,
}

impl Lookup {
    pub fn knowing(jobs: HashMap<String, String>) -> Lookup {
        Lookup { jobs, ..Lookup::default() }
    }

    /// `pods` are all that the node has now.
    pub fn update(
        &mut self,
        pods: HashSet<&str>,
        now: Instant,
        ask: impl Fn(Vec<String>) -> Result<BTreeMap<String, String>, String>,
    ) {
        self.jobs.retain(|uid, _| pods.contains(&**uid));
        let unknown = Vec::from_iter(pods.into_iter().filter(|uid| !self.jobs.contains_key(*uid)).map(String::from));
        if self.problem.is_none() && unknown.iter().any(|uid| !self.unknown.contains(uid)) {
            (self.unchanged_since, self.due) = (None, None);
        }
        if self.due.is_some_and(|due| now < due) {
            return;
        }
        let mut parts = unknown.chunks(PodQuery::MOST_PODS);
        self.problem = parts.try_for_each(|uids| ask(uids.to_vec()).map(|jobs| self.jobs.extend(jobs))).err();
        self.unknown = unknown.into_iter().collect();
        self.unchanged_since = self.unchanged_since.or(Some(now)).filter(|_| self.problem.is_none());
        let pause =
            self.unchanged_since.map(|since| ((now - since) / AGE_PER_PAUSE).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        self.due = Some(now + pause.unwrap_or(PAUSE_AFTER_FAILURE));
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn a_new_pod_is_asked_about_at_once_and_a_daemons_seldom() {
        let (mut lookup, start, asked) = (Lookup::default(), Instant::now(), Cell::new(0));
        let ask = |uids: Vec<String>| {
            asked.set(asked.get() + 1);
            Ok(uids.into_iter().filter(|uid| uid == "trainer").map(|uid| (uid, "team:train".into())).collect())
        };
        (0..3600).for_each(|second| lookup.update(["dns"].into(), start + Duration::from_secs(second), ask));
        assert!((30..70).contains(&asked.get()), "{}", asked.get());
        lookup.update(["dns", "trainer"].into(), start + Duration::from_secs(3600), ask);
        assert_eq!(lookup.jobs["trainer"], "team:train");
    }

    #[test]
    fn a_server_that_was_away_is_asked_as_about_new_pods() {
        let (mut lookup, start) = (Lookup::default(), Instant::now());
        let at = |second| start + Duration::from_secs(second);
        (0..3600).for_each(|second| lookup.update(["trainer"].into(), at(second), |_| Err("refused".into())));
        assert_eq!(lookup.problem.as_deref(), Some("refused"));
        // It answers before it has listed the pods.
        lookup.update(["trainer"].into(), at(3603), |_| Ok(BTreeMap::new()));
        lookup.update(["trainer"].into(), at(3604), |_| Ok([("trainer".into(), "team:train".into())].into()));
        assert_eq!((lookup.jobs.len(), lookup.problem), (1, None));
    }
}
