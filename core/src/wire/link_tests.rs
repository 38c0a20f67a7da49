//! The results of one run of `linktest`, as its coordinator uploads them.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::check;
use crate::model::{CLOCK_SLACK, DAY, LinkTest, Time};

pub const PATH: &str = "/api/v1/link-tests";
const MOST_TESTS: usize = 32_768;
const MOST_PARTNERS: usize = 16;

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LinkTestUpload {
    /// By the clock that timed the tests.
    pub sent: Time,
    pub tests: Vec<LinkTest>,
}

impl LinkTestUpload {
    /// The tests, with their times on the receiver's clock.
    pub fn checked(mut self, now: Time) -> Result<Vec<LinkTest>, String> {
        if self.tests.len() > MOST_TESTS {
            return Err(format!("an upload holds at most {MOST_TESTS} tests"));
        }
        let behind = Some(now - self.sent).filter(|behind| behind.abs() > CLOCK_SLACK).unwrap_or(0);
        for test in &mut self.tests {
            check::name("host", &test.host)?;
            check::name("device", &test.device)?;
            check::text("reason", &test.reason)?;
            if test.partners.len() > MOST_PARTNERS {
                return Err(format!("a test has at most {MOST_PARTNERS} partners"));
            }
            test.partners.iter().try_for_each(|partner| check::text("partner", partner))?;
            if ![self.sent - DAY, test.began, test.ended, self.sent].is_sorted() {
                return Err("a test must begin, end and be sent in that order, within a day".into());
            }
            (test.began, test.ended) = ((test.began + behind).min(now), (test.ended + behind).min(now));
        }
        Ok(self.tests)
    }
}
