//! Incidents, silences and notifications.

pub(crate) mod deliveries;
pub(crate) mod incidents;
pub(crate) mod outbox;
pub(crate) mod silences;
