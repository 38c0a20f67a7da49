//! Prometheus's text format, for series that are too many to hold as the client library's objects.

use std::fmt::Write;
use std::sync::Arc;

/// About 100 kB of text.
const SERIES_PER_CHUNK: usize = 1024;

/// Rendered labels, without the braces. All series of a port share one copy.
#[derive(Clone)]
pub struct Labels(Arc<String>);

impl Labels {
    pub fn new(pairs: &[(&str, &str)]) -> Labels {
        Labels(Arc::default()).and(pairs)
    }

    /// An empty value is no label to Prometheus, and is left out.
    pub fn and(&self, pairs: &[(&str, &str)]) -> Labels {
        let mut text = String::clone(&self.0);
        for (name, value) in pairs.iter().filter(|(_, value)| !value.is_empty()) {
            let value = value.replace('\\', r"\\").replace('"', r#"\""#).replace('\n', r"\n");
            _ = write!(text, "{}{name}=\"{value}\"", if text.is_empty() { "" } else { "," });
        }
        Labels(Arc::new(text))
    }
}

pub fn simulated(is_simulated: bool) -> (&'static str, &'static str) {
    ("simulated", if is_simulated { "true" } else { "" })
}

/// A counter if its name ends in `_total`, and else a gauge.
pub struct Family {
    name: String,
    help: String,
    pub series: Vec<(Labels, f64)>,
}

impl Family {
    pub fn new(name: &str, help: &str, series: impl IntoIterator<Item = (Labels, f64)>) -> Family {
        Family { name: format!("fabricwatch_{name}"), help: help.into(), series: series.into_iter().collect() }
    }

    /// One series with no label, or none if its value is not known.
    pub fn single(name: &str, help: &str, value: impl Into<Option<f64>>) -> Family {
        Family::new(name, help, value.into().map(|value| (Labels::new(&[]), value)))
    }

    /// Renders the family lazily, one chunk at a time.
    pub fn into_chunks(self) -> impl Iterator<Item = String> {
        (0..self.series.len()).step_by(SERIES_PER_CHUNK).map(move |first| {
            let (name, mut text) = (&self.name, String::new());
            if first == 0 {
                let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
                _ = writeln!(text, "# HELP {name} {}\n# TYPE {name} {kind}", self.help);
            }
            for (Labels(labels), value) in self.series[first..].iter().take(SERIES_PER_CHUNK) {
                _ = match labels.is_empty() {
                    true => writeln!(text, "{name} {value}"),
                    false => writeln!(text, "{name}{{{labels}}} {value}"),
                };
            }
            text
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_leave_its_label() {
        let labels = Labels::new(&[("peer", "a\\\"} 1\nup{"), simulated(false), ("port", "1")]);
        let text: String = Family::new("x", "Help.", [(labels, 0.5)]).into_chunks().collect();
        assert_eq!(text.lines().nth(2), Some(r#"fabricwatch_x{peer="a\\\"} 1\nup{",port="1"} 0.5"#));
    }

    #[test]
    fn a_long_family_has_one_header_and_an_empty_one_none() {
        let series = (0..2500).map(|at| (Labels::new(&[("port", &at.to_string())]), 1.0));
        let text: String = Family::new("x_total", "Help.", series).into_chunks().collect();
        assert_eq!((text.lines().count(), text.matches("# TYPE fabricwatch_x_total counter").count()), (2502, 1));
        assert_eq!(Family::single("y", "Help.", None).into_chunks().count(), 0);
    }
}
