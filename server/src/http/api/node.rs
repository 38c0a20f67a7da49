//! What a node may ask about itself with the token that it has.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use fabricwatch_core::links::health;
use fabricwatch_core::model::PortName;
use fabricwatch_core::wire::{self, PortStanding, Standing};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::http::HttpResult;
use crate::http::extract::Query;
use crate::services::App;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HostQuery {
    /// The host that asks.
    host: String,
}

/// Say whether a host is reporting, and how its ports' links are
#[utoipa::path(get, path = wire::STANDING_PATH, params(HostQuery), responses((status = OK, body = Standing)))]
pub async fn standing(State(app): State<Arc<App>>, Query(asker): Query<HostQuery>) -> HttpResult<Json<Standing>> {
    Ok(Json(tokio::task::spawn_blocking(move || standing_of(&app, &asker.host)).await?))
}

fn standing_of(app: &App, name: &str) -> Standing {
    let (live, now) = (app.cache.read(), app.clock.now());
    let fabric = live.fabric(now);
    let host = fabric.hosts.resolve(name).unwrap_or(name);
    let mut ports = Vec::new();
    for link in fabric
        .links_of_host(host)
        .iter()
        .map(|index| &fabric.links[*index])
        .filter(|link| !link.simulated && !link.remarks.retired)
    {
        let judged = health(link, &live.seen, now, &app.config().thresholds);
        let own_ends = link.ends.iter().map(|at| &at.end).filter(|end| end.node == host);
        let names = own_ends.filter_map(|end| Some(PortName::new(end.device.clone()?, end.port)));
        ports.extend(names.map(|name| PortStanding { name, health: judged.health, reasons: judged.reasons.clone() }));
    }
    Standing { reporting: live.seen.reporters.get(host).is_some_and(|agent| agent.is_reporting(now)), ports }
}
