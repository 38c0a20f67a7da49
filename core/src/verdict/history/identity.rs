//! Which jobs are runs of one program, and whose work they are.

use crate::model::PastJob;

/// One user's jobs whose names differ only in a number at the end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Program<'a> {
    user: &'a str,
    stem: &'a str,
}

impl<'a> Program<'a> {
    pub fn new(user: &'a str, name: &'a str) -> Program<'a> {
        Program { user, stem: name.trim_end_matches(|c: char| c.is_ascii_digit() || "_-.".contains(c)) }
    }

    pub fn of(job: &'a PastJob) -> Program<'a> {
        Program::new(&job.user, &job.name)
    }

    /// One user's programs share libraries and bugs, so they count once. With no user, the job's name is used.
    pub fn owner(self) -> &'a str {
        if self.user.is_empty() { self.stem } else { self.user }
    }
}
