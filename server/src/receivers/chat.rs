//! A message for an incoming webhook of Slack, or of a chat server that takes the same.

use fabricwatch_core::model::{Millis, SECOND, describe_duration};
use serde_json::{Value, json};

use super::Notice;

/// Slack takes one message a second.
pub const PACE: Millis = SECOND;
/// The limit on a message, in bytes, so that it holds however the server counts characters.
const MOST_TEXT: usize = 2900;
const MOST_EXCLUDE: usize = 600;

pub fn payload(notice: &Notice) -> Value {
    let alert = &notice.alert;
    let state = match notice.ended {
        Some(ended) => format!("Resolved after {}", describe_duration((ended - notice.started).max(0))),
        None => format!("Firing, {}", alert.severity_name()),
    };
    let mark = if alert.is_simulated() { " (simulated)" } else { "" };
    let head = format!("*{state}: {}*{mark}\n{}", escaped(alert.label("alertname"), 60), escaped(alert.summary(), 400));
    let facts = [("Verdict", "verdict"), ("Hosts", "hosts"), ("Jobs", "jobs")];
    let known = facts.into_iter().filter(|(_, key)| !notice.annotation(key).is_empty());
    let mut tail: String =
        known.map(|(name, key)| format!("\n{name}: {}", escaped(notice.annotation(key), 300))).collect();
    match notice.annotation("exclude") {
        list if list.is_empty() || notice.ended.is_some() => {}
        // Do not truncate the list: someone would copy the partial list and use it.
        list if list.len() > MOST_EXCLUDE => tail += "\nThe hosts to exclude are on its page.",
        list => tail += &format!("\n`{list}`"),
    }
    tail += "\n";
    if !notice.annotation("runbook_url").is_empty() && notice.ended.is_none() {
        tail += &format!("{} · ", link(notice.annotation("runbook_url"), "Runbook"));
    }
    tail += &link(&notice.url, "Open in fabricwatch");
    let room = MOST_TEXT.saturating_sub(head.len() + tail.len());
    let description = match notice.annotation("description") {
        text if text.is_empty() || notice.ended.is_some() => String::new(),
        text => format!("\n{}", escaped(text, room)),
    };
    json!({"text": format!("{head}{description}{tail}"), "unfurl_links": false, "unfurl_media": false})
}

fn link(url: &str, text: &str) -> String {
    format!("<{}|{text}>", url.replace('&', "&amp;").replace('|', "%7C"))
}

/// Text from jobs and their logs, as one line of about `room` bytes at most, that can mention nobody and hide no link.
fn escaped(text: &str, room: usize) -> String {
    let (mut line, mut previous) = (String::new(), ' ');
    for character in text.chars() {
        let before = line.len();
        match character {
            '&' => line += "&amp;",
            '<' => line += "&lt;",
            '>' => line += "&gt;",
            '`' => line.push('\''),
            // Mattermost reads `@all` and `[text](url)` in any text. A space of no width breaks them.
            '@' => line += "@\u{200b}",
            '(' if previous == ']' => line += "\u{200b}(",
            _ if character.is_control() => line.push(' '),
            _ => line.push(character),
        }
        if line.len() > room {
            line.truncate(before);
            line.push('…');
            break;
        }
        previous = character;
    }
    line
}
