//! The cable worklist: which links cost jobs, and whether replacing them helped.

pub mod records;
mod replacement;
pub mod sheet;
mod worklist;

use std::sync::Arc;

use fabricwatch_core::links::Fabric;

use crate::services::App;

pub use worklist::{Cable, Worklist};

pub async fn current_fabric(app: &Arc<App>) -> anyhow::Result<Arc<Fabric>> {
    app.cache.catch_up().await?;
    let app = app.clone();
    Ok(tokio::task::spawn_blocking(move || app.cache.read().fabric(app.clock.now())).await?)
}
