//! Spaces out attempts at something that fails, since each may cost a line in the kernel's log.

const MOST_SKIPPED: u32 = 255;

/// Counts in readings: none is skipped after one failure, then 1, 3, 7 and so on.
#[derive(Default)]
pub struct Backoff {
    next_pause: u32,
    pause: u32,
}

impl Backoff {
    /// Call it once per reading.
    pub fn is_due(&mut self) -> bool {
        let is_due = self.pause == 0;
        self.pause = self.pause.saturating_sub(1);
        is_due
    }

    pub fn failed(&mut self) {
        self.pause = self.next_pause;
        self.next_pause = (self.next_pause * 2 + 1).min(MOST_SKIPPED);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn attempts_thin_out_but_never_stop() {
        let mut backoff = Backoff::default();
        let attempts: Vec<_> = (0..800).filter(|_| backoff.is_due().then(|| backoff.failed()).is_some()).collect();
        assert_eq!(attempts, [0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 767]);
    }
}
