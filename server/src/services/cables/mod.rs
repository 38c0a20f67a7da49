//! The cable worklist: which links cost jobs or soon will, and whether replacing them helped.

mod assess;
mod history;
pub mod records;
mod replacement;
mod serials;
pub mod sheet;
mod worklist;

use std::sync::Arc;

use fabricwatch_core::links::Fabric;

use crate::services::App;

pub use assess::{Assessor, assess};
pub use worklist::{Cable, Worklist};

pub async fn current_fabric(app: &Arc<App>) -> anyhow::Result<Arc<Fabric>> {
    app.cache.catch_up().await?;
    let app = app.clone();
    Ok(tokio::task::spawn_blocking(move || app.cache.read().fabric(app.clock.now())).await?)
}
