//! The runbook, which notifications link to. It is the manual's page, so that the two cannot differ.

use askama::Template;
use pulldown_cmark::{Event, Parser, Tag, TextMergeStream, html};

use crate::Frame;

const MARKDOWN: &str = include_str!("../../docs/runbook.md");

#[derive(Template)]
#[template(path = "runbook.html")]
pub struct RunbookPage {
    pub frame: Frame,
}

impl RunbookPage {
    /// The path and fragment of an alert's section.
    pub fn path_of(alertname: &str) -> String {
        format!("/runbook#{}", alertname.to_lowercase())
    }

    /// Each heading gets its text, in lower case, as its id.
    fn body(&self) -> String {
        let mut events: Vec<Event> = TextMergeStream::new(Parser::new(MARKDOWN)).collect();
        for at in 1..events.len() {
            if let [Event::Start(Tag::Heading { id, .. }), Event::Text(text)] = &mut events[at - 1..=at] {
                *id = Some(text.to_lowercase().into());
            }
        }
        let mut body = String::new();
        html::push_html(&mut body, events.into_iter());
        body
    }
}

#[cfg(test)]
mod tests {
    use fabricwatch_core::alerts::Rule;

    use super::*;

    #[test]
    fn every_alert_of_the_server_and_of_the_prometheus_rules_has_its_section() {
        let page = RunbookPage { frame: Frame::default() }.render().unwrap();
        let rules = include_str!("../../deploy/prometheus/rules.yml");
        let shipped: Vec<_> = rules.lines().filter_map(|line| line.trim().strip_prefix("- alert: ")).collect();
        assert!(shipped.len() > 10);
        for name in Rule::ALL.iter().map(|rule| rule.name()).chain(shipped.into_iter().map(String::from)) {
            let path = RunbookPage::path_of(&name);
            assert!(page.contains(&format!("<h2 id=\"{}\">{name}<", path.split_once('#').unwrap().1)), "{name}");
        }
    }
}
