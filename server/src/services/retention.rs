//! Deletes expired data, and then the oldest of the least valuable data until the database fits its size limit.

use bytesize::ByteSize;
use fabricwatch_core::model::{Time, describe_duration};

use crate::services::App;
use crate::services::counters::Usage;

const DEFAULT_SIZE: u64 = 20 << 30;

async fn usage(app: &App) -> anyhow::Result<Usage> {
    let horizons = app.store.read().await?.horizons().await?;
    let usage = Usage { bytes: app.store.size().await?, limit: limit(app)?, horizons };
    *app.metrics.usage.lock() = Some(usage);
    let past = &mut app.cache.write().past;
    past.horizon = past.horizon.max(horizons.readings);
    Ok(usage)
}

/// By default the database leaves half of a small disk to others.
fn limit(app: &App) -> anyhow::Result<u64> {
    if let Some(size) = app.config().retention.max_size {
        return Ok(size.0);
    }
    let disk = app.store.file().map(rustix::fs::statvfs).transpose()?;
    let half = disk.map(|disk| disk.f_blocks.saturating_mul(disk.f_frsize) / 2).filter(|half| *half > 0);
    Ok(half.map_or(DEFAULT_SIZE, |half| half.min(DEFAULT_SIZE)))
}

pub async fn enforce(app: &App) -> anyhow::Result<()> {
    app.store.add_partitions(app.clock.now()).await?;
    let now = present(app);
    let aged = app.store.read().await?.horizons().await?.aged(&app.config().retention, now);
    app.store.forget_before(aged).await?;
    let mut used = usage(app).await?;
    while used.bytes > used.limit {
        let Some(next) = used.horizons.shrunk_one_step(app.store.oldest().await?.unwrap_or(now), now) else {
            let (bytes, limit) = (ByteSize(used.bytes), ByteSize(used.limit));
            anyhow::bail!("the last day alone takes {bytes}, and max_size is {limit}: raise it under [retention]");
        };
        app.store.forget_before(next).await?;
        used = usage(app).await?;
    }
    if used.horizons.readings > aged.readings {
        let (limit, kept) = (ByteSize(used.limit), describe_duration(now - used.horizons.readings));
        tracing::warn!("to stay under {limit}, readings are kept for only {kept}: raise max_size under [retention]");
    }
    app.store.delete_replaced_before(used.horizons.readings).await?;
    app.store.give_back_space(used.limit).await
}

/// The time that ages count from: the last report received. A server that starts with its clock years ahead, or on a
/// restored backup, therefore deletes nothing until agents report to it.
fn present(app: &App) -> Time {
    let heard = app.cache.read().seen.reporters.values().filter_map(|reporter| reporter.last_heard()).max();
    heard.map_or(app.clock.now(), |heard| heard.min(app.clock.now()))
}
