//! How the fabric differs from the baseline, and accepting it as the next.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use fabricwatch_core::links::{Baseline, Difference, differences};
use fabricwatch_core::model::Time;
use fabricwatch_store::Page;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::{IntoParams, ToSchema};

use crate::http::extract::{Paged, Paging, Query};
use crate::http::{HttpError, HttpResult};
use crate::services::App;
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

/// List how the fabric differs from the baseline
#[utoipa::path(get, path = "/api/v1/baseline", params(Paging), responses((status = OK, body = Comparison)))]
pub async fn show(State(app): State<Arc<App>>, Paged(page): Paged) -> HttpResult<Json<Comparison>> {
    app.cache.catch_up().await?;
    Ok(Json(tokio::task::spawn_blocking(move || compare(&app.cache.read(), app.clock.now(), page)).await?))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Seen {
    /// Accept only if the differences still have this digest.
    digest: Option<String>,
}

/// Accept the fabric as the baseline
///
/// Answers with the differences that it accepted.
#[utoipa::path(
    put,
    path = "/api/v1/baseline",
    params(Seen, Paging),
    responses((status = OK, body = Comparison), (status = CONFLICT, description = "No link is known, or the differences have another digest"))
)]
pub async fn accept(
    State(app): State<Arc<App>>,
    Query(seen): Query<Seen>,
    Paged(page): Paged,
) -> HttpResult<Json<Comparison>> {
    app.cache.catch_up().await?;
    let (reader, now) = (app.clone(), app.clock.now());
    let survey = move || {
        let live = reader.cache.read();
        let fabric = live.fabric_before_baseline(now);
        (compare(&live, now, page), (!fabric.links.is_empty()).then(|| Baseline::of(&fabric, &live.seen, now)))
    };
    let (comparison, baseline) = tokio::task::spawn_blocking(survey).await?;
    let conflict = |why| HttpError::new(StatusCode::CONFLICT, why);
    let baseline = baseline.ok_or_else(|| conflict("no link is known yet: start an agent or import a topology"))?;
    if seen.digest.is_some_and(|digest| digest != comparison.digest) {
        return Err(conflict("the differences are no longer those of that digest: look at them again"));
    }
    set(&app, Some(&baseline)).await?;
    Ok(Json(Comparison { accepted: Some(now), ..comparison }))
}

/// Forget the baseline
///
/// Answers with what differs once there is none.
#[utoipa::path(delete, path = "/api/v1/baseline", params(Paging), responses((status = OK, body = Comparison)))]
pub async fn forget(State(app): State<Arc<App>>, Paged(page): Paged) -> HttpResult<Json<Comparison>> {
    set(&app, None).await?;
    show(State(app), Paged(page)).await
}

async fn set(app: &App, baseline: Option<&Baseline>) -> anyhow::Result<()> {
    let mut writing = app.store.write().await?;
    writing.set_baseline(baseline).await?;
    app.cache.commit_expectations(writing).await
}
