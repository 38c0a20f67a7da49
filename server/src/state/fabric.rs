//! The graph of links as it is now. It is built when it is asked for, or in the background if that takes seconds.

use std::sync::Arc;

use fabricwatch_core::links::{CableFindings, Expectations, Fabric, FailedTests};
use fabricwatch_core::model::{MINUTE, Time};
use fabricwatch_core::telemetry::Observations;
use fabricwatch_core::topology::{Cabling, Routes};

use super::{Cache, Live};

/// With more ports than this, pages and alerts use the last graph until the next is built.
const LARGE: usize = 200_000;

/// All that a graph is built from. Building needs no lock on the cache.
pub(super) struct FabricInputs {
    pub seen: Arc<Observations>,
    pub cabling: Arc<Cabling>,
    pub routes: Arc<Routes>,
    pub findings: CableFindings,
    pub failed_tests: FailedTests,
    pub expectations: Arc<Expectations>,
    pub is_adaptive: Option<bool>,
}

impl FabricInputs {
    pub fn build(self, time: Time) -> Fabric {
        let fabric = Fabric::build(&self.cabling, &self.seen, time).with_findings(&self.findings);
        let fabric = fabric.with_failed_tests(&self.failed_tests).with_routes(self.routes, self.is_adaptive);
        self.expectations.applied_to(fabric, &self.seen, time)
    }
}

impl Live {
    pub fn fabric(&self, now: Time) -> Arc<Fabric> {
        self.fabric.get_or_init(|| Arc::new(self.fabric_inputs().build(now))).clone()
    }

    pub fn fabric_before_baseline(&self, now: Time) -> Fabric {
        let retirements = self.expectations.retirements.clone();
        let expectations = Arc::new(Expectations { retirements, baseline: None });
        FabricInputs { expectations, ..self.fabric_inputs() }.build(now)
    }

    /// Call it when anything that the graph is built from has changed.
    pub(super) fn outdate_fabric(&mut self) {
        if self.fabric.get().is_some() && !self.is_fabric_outdated {
            self.is_fabric_outdated = self.seen.ports.len() > LARGE;
            if !self.is_fabric_outdated {
                self.fabric.take();
            }
        }
    }

    /// Which of two ports with one GUID counts as present depends on the time.
    pub(super) fn outdate_fabric_by_age(&mut self, now: Time) {
        if self.seen.ports.len() <= LARGE || (now - self.fabric_built).abs() > 10 * MINUTE {
            self.outdate_fabric();
        }
    }

    fn fabric_inputs(&self) -> FabricInputs {
        FabricInputs {
            seen: self.seen.clone(),
            cabling: self.cabling.clone(),
            routes: self.routes.clone(),
            findings: self.cable_findings.clone(),
            failed_tests: self.failed_tests.clone(),
            expectations: self.expectations.clone(),
            is_adaptive: self.adaptive_routing,
        }
    }
}

impl Cache {
    pub async fn rebuild_large_fabric(&self) -> anyhow::Result<()> {
        if !self.read().is_fabric_outdated {
            return Ok(());
        }
        let now = self.clock.now();
        let inputs = {
            let mut live = self.write();
            (live.is_fabric_outdated, live.fabric_built) = (false, now);
            live.fabric_inputs()
        };
        let fabric = Arc::new(tokio::task::spawn_blocking(move || inputs.build(now)).await?);
        let old = std::mem::replace(&mut self.write().fabric, fabric.into());
        Ok(tokio::task::spawn_blocking(|| drop(old)).await?)
    }
}
