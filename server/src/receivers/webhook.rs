//! Alertmanager's webhook payload, version 4.

use serde_json::{Value, json};

use super::Notice;

pub fn payload(notice: &Notice, receiver: &str) -> Value {
    let Notice { alert, started, ended, url, external_url } = notice;
    let status = if ended.is_some() { "resolved" } else { "firing" };
    let reason = match ended {
        Some(_) => "all alerts resolved",
        None if alert.scope.signs.updates > 0 => "new alerts added",
        None => "first notification",
    };
    let selectors: Vec<String> = alert.labels.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
    json!({
        "version": "4",
        "groupKey": format!("{{}}:{{{}}}", selectors.join(", ")),
        "truncatedAlerts": 0,
        "status": status,
        "receiver": receiver,
        "groupLabels": alert.labels,
        "commonLabels": alert.labels,
        "commonAnnotations": alert.annotations,
        "externalURL": external_url,
        "notification_reason": reason,
        "alerts": [{
            "status": status,
            "labels": alert.labels,
            "annotations": alert.annotations,
            "startsAt": started,
            // Alertmanager writes Go's zero time for an alert that has not ended.
            "endsAt": ended.map_or_else(|| "0001-01-01T00:00:00Z".into(), |time| time.to_string()),
            "generatorURL": url,
            "fingerprint": alert.fingerprint(),
        }],
    })
}
