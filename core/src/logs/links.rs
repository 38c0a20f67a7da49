//! Distinguishes a link that went down in use from a port that is not up yet. The kernel prints the same line for
//! both.

use std::collections::HashMap;

use super::LogError;

/// Interfaces go down and up as a host configures them in its first minutes.
const BOOT_SECONDS: u32 = 180;
const MAX_DEVICES: usize = 10_000;

/// The devices whose driver has started and whose link has not come up since, each with the uptime at that start.
#[derive(Default)]
pub struct Links {
    starting: HashMap<(Option<String>, Option<String>), Option<u32>>,
}

impl Links {
    pub fn driver_started(&mut self, line: &LogError) {
        if self.starting.len() < MAX_DEVICES {
            self.starting.insert(device(line), line.uptime);
        }
    }

    pub fn came_up(&mut self, line: &LogError) {
        self.starting.remove(&device(line));
    }

    pub fn was_in_use(&self, loss: &LogError) -> bool {
        let is_soon_after = |start: u32| loss.uptime.is_some_and(|uptime| uptime.abs_diff(start) < BOOT_SECONDS);
        let is_starting = self.starting.get(&device(loss)).is_some_and(|start| start.is_none_or(is_soon_after));
        !is_soon_after(0) && !is_starting
    }
}

fn device(line: &LogError) -> (Option<String>, Option<String>) {
    (line.host.clone(), line.device.clone())
}
