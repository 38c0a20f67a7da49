//! Splits CSV and Prometheus text into a row for each port.

use std::collections::HashMap;

use super::fields::Field;
use super::row::Row;
use super::{MOST_PORTS, UfmError};
use crate::text::csv_reader;

/// Many times what UFM has. The limit bounds the time that one row can take.
const MOST_FIELDS: usize = 1024;

pub fn rows(text: &str) -> Result<Vec<Row>, UfmError> {
    let first = content(text).next().ok_or(UfmError::NoPorts)?;
    match first {
        _ if first.starts_with(['{', '[', '<']) => Err(UfmError::OtherFormat),
        _ if first.contains(',') && !first.contains('{') => of_csv(text),
        _ => of_prometheus(text),
    }
}

fn content(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
}

fn of_csv(text: &str) -> Result<Vec<Row>, UfmError> {
    let records = csv_reader(text, b',').into_records().map_while(Result::ok);
    let mut records =
        records.filter(|record| record.iter().any(|cell| !cell.is_empty()) && !record[0].starts_with('#'));
    let heading = records.next().ok_or(UfmError::NotTelemetry)?;
    let fields: Vec<Option<Field>> = heading.iter().take(MOST_FIELDS).map(Field::named).collect();
    let has = |field| fields.contains(&Some(field));
    if !(has(Field::Port) && (has(Field::NodeGuid) || has(Field::PortGuid))) {
        return Err(UfmError::NotTelemetry);
    }
    let width = heading.len() - heading.iter().rev().take_while(|title| title.is_empty()).count();
    // A row that was cut off, or shifted by a comma in a description, would give other counters' values.
    let whole = records.filter(|record| record.len() >= width && record.iter().skip(width).all(str::is_empty));
    let row = |record: csv::StringRecord| {
        Row(fields.iter().zip(&record).filter_map(|(field, cell)| Some(((*field)?, cell.to_owned()))).collect())
    };
    let rows: Vec<Row> = whole.take(MOST_PORTS + 1).map(row).collect();
    if rows.len() > MOST_PORTS { Err(UfmError::TooManyPorts) } else { Ok(rows) }
}

fn of_prometheus(text: &str) -> Result<Vec<Row>, UfmError> {
    let (mut rows, mut fields) = (HashMap::new(), HashMap::new());
    for (name, labels, rest) in content(text).filter_map(split_sample) {
        let mut words = rest.split_whitespace().map(String::from);
        let (value, timestamp) =
            (words.next().map(|value| (name, value)), words.next().map(|time| ("timestamp", time)));
        let known = |(name, value)| Some(((*fields.entry(name).or_insert_with(|| Field::named(name)))?, value));
        let cells = Row(labels.into_iter().chain(value).chain(timestamp).filter_map(known).collect());
        let Some(socket) = cells.socket() else { continue };
        let row: &mut Row = rows.entry(socket).or_default();
        for (field, value) in cells.0 {
            // Every line repeats the labels, but two names may give one counter.
            let is_new = matches!(field, Field::Count(_) | Field::WideCount(_)) || row.text(field).is_empty();
            if is_new && row.0.len() < MOST_FIELDS {
                row.0.push((field, value));
            }
        }
        if rows.len() > MOST_PORTS {
            return Err(UfmError::TooManyPorts);
        }
    }
    if rows.is_empty() { Err(UfmError::NotTelemetry) } else { Ok(rows.into_values().collect()) }
}

type Labels<'a> = Vec<(&'a str, String)>;

/// From `name{label="text",…} value time`: the name, the labels, and what follows them.
fn split_sample(line: &str) -> Option<(&str, Labels<'_>, &str)> {
    let ((name, mut rest), mut labels) = (line.split_once('{')?, Vec::new());
    loop {
        rest = rest.trim_start_matches([',', ' ']);
        if let Some(after) = rest.strip_prefix('}') {
            return Some((name.trim(), labels, after));
        }
        let (label, quoted) = rest.split_once('=')?;
        let (mut letters, mut value) = (quoted.trim_start().strip_prefix('"')?.chars(), String::new());
        loop {
            match letters.next()? {
                '"' => break,
                '\\' => value.push(letters.next().map(|escaped| if escaped == 'n' { ' ' } else { escaped })?),
                letter => value.push(letter),
            }
        }
        labels.push((label.trim(), value));
        rest = letters.as_str();
    }
}
