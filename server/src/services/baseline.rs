//! How the fabric differs from the baseline, and accepting it as the next.

use std::sync::Arc;

use fabricwatch_core::links::{Baseline, Difference, differences};
use fabricwatch_core::model::Time;
use fabricwatch_store::Page;
use serde::Serialize;
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::services::{App, ServiceError, ServiceResult};
use crate::state::Live;

#[derive(Serialize, ToSchema)]
pub struct Comparison {
    /// When the baseline was accepted, if there is one.
    accepted: Option<Time>,
    /// Stands for all of the differences, so that an admin accepts only what they saw.
    digest: String,
    total: usize,
    items: Vec<Difference>,
}

fn compare(live: &Live, now: Time, page: Page) -> Comparison {
    let baseline = live.expectations.baseline.as_ref();
    let found = differences(baseline, &live.fabric(now), &live.seen, now);
    let digest = hex::encode(&Sha256::digest(serde_json::json!(found).to_string())[..6]);
    let listing = page.of(found, |difference| difference);
    Comparison { accepted: baseline.map(|it| it.accepted), digest, total: listing.total, items: listing.items }
}

async fn set(app: &App, baseline: Option<&Baseline>) -> anyhow::Result<()> {
    let mut writing = app.store.write().await?;
    writing.set_baseline(baseline).await?;
    app.cache.commit_expectations(writing).await
}

pub async fn show(app: &Arc<App>, page: Page) -> ServiceResult<Comparison> {
    app.cache.catch_up().await?;
    let cache = app.cache.clone();
    Ok(tokio::task::spawn_blocking(move || compare(&cache.read(), cache.clock.now(), page)).await?)
}

pub async fn forget(app: &Arc<App>, page: Page) -> ServiceResult<Comparison> {
    set(app, None).await?;
    show(app, page).await
}

/// With a `digest`, accepts only if the differences are still those.
pub async fn accept(app: &Arc<App>, digest: Option<String>, page: Page) -> ServiceResult<Comparison> {
    app.cache.catch_up().await?;
    let (reader, now) = (app.clone(), app.clock.now());
    let read = move || {
        let live = reader.cache.read();
        let fabric = live.fabric_before_baseline(now);
        (compare(&live, now, page), (!fabric.links.is_empty()).then(|| Baseline::of(&fabric, &live.seen, now)))
    };
    let (comparison, baseline) = tokio::task::spawn_blocking(read).await?;
    let conflict = |why: &str| ServiceError::Conflict(why.into());
    let baseline = baseline.ok_or_else(|| conflict("no link is known yet: start an agent or import a topology"))?;
    if digest.is_some_and(|digest| digest != comparison.digest) {
        return Err(conflict("the differences are no longer those of that digest: look at them again"));
    }
    set(app, Some(&baseline)).await?;
    Ok(Comparison { accepted: Some(now), ..comparison })
}
