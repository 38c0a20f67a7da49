//! `/receivers`

use std::sync::Arc;

use axum::extract::State;
use axum::response::{Html, Redirect};
use fabricwatch_store::{Delivery, DeliveryFilter, Page, Topic};
use fabricwatch_web::{DeliveryRow, Paging, ReceiverCard, ReceiversPage};
use serde::Deserialize;

use super::render;
use super::request::PageRequest;
use crate::http::HttpResult;
use crate::http::extract::{Id, Query};
use crate::services::notify::ReceiverStatus;
use crate::services::{App, notify};

const PER_PAGE: usize = 50;

#[derive(Deserialize)]
pub struct View {
    page: Option<usize>,
    /// The test that was just sent.
    test: Option<i64>,
}

pub async fn show(
    State(app): State<Arc<App>>,
    PageRequest(frame): PageRequest,
    Query(filter): Query<DeliveryFilter>,
    Query(view): Query<View>,
) -> HttpResult<Html<String>> {
    let total = app.store.deliveries(&filter, Page::first(0)).await?.total;
    let paging = Paging::new(view.page.unwrap_or(1), PER_PAGE, total);
    let page = Page { limit: PER_PAGE as u32, offset: paging.rows().start as u32 };
    let deliveries = delivery_rows(&app, app.store.deliveries(&filter, page).await?.items);
    let test = match view.test {
        Some(id) => app.store.delivery(id).await?.filter(|delivery| delivery.topic == Topic::Test),
        None => None,
    };
    let receivers = notify::statuses(&app).await?.into_iter().map(|status| card(&app, status)).collect();
    render(&ReceiversPage { frame, receivers, test: delivery_rows(&app, test).pop(), deliveries, paging })
}

pub async fn test(State(app): State<Arc<App>>, PageRequest(frame): PageRequest, Id(name): Id) -> HttpResult<Redirect> {
    let id = notify::send_test(&app, &name).await?;
    Ok(Redirect::to(&frame.url("/receivers", &[("test", &id.to_string())])))
}

fn card(app: &App, status: ReceiverStatus) -> ReceiverCard {
    ReceiverCard {
        name: status.name,
        kind: if status.from_flag { "--webhook" } else { status.kind.as_str() },
        destination: status.destination,
        is_signed: status.signed,
        severities: status.severities,
        verdicts: status.verdicts,
        waiting: status.waiting,
        last: delivery_rows(app, status.last_delivery).pop(),
    }
}

/// For `deliveries_table.html`.
pub fn delivery_rows(app: &App, deliveries: impl IntoIterator<Item = Delivery>) -> Vec<DeliveryRow> {
    let receivers = notify::receivers(app);
    let row = |delivery: Delivery| DeliveryRow {
        has_receiver: receivers.iter().any(|receiver| receiver.key == delivery.receiver_key),
        receiver: delivery.receiver,
        incident: delivery.incident,
        topic: delivery.topic.as_str(),
        summary: delivery.summary,
        state: delivery.state.as_str(),
        created: delivery.created,
        attempts: delivery.attempts,
        last_attempt: delivery.last_attempt,
        next_attempt: delivery.next_attempt,
        outcome: delivery.outcome.unwrap_or_default(),
        response: delivery.response.unwrap_or_default(),
    };
    deliveries.into_iter().map(row).collect()
}
