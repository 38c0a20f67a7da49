//! The graph of links as it is now. It is built when it is asked for, or in the background if that takes seconds.

use std::sync::Arc;

use fabricwatch_core::links::{Expectations, Fabric};
use fabricwatch_core::model::{MINUTE, Time};

use super::{Cache, Live};

/// With more ports than this, pages and alerts use the last graph until the next is built.
const LARGE: usize = 200_000;

impl Live {
    pub fn fabric(&self, now: Time) -> Arc<Fabric> {
        let build = || Arc::new(self.fabric_builder(self.expectations.clone(), now)());
        self.fabric.get_or_init(build).clone()
    }

    pub fn fabric_before_baseline(&self, now: Time) -> Fabric {
        let retirements = self.expectations.retirements.clone();
        self.fabric_builder(Arc::new(Expectations { retirements, baseline: None }), now)()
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

    /// It needs no lock on the cache.
    fn fabric_builder(&self, expectations: Arc<Expectations>, now: Time) -> impl FnOnce() -> Fabric + use<> {
        let (cabling, seen, routes) = (self.cabling.clone(), self.seen.clone(), self.routes.clone());
        let (findings, failed, is_adaptive) =
            (self.cable_findings.clone(), self.failed_tests.clone(), self.adaptive_routing);
        move || {
            let fabric = Fabric::build(&cabling, &seen, now).with_findings(&findings).with_failed_tests(&failed);
            expectations.applied_to(fabric.with_routes(routes, is_adaptive), &seen, now)
        }
    }
}

impl Cache {
    pub async fn rebuild_large_fabric(&self) -> anyhow::Result<()> {
        if !self.read().is_fabric_outdated {
            return Ok(());
        }
        let build = {
            let (mut live, now) = (self.write(), self.clock.now());
            (live.is_fabric_outdated, live.fabric_built) = (false, now);
            live.fabric_builder(live.expectations.clone(), now)
        };
        let fabric = Arc::new(tokio::task::spawn_blocking(build).await?);
        let old = std::mem::replace(&mut self.write().fabric, fabric.into());
        Ok(tokio::task::spawn_blocking(|| drop(old)).await?)
    }
}
