//! The stretch of time that a view shows, and the links that change it.

use fabricwatch_core::model::{DAY, HOUR, MINUTE, Millis, Span, Time};

use crate::{Choice, Frame};

const UNITS: [(char, Millis); 3] = [('d', DAY), ('h', HOUR), ('m', MINUTE)];
const PRESETS: [Millis; 6] = [15 * MINUTE, HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY];

/// The time that a view shows, as its address gives it: `?range=6h`, or `?from=…&to=…`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Range {
    Last(Millis),
    Fixed(Span),
}

impl Range {
    const LONGEST: Millis = 400 * DAY;

    /// The last hour unless told otherwise.
    pub fn parse(range: Option<&str>, from: Option<&str>, to: Option<&str>, now: Time) -> Result<Range, String> {
        let parsed = match (range, from, to) {
            (None, None, None) => Range::Last(HOUR),
            (Some(length), None, None) => Range::Last(parse_length(length)?),
            (None, Some(from), to) => {
                Range::Fixed(Span { from: parse_time(from)?, to: to.map_or(Ok(now), parse_time)? })
            }
            _ => return Err("give either range, or from with an optional to".into()),
        };
        match parsed.span(now).length() {
            ..=0 => Err("the time range must end after it starts".into()),
            1..=Range::LONGEST => Ok(parsed),
            _ => Err(format!("the time range must be at most {} days long", Range::LONGEST / DAY)),
        }
    }

    pub fn span(self, now: Time) -> Span {
        match self {
            Range::Last(length) => Span::new(now - length, now),
            Range::Fixed(span) => span,
        }
    }

    #[cfg(test)]
    fn query(self) -> String {
        let parts = self.parameters().into_iter().filter(|(_, value)| !value.is_empty());
        parts.map(|(key, value)| format!("{key}={value}")).collect::<Vec<_>>().join("&")
    }

    /// With an empty value for each key that does not apply.
    pub(crate) fn parameters(self) -> [(&'static str, String); 3] {
        let [length, from, to] = match self {
            Range::Last(length) => [spell_length(length), String::new(), String::new()],
            Range::Fixed(span) => [String::new(), span.from.timestamp().to_string(), span.to.timestamp().to_string()],
        };
        [("range", length), ("from", from), ("to", to)]
    }

    /// This page over this range, from its first row.
    fn url(self, frame: &Frame) -> String {
        frame.over(self).with(&[("page", "")])
    }

    pub(crate) fn choices(self, frame: &Frame) -> [Choice; PRESETS.len()] {
        PRESETS.map(|length| Choice {
            label: spell_length(length),
            url: Range::Last(length).url(frame),
            is_current: self == Range::Last(length),
        })
    }

    pub(crate) fn earlier_url(self, frame: &Frame) -> String {
        let span = self.span(frame.now);
        Range::Fixed(Span::new(span.from - span.length(), span.from)).url(frame)
    }

    pub(crate) fn later_url(self, frame: &Frame) -> Option<String> {
        let span = self.span(frame.now);
        let to = frame.now.min(span.to + span.length());
        (to > span.to).then(|| Range::Fixed(Span::new(to - span.length(), to)).url(frame))
    }

    pub(crate) fn permanent_url(self, frame: &Frame) -> String {
        Range::Fixed(self.span(frame.now)).url(frame)
    }

    /// Both ends as a date field holds them.
    pub(crate) fn fields(self, frame: &Frame) -> [String; 2] {
        let span = self.span(frame.now);
        [("from", span.from), ("to", span.to)].map(|(key, time)| match frame.refused_filter(key) {
            Some(typed) => typed.trim_end_matches('Z').into(),
            None => time.timestamp().strftime("%FT%T").to_string(),
        })
    }

    /// When the health that a view shows was judged, to follow a word such as "Health".
    pub(crate) fn judged(self, frame: &Frame) -> String {
        match self.span(frame.now).to {
            end if end < frame.now => format!("at {}", crate::words::moment(&end)),
            _ => "now".into(),
        }
    }
}

/// A browser's date field sends no zone, and its label says UTC.
fn parse_time(text: &str) -> Result<Time, String> {
    text.parse().or_else(|fault| format!("{text}Z").parse().map_err(|_| fault))
}

fn parse_length(text: &str) -> Result<Millis, String> {
    let lower = text.trim().to_ascii_lowercase();
    let in_unit =
        |(suffix, unit): (char, Millis)| Some(Millis::from(lower.strip_suffix(suffix)?.parse::<u32>().ok()?) * unit);
    UNITS
        .into_iter()
        .find_map(in_unit)
        .ok_or_else(|| format!("{text:.40?} is not a length of time such as 15m, 6h or 7d"))
}

fn spell_length(length: Millis) -> String {
    let (suffix, unit) = UNITS.into_iter().find(|(_, unit)| length % unit == 0).unwrap_or(UNITS[2]);
    format!("{}{suffix}", length / unit)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Time = Time(1_700_000_000_000);

    #[test]
    fn a_range_comes_back_from_its_address() {
        for text in ["15m", "90m", "6h", "7d"] {
            assert_eq!(Range::parse(Some(text), None, None, NOW).unwrap().query(), format!("range={text}"));
        }
        let fixed = Range::parse(None, Some("2023-11-14T21:00:00+01:00"), None, NOW).unwrap();
        assert_eq!(fixed.query(), "from=2023-11-14T20:00:00Z&to=2023-11-14T22:13:20Z");
    }

    #[test]
    fn a_date_field_is_read_as_utc() {
        let fixed = Range::parse(None, Some("2023-11-14T21:00"), Some("2023-11-14T21:30:05"), NOW).unwrap();
        assert_eq!(fixed.query(), "from=2023-11-14T21:00:00Z&to=2023-11-14T21:30:05Z");
    }

    #[test]
    fn a_bad_range_names_its_fault() {
        let fault = |range, from, to| Range::parse(range, from, to, NOW).unwrap_err();
        assert!(fault(Some("soon"), None, None).contains("such as 15m"));
        assert!(fault(Some("0h"), None, None).contains("end after"));
        assert!(fault(Some("4000000000d"), None, None).contains("400 days"));
        assert!(fault(None, Some("2030-01-01T00:00:00Z"), None).contains("end after"));
        assert!(fault(None, None, Some("2020-01-01T00:00:00Z")).contains("from"));
    }
}
