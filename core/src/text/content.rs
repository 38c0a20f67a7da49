//! Distinguishes text from binary content.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    Blank,
    Binary,
    Text,
}

impl Content {
    /// Real logs have holes of NULs and bursts of rubbish, so it takes more than one such byte to make a binary.
    pub fn of(sample: &[u8]) -> Content {
        if sample.iter().all(|byte| *byte == 0 || byte.is_ascii_whitespace()) {
            return Content::Blank;
        }
        let mut sample = sample.to_vec();
        sample.dedup_by(|a, b| *a == 0 && *b == 0);
        let is_odd = |byte: &u8| matches!(byte, 0..=6 | 0x0e..=0x1a | 0x1c..=0x1f);
        let odd = sample.iter().filter(|byte| is_odd(byte)).count();
        let lines = sample.split(|byte| *byte == b'\n');
        let in_clean_lines: usize = lines.filter(|line| !line.iter().any(is_odd)).map(<[u8]>::len).sum();
        if odd * 25 > sample.len() && in_clean_lines * 4 < sample.len() { Content::Binary } else { Content::Text }
    }
}
