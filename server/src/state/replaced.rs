//! Drops the hosts that have been replaced from memory. `window::replaced` loads them again when they are asked for.

use fabricwatch_core::model::Time;

use super::Live;

impl Live {
    /// Each host comes with its last report. One that has reported since is kept.
    pub fn forget_hosts<'a>(&mut self, hosts: impl IntoIterator<Item = (&'a str, Time)>) {
        for (host, heard) in hosts {
            if self.seen.reporters.get(host).is_some_and(|agent| agent.last_heard() <= Some(heard)) {
                let ports = Vec::from_iter(self.memories().flat_map(|seen| seen.remove_reporter(host)));
                ports.iter().for_each(|port| _ = self.latest.remove(port));
                self.outdate_fabric();
            }
        }
        self.event_counts.retain(|(host, _), _| self.seen.reporters.contains_key(&**host));
    }
}
