//! A module's memory in hex, 16 bytes a line: from `ethtool -m DEVICE hex on`, or under a heading for each page.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;

use super::terminal::Output;
use super::{Format, partly_read};
use crate::audit::snapshot::{Reading, Snapshot};
use crate::physical::{Measurement, eeprom};
use crate::topology::formats::pattern;

pub(super) const SIGN: &str = r"(?:0x)?0{2,4}:[ \t]+(?:[0-9a-fA-F]{2} ){15}[0-9a-fA-F]{2}[ \t]*$";
pub(super) const LINES: &str = "(?:0x)?[0-9a-fA-F]{2,4}:|Offset|Page|Bank|[!#-]|EEPROM Setup|FORMAT|DATE:|.* P/N:";

const HALF: usize = 128;

static ROW: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(0x)?([0-9a-fA-F]{2,4}):((?:[ \t]+[0-9a-fA-F]{2}){1,16})$"));
static PAGE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[# ]*(?:upper )?page:? +(?:0x)?([0-9a-f]{1,2})h?\b"));

/// Bytes by page and offset. Those of the lower half are under page 0.
type Memory = HashMap<(usize, usize), u8>;

pub(super) fn read(outputs: &[Output<'_>]) -> Result<Vec<Snapshot>, String> {
    let mut modules: Vec<(&Output<'_>, Memory)> = Vec::new();
    for output in outputs {
        // ethtool prints one page for each command, and does not say which.
        let asked = output.argument(&["page"]).and_then(crate::topology::formats::sections::number);
        let mut page = asked.map(|page| usize::from(page as u8));
        for line in output.lines.iter().map(|line| line.trim()) {
            page = PAGE.captures(line).and_then(|found| usize::from_str_radix(&found[1], 16).ok()).or(page);
            let Some(found) = ROW.captures(line) else { continue };
            let address = usize::from_str_radix(&found[2], 16).unwrap_or(0);
            let is_continued =
                asked.is_some_and(|page| page > 0) && modules.last().is_some_and(|(it, _)| is_same_device(it, output));
            if address == 0 && !is_continued {
                modules.push((output, Memory::new()));
                page = page.filter(|_| asked.is_some());
            }
            let Some((_, memory)) = modules.last_mut().filter(|(it, _)| is_same_device(it, output)) else { continue };
            for (address, byte) in (address..).zip(found[3].split_whitespace()) {
                let place = match address {
                    ..HALF => (0, address),
                    HALF..256 => (page.unwrap_or(0), address),
                    // ethtool puts the upper halves one after another. Others put the page before the offset.
                    _ if found.get(1).is_some() => (address / HALF - 1, HALF + address % HALF),
                    _ => (address >> 8, address & 0xff),
                };
                memory.extend(u8::from_str_radix(byte, 16).ok().map(|byte| (place, byte)));
            }
        }
    }
    let counts = Vec::from_iter(modules.chunk_by(|a, b| std::ptr::eq(a.0, b.0)));
    partly_read(counts.into_iter().flat_map(|of_output| {
        of_output.iter().enumerate().map(|(nth, (output, memory))| snapshot(output, nth, of_output.len(), memory))
    }))
}

fn device<'a>(output: &Output<'a>) -> Option<&'a str> {
    output.argument(&["-m", "--module-info", "--dump-module-eeprom"])
}

fn is_same_device(a: &Output<'_>, b: &Output<'_>) -> bool {
    (a.host, device(a)) == (b.host, device(b))
}

fn snapshot(output: &Output<'_>, nth: usize, count: usize, memory: &Memory) -> Result<Snapshot, String> {
    let module = eeprom::read(&mut |page, offset, length| {
        let byte = |at: usize| memory.get(&(if at < HALF { 0 } else { page.into() }, at)).copied();
        (usize::from(offset)..).take(length.into()).map(byte).collect()
    })?;
    let (key, end) = output.port(device(output), nth, count);
    let measurement = Measurement { module: Some(module), ..Measurement::default() };
    Ok(Snapshot::new(Format::ModuleHex, vec![(key, Reading { end, measurement, ..Reading::default() })]))
}
