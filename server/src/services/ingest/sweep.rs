//! What is particular to a sweeper's batches.

use std::collections::HashSet;

use fabricwatch_core::model::{CounterMap, Time};
use fabricwatch_core::telemetry::{Observations, PortId};
use fabricwatch_core::topology::Discovery;
use fabricwatch_core::topology::formats::Import;
use fabricwatch_core::wire::{Batch, PortReading, Upload};
use fabricwatch_store::WriteTransaction;

use crate::services::topology;
use crate::services::topology::Options;

/// Cabling and routes count from when they were read, which after an outage is long before they arrive.
pub async fn save_discovery(
    writing: &mut WriteTransaction,
    found: Discovery,
    simulated: bool,
    time: Time,
) -> anyhow::Result<()> {
    writing.lock(fabricwatch_store::Lock::Site).await?;
    let cables = found.cables_after(&writing.latest_version().await?, time);
    let import = Import { cables, wires: found.wires, routes: found.routes, ..Import::default() };
    topology::write(writing, import, &Options { simulated, ..Options::default() }, time).await?;
    Ok(())
}

/// Adds empty snapshots for known ports that a sweeper's first sweep did not see, or they would appear unchanged.
/// Each part of a sweep that was split answers for its own range of ports.
pub fn add_ports_out_of_sight(upload: &mut Upload, seen: &Observations) {
    let is_sweeper = || seen.reporters.get(&*upload.host).is_some_and(|reporter| reporter.sweeps());
    let is_sweep =
        |batch: &Batch| batch.host.as_ref().map_or(is_sweeper() && batch.port_range.is_some(), |info| info.sweeps);
    for batch in upload.batches.iter_mut().filter(|batch| batch.since.is_none() && is_sweep(batch)) {
        let listed: HashSet<PortId> =
            batch.ports.iter().map(|it| PortId::of(&upload.host, &it.device, it.port)).collect();
        let unlisted = seen
            .ports_of(&upload.host)
            .filter(|(id, port)| batch.speaks_for(&port.name) && !listed.contains(id))
            .collect::<Vec<_>>();
        batch.ports.extend(unlisted.into_iter().map(|(_, port)| PortReading {
            device: port.name.device.clone(),
            port: port.name.port,
            since: None,
            changes: CounterMap::default(),
            snapshot: Some(Box::default()),
        }));
    }
}
