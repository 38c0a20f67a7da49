//! `/fabric`

use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_core::model::Health;
use fabricwatch_web::{FabricPage, Frame, Paging};
use serde::Deserialize;

use super::render;
use super::survey::Survey;
use super::visit::{self, Visit};
use crate::app::App;
use crate::http::HttpResult;
use crate::http::extract::Query;

const LINKS_PER_PAGE: usize = 50;

#[derive(Deserialize)]
pub struct View {
    health: Option<Health>,
    page: Option<usize>,
}

pub async fn show(
    State(app): State<Arc<App>>,
    Visit(frame): Visit,
    Query(view): Query<View>,
) -> HttpResult<Html<String>> {
    let (range, health) = (visit::range(&frame, "1h")?, view.health);
    Survey::with(&app, range.span(frame.now), frame.now, move |survey| {
        let wanted = survey.links().filter(|link| health.is_none_or(|health| health == survey.health_now(link)));
        let shown = survey.worst_first(wanted);
        let paging = Paging::new(view.page.unwrap_or(1), LINKS_PER_PAGE, shown.len());
        render(&FabricPage {
            frame: Frame { simulated: survey.is_simulated(), ..frame },
            range,
            health,
            links: survey.links().map(|link| survey.health_now(link)).collect(),
            paging,
            heatmap: survey.heatmap(&shown[paging.rows()]),
        })
    })
    .await?
}
