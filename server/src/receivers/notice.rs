//! The content of a notification, before it is formatted for a receiver.

use std::collections::BTreeMap;

use fabricwatch_core::alerts::{Alert, Incident};
use fabricwatch_core::model::Time;
use fabricwatch_web::RunbookPage;

pub struct Notice {
    /// The alert, with its scope included in its annotations.
    pub alert: Alert,
    pub started: Time,
    pub ended: Option<Time>,
    /// The URL of the page that the notification links to.
    pub url: String,
    pub external_url: String,
}

impl Notice {
    pub fn of(incident: &Incident, external_url: &str) -> Notice {
        let (labels, mut annotations) = (incident.alert.labels.clone(), incident.annotations());
        // A graver fault may have joined the incident since it was named.
        let rule = incident.alert.scope.signs.leading_rule().map(|rule| rule.name());
        let section = RunbookPage::path_of(rule.as_deref().unwrap_or(incident.alert.label("alertname")));
        annotations.insert("runbook_url".into(), format!("{external_url}{section}"));
        Notice {
            alert: Alert { labels, annotations, scope: incident.alert.scope.clone() },
            started: incident.started,
            ended: incident.ended,
            url: incident.url(external_url),
            external_url: external_url.into(),
        }
    }

    pub fn test(receiver: &str, external_url: &str, now: Time) -> Notice {
        let map = |pairs: &[(&str, &str)]| -> BTreeMap<String, String> {
            pairs.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect()
        };
        // With the time in its identity, a second test is not dropped as a duplicate of the first.
        let labels = map(&[("alertname", "FabricwatchTest"), ("severity", "info"), ("sent", &now.to_string())]);
        let annotations = map(&[
            ("summary", &format!("A test of the receiver {receiver}")),
            ("description", "An admin asked fabricwatch for this message. Nothing is wrong."),
        ]);
        Notice {
            alert: Alert { labels, annotations, ..Alert::default() },
            started: now,
            ended: None,
            url: format!("{external_url}/receivers"),
            external_url: external_url.into(),
        }
    }

    /// The annotation's value, or an empty string if there is none.
    pub fn annotation(&self, name: &str) -> &str {
        self.alert.annotations.get(name).map_or("", String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::alerts::Rule;
    use fabricwatch_core::model::Span;

    use super::*;

    #[test]
    fn an_escalated_incident_links_to_the_section_of_its_gravest_fault() {
        let (mut alert, time) = (Alert::default(), Time(0));
        alert.labels.insert("alertname".into(), "LinkDamaged".into());
        alert.scope.signs.onsets.extend([Rule::LinkDamaged, Rule::LinkDown].map(|rule| (rule, Span::at(time))));
        let incident = Incident { id: 1, alert, started: time, last_seen: time, ended: None, acknowledged: None };
        assert_eq!(Notice::of(&incident, "http://head").annotation("runbook_url"), "http://head/runbook#linkdown");
    }
}
