//! The receivers of notifications, and the delivery log.

use askama::Template;
use fabricwatch_core::model::{Time, describe_duration};

use crate::{Choice, Frame, Paging, words};

#[derive(Template)]
#[template(path = "receivers.html")]
pub struct ReceiversPage {
    pub frame: Frame,
    pub receivers: Vec<ReceiverCard>,
    /// The test that was just sent.
    pub test: Option<DeliveryRow>,
    pub deliveries: Vec<DeliveryRow>,
    pub paging: Paging,
}

pub struct ReceiverCard {
    pub name: String,
    pub kind: &'static str,
    pub destination: String,
    pub is_signed: bool,
    /// Empty for all.
    pub severities: Vec<&'static str>,
    /// Empty for all.
    pub verdicts: Vec<&'static str>,
    pub waiting: i64,
    /// The delivery that was last attempted.
    pub last: Option<DeliveryRow>,
}

pub struct DeliveryRow {
    pub receiver: String,
    /// Its receiver is still in the settings.
    pub has_receiver: bool,
    pub incident: Option<i64>,
    pub topic: &'static str,
    pub summary: String,
    /// `waiting`, `delivered` or `failed`.
    pub state: &'static str,
    pub created: Time,
    pub attempts: u32,
    pub last_attempt: Option<Time>,
    pub next_attempt: Option<Time>,
    /// Empty until an attempt has ended.
    pub outcome: String,
    pub response: String,
}

impl DeliveryRow {
    pub(crate) fn is_delivered(&self) -> bool {
        self.state == "delivered"
    }

    /// Its attempts so far, and the next.
    pub(crate) fn progress(&self, now: &Time) -> String {
        let next = self.next_attempt.map(|next| match next - *now {
            _ if !self.has_receiver => "its receiver is no longer in the settings".into(),
            ..=0 => "in the queue".into(),
            _ if self.outcome.is_empty() => "being sent".into(),
            wait => format!("next in {}", describe_duration(wait)),
        });
        let attempts = (self.attempts > 1).then(|| words::counted(self.attempts, "attempt"));
        attempts.into_iter().chain(next).collect::<Vec<String>>().join(", ")
    }
}

impl ReceiverCard {
    fn wanted(words: &[&str]) -> String {
        if words.is_empty() { "all".into() } else { words.join(", ") }
    }
}

impl ReceiversPage {
    fn narrowed(&self, key: &str, value: &str) -> String {
        self.frame.with(&[(key, value), ("page", ""), ("test", "")])
    }

    fn states(&self) -> Vec<Choice> {
        let choice = |(state, label): (&str, &str)| Choice {
            label: label.into(),
            url: self.narrowed("state", state),
            is_current: self.frame.parameter("state").unwrap_or_default() == state,
        };
        [("", "All"), ("waiting", "Waiting"), ("failed", "Failed"), ("delivered", "Delivered")].map(choice).into()
    }

    /// The filters that have no row of choices, each with its value.
    fn filters(&self) -> Vec<(&str, &str)> {
        ["incident", "receiver"].into_iter().filter_map(|key| Some((key, self.frame.parameter(key)?))).collect()
    }
}
