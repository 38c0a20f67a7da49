//! Rate-limits kernel lines by kind, so that a storm of one kind hides no line of another.

use std::collections::HashMap;

use fabricwatch_core::model::{MINUTE, Millis};

use super::faults::Subject;

const ALIKE_PER_MINUTE: u32 = 10;
const OF_A_SUBJECT_PER_MINUTE: u32 = 200;

#[derive(Default)]
pub struct LineRateLimiter {
    minute: Millis,
    alike: HashMap<String, u32>,
    of_subject: HashMap<Subject, u32>,
}

impl LineRateLimiter {
    pub fn allows(&mut self, subject: Subject, text: &str, stamp: Millis) -> bool {
        if stamp / MINUTE > self.minute {
            *self = LineRateLimiter { minute: stamp / MINUTE, ..LineRateLimiter::default() };
        }
        let of_subject = self.of_subject.entry(subject).or_default();
        if *of_subject >= OF_A_SUBJECT_PER_MINUTE {
            return false;
        }
        let alike = self.alike.entry(shape(text)).or_default();
        // Each OOM kill is of another process.
        let is_allowed = *alike < ALIKE_PER_MINUTE || subject == Subject::Memory;
        *alike += u32::from(is_allowed);
        *of_subject += u32::from(is_allowed);
        is_allowed
    }
}

/// The key for similar lines: the first words, which name the device or the Xid, and the rest without its numbers.
fn shape(text: &str) -> String {
    let named = if text.starts_with("NVRM") { 4 } else { 2 };
    let is_number = |word: &str| word.contains(|c: char| c.is_ascii_digit());
    text.split(' ')
        .enumerate()
        .filter(|(index, word)| *index < named || !is_number(word))
        .map(|(_, word)| word)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storm_is_bounded_and_hides_no_other_line() {
        let mut rate_limiter = LineRateLimiter::default();
        let mut storm = |subject, line: &dyn Fn(u32) -> String, stamp| {
            (0..5000).filter(|count| rate_limiter.allows(subject, &line(*count), stamp)).count()
        };
        assert_eq!(storm(Subject::Pcie, &|n| format!("pcieport 0:1.0: AER: Corrected error 0x{n:x}"), 0), 10);
        assert_eq!(storm(Subject::Pcie, &|_| "pcieport 0:1.0: AER: Uncorrected (Fatal) error".into(), 0), 10);
        assert_eq!(storm(Subject::Pcie, &|n| format!("pcieport {n}:2.0: AER: Corrected error"), 0), 180);
        assert_eq!(storm(Subject::Gpu, &|n| format!("NVRM: Xid (PCI:0:7:0): {}, pid={n}", 13 + n / 4999), 0), 11);
        assert_eq!(storm(Subject::Pcie, &|_| "pcieport 0:1.0: AER: Corrected error".into(), MINUTE), 10);
    }
}
