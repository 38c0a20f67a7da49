//! The values that `squeue` and `sacct` print.

use super::SlurmError;
use crate::model::{Hostlist, SECOND, Time};

/// One job's or step's values, by the names of their fields.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    fields: &'a [&'static str],
    values: &'a [&'a str],
}

/// Reads each row of a text in which `mark` ends every value.
pub fn read<T>(
    program: &'static str,
    text: &str,
    fields: &[&'static str],
    mark: &str,
    read_row: impl Fn(Row) -> T,
) -> Result<Vec<T>, SlurmError> {
    let mut values: Vec<&str> = text.split(mark).collect();
    // The first value of a row follows the last row's line end.
    values.iter_mut().step_by(fields.len()).for_each(|value| *value = value.trim());
    if !values.pop().unwrap_or_default().is_empty() || !values.len().is_multiple_of(fields.len()) {
        return Err(SlurmError::Fields(program));
    }
    Ok(values.chunks(fields.len()).map(|values| read_row(Row { fields, values })).collect())
}

impl<'a> Row<'a> {
    /// Empty if the field was not asked for or has no value.
    pub fn text(self, field: &str) -> &'a str {
        let value = self.fields.iter().position(|name| *name == field).map_or("", |index| self.values[index]);
        if value == "(null)" { "" } else { value }
    }

    /// Slurm has several words for no time.
    pub fn time(self, field: &str) -> Option<Time> {
        let seconds = self.text(field).parse::<u32>().ok().filter(|seconds| *seconds > 0)?;
        Some(Time(i64::from(seconds) * SECOND))
    }

    /// Slurm prints ids from 2^31 on as negative numbers.
    pub fn id(self, field: &'static str) -> Result<u32, SlurmError> {
        let text = self.text(field);
        text.parse().or_else(|_| text.parse().map(i32::cast_unsigned)).map_err(|_| self.unreadable(field))
    }

    pub fn nodes(self, field: &'static str) -> Result<Hostlist, SlurmError> {
        match self.text(field) {
            "" | "None assigned" => Ok(Hostlist::default()),
            text => text.parse().map_err(|_| self.unreadable(field)),
        }
    }

    /// From `cpu=8,gres/gpu=4,gres/gpu:h100=4`. A site may account for the total, for each type, or for both.
    pub fn gpus(self, field: &str) -> Option<u32> {
        let counts = || {
            let pairs = self.text(field).split(',').filter_map(|pair| pair.trim().split_once('='));
            pairs.filter_map(|(name, count)| Some((name.strip_prefix("gres/gpu")?, count.parse::<u32>().ok()?)))
        };
        let of_types = counts().filter(|(kind, _)| kind.starts_with(':')).map(|(_, count)| count);
        let total = counts().find(|(kind, _)| kind.is_empty()).map(|(_, count)| count);
        total.or(of_types.reduce(u32::saturating_add)).filter(|count| *count > 0)
    }

    /// From `CODE:SIGNAL`, or from the status itself, which `squeue` printed before 23.02.
    pub fn wait_status(self, field: &str) -> Option<u16> {
        let text = self.text(field);
        let Some((code, signal)) = text.split_once(':') else { return text.parse().ok() };
        Some(u16::from_be_bytes([code.parse().ok()?, signal.parse().ok()?]))
    }

    fn unreadable(self, field: &'static str) -> SlurmError {
        SlurmError::Value(field, self.text(field).into())
    }
}
