//! Tells receivers of incidents.

mod outbox;
mod webhook;

pub use outbox::deliver_due;
pub use webhook::Webhook;

use crate::alerts::Incident;
use crate::app::App;
use crate::store::Writing;

/// Puts the incident, as it now is, in the outbox.
pub async fn enqueue(app: &App, writing: &mut Writing, incident: &Incident) -> anyhow::Result<()> {
    let body = webhook::payload(incident, &app.settings.external_url).to_string();
    for receiver in &app.settings.webhooks {
        writing.enqueue(incident.id, &receiver.key, &body, app.clock.now()).await?;
    }
    Ok(())
}
