//! `/jobs`

use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_store::{JobFilter, Page};
use fabricwatch_web::{Frame, JobRow, JobsPage, Paging};
use serde::Deserialize;

use super::render;
use super::request::{self, PageRequest};
use crate::http::HttpResult;
use crate::http::api::jobs::JobQuery;
use crate::http::extract::Query;
use crate::services::App;

const PER_PAGE: u32 = 50;

#[derive(Deserialize)]
pub struct Place {
    page: Option<u32>,
}

pub async fn show(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Query(sought): Query<JobQuery>,
    Query(place): Query<Place>,
    visible: crate::services::jobs::Visible,
) -> HttpResult<Html<String>> {
    let range = request::range(&frame, "30d")?;
    let filter = sought.filter(Some(range.span(frame.now)))?;
    let load =
        |page: u32| visible.list(&app, &filter, Page { limit: PER_PAGE, offset: (page - 1).saturating_mul(PER_PAGE) });
    let asked = place.page.unwrap_or(1).max(1);
    let mut listing = load(asked).await?;
    let paging = Paging::new(asked as usize, PER_PAGE as usize, listing.total);
    if paging.page != asked as usize {
        listing = load(paging.page as u32).await?;
    }
    let has_jobs = listing.total > 0 || visible.list(&app, &JobFilter::default(), Page::first(0)).await?.total > 0;
    let jobs: Vec<JobRow> = listing.items.into_iter().map(JobRow::from).collect();
    let simulated = jobs.iter().any(|row| row.job.run.simulated);
    render(&JobsPage { frame: Frame { simulated, ..frame }, range, jobs, paging, has_jobs })
}
