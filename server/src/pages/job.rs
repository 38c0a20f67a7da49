//! `/jobs/ID`

use std::collections::BTreeSet;
use std::sync::Arc;

use axum::extract::State;
use axum::response::Html;
use fabricwatch_core::model::{MINUTE, Millis, Span};
use fabricwatch_web::{Frame, Heatmap, JobPage};

use super::render;
use super::survey::Survey;
use super::visit::Visit;
use crate::app::App;
use crate::http::extract::{Id, Query};
use crate::http::{self, HttpResult};
use crate::jobs::{self, Choice};

const MOST_LINKS: usize = 8;
/// Shown on either side of the run.
const MARGIN: Millis = 5 * MINUTE;

pub async fn show(
    State(app): State<Arc<App>>,
    Visit(frame): Visit,
    Id(id): Id,
    Query(choice): Query<Choice>,
) -> HttpResult<Html<String>> {
    let stored = http::jobs::find(&app, &id, &choice).await?;
    let diagnosis = jobs::diagnosis(&app, &stored).await?;
    let job = stored.job;
    let around = job.run.span(frame.now).widened(MARGIN, MARGIN);
    let span = Span::new(around.from, around.to.min(frame.now).max(around.from));
    Survey::with(&app, span, frame.now, move |survey| {
        let fabric = &survey.scene.fabric;
        let of_host = |host: String| fabric.hosts.resolve(&host).map_or(&[][..], |host| fabric.links_of_host(host));
        let indices: BTreeSet<_> = job.run.nodes.iter().flat_map(of_host).collect();
        let links = || indices.iter().map(|index| &fabric.links[**index]);
        render(&JobPage {
            frame: Frame { simulated: job.run.simulated || links().any(|link| link.simulated), ..frame },
            heatmap: Heatmap { run: Some(job.run.span(survey.now)), ..survey.worst(links(), MOST_LINKS) },
            host_links: indices.len(),
            job,
            diagnosis,
        })
    })
    .await?
}
