//! The tasks of a job array. Each has a raw id of its own, and one of those is also the array's id.

use super::Job;

/// A task's place in its array, which Slurm writes as `5100_2`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayTask {
    pub array: u64,
    pub index: u64,
}

impl ArrayTask {
    pub fn parse(label: &str) -> Option<ArrayTask> {
        let (array, index) = label.split_once('_')?;
        Some(ArrayTask { array: ArrayTask::number(array)?, index: ArrayTask::number(index)? })
    }

    /// An array's id or a task's index as Slurm writes it, with no sign or padding.
    pub fn number(text: &str) -> Option<u64> {
        text.parse().ok().filter(|number: &u64| number.to_string() == text)
    }
}

impl Job {
    /// The id that users know: `5100_2` for an array task, and else the job's id.
    pub fn label(&self) -> &str {
        self.run.array_task.as_deref().unwrap_or(&self.id)
    }

    /// A task that is known only by its output file has `5100_2` as its id.
    pub fn task(&self) -> Option<ArrayTask> {
        ArrayTask::parse(self.label())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_two_plain_numbers_name_a_task() {
        assert_eq!(ArrayTask::parse("5100_0"), Some(ArrayTask { array: 5100, index: 0 }));
        for other in ["5100", "run_1", "5100_", "5100_2_3", "5100_02", "+5100_2", "5100_[1-3]"] {
            assert_eq!(ArrayTask::parse(other), None, "{other}");
        }
    }
}
