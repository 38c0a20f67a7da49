//! Which link a test's result belongs to.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Fabric, Link};
use crate::model::LinkTest;
use crate::telemetry::PortId;

/// By port, the failed tests that no pass has followed.
pub type FailedTests = HashMap<PortId, Arc<LinkTest>>;

pub type TestsByPort = HashMap<PortId, Vec<LinkTest>>;

impl LinkTest {
    pub fn port_id(&self) -> PortId {
        PortId::of(&self.host, &self.device, self.port)
    }
}

impl Link {
    /// The ports whose tests are of this link. A bond's member has none, since a test cannot choose the member.
    pub fn tested_ports(&self) -> impl Iterator<Item = PortId> + '_ {
        self.ends.iter().filter(|end| end.bond.is_none() && end.host().is_some()).flat_map(|at| {
            let named = at.end.device.as_ref().map(|device| PortId::of(&at.end.node, device, at.end.port));
            at.watchers.iter().copied().filter(move |id| Some(*id) != named).chain(named)
        })
    }
}

impl Fabric {
    pub fn with_failed_tests(mut self, failed: &FailedTests) -> Fabric {
        for link in self.links.iter_mut().filter(|_| !failed.is_empty()) {
            let test = link.tested_ports().filter_map(|port| failed.get(&port)).max_by_key(|test| test.began).cloned();
            link.remarks.failed_test = test;
        }
        self
    }
}
