//! Alertmanager's own API. It forgets an alert that it does not hear of again, and all of them when it restarts.

use fabricwatch_core::model::{MINUTE, Millis, Time};
use reqwest::Url;
use serde_json::{Value, json};

use super::Notice;

pub const REPEAT_EVERY: Millis = MINUTE;
pub const REPEAT_RESOLVED_FOR: Millis = 5 * MINUTE;
/// The most alerts in one request, the same as Prometheus sends.
pub const MOST_IN_A_REQUEST: usize = 64;
/// Long enough for two repeats to be lost, or for this server to restart.
const FIRES_FOR: Millis = 4 * MINUTE;
const PATH: &str = "/api/v2/alerts";

/// The settings may give Alertmanager's address with or without the route.
pub fn base(mut url: Url) -> Url {
    let path = url.path().trim_end_matches('/');
    let path = path.strip_suffix(PATH).unwrap_or(path).to_owned();
    url.set_path(&path);
    url
}

pub fn endpoint(mut base: Url) -> Url {
    base.set_path(&format!("{}{PATH}", base.path().trim_end_matches('/')));
    base
}

pub fn payload<'a>(notices: impl IntoIterator<Item = &'a Notice>) -> Value {
    let alert = |notice: &Notice, severity: &str| {
        let mut labels = notice.alert.labels.clone();
        labels.insert("severity".into(), severity.into());
        json!({
            "labels": labels,
            "annotations": notice.alert.annotations,
            // An alert that ends before it starts is refused, and a host's clock can be ahead.
            "startsAt": notice.ended.map_or(notice.started, |ended| ended.min(notice.started)),
            "endsAt": notice.ended,
            "generatorURL": notice.url,
        })
    };
    // Alertmanager routes by labels alone, so an incident that has escalated is a second alert, of its new severity.
    let alerts = |notice: &'a Notice| {
        let escalated = notice.alert.scope.signs.escalated.map(|severity| severity.as_str());
        [notice.alert.label("severity")].into_iter().chain(escalated).map(move |severity| alert(notice, severity))
    };
    notices.into_iter().flat_map(alerts).collect()
}

/// Sets `endsAt` on firing alerts, relative to this attempt: the message may have waited in the outbox for hours.
pub fn dated(payload: &str, now: Time) -> serde_json::Result<String> {
    let mut alerts: Vec<serde_json::Map<String, Value>> = serde_json::from_str(payload)?;
    for end in alerts.iter_mut().filter_map(|alert| alert.get_mut("endsAt")).filter(|end| end.is_null()) {
        *end = json!(now + FIRES_FOR);
    }
    serde_json::to_string(&alerts)
}
