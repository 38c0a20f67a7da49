//! The patterns of `--watch`, and the job that a file's name stands for.

use std::path::{self, Path};
use std::str::FromStr;

use anyhow::{Context, ensure};
use glob::{MatchOptions, Pattern};

pub const PACKED: [&str; 2] = [".gz", ".zst"];

/// A glob in which `%j` may stand for the job's id or name.
#[derive(Clone, Debug)]
pub struct Glob {
    pub pattern: String,
    /// What comes before and after the id.
    pub around_id: Option<(Pattern, Pattern)>,
}

impl FromStr for Glob {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Glob> {
        ensure!(text.matches("%j").count() <= 1, "%j may stand only once");
        ensure!(
            !Path::new(text).is_dir(),
            "it is a folder: name its files, as in '{}/*.out'",
            text.trim_end_matches('/')
        );
        let text = path::absolute(text)?.into_os_string().into_string().ok().context("it is not in UTF-8")?;
        let (pattern, around_id) = match text.split_once("%j") {
            Some((before, after)) => {
                let rest = if after.starts_with('*') { "" } else { "*" };
                (format!("{before}?{rest}{after}"), Some((Pattern::new(before)?, Pattern::new(after)?)))
            }
            None => (text, None),
        };
        Pattern::new(&pattern)?;
        Ok(Glob { pattern, around_id })
    }
}

impl Glob {
    /// The one folder that its files are in, unless wildcards allow several.
    pub fn folder(&self) -> Option<&Path> {
        let (folder, name) = self.pattern.rsplit_once('/')?;
        (!folder.contains(['*', '?', '[']) && name != "**").then(|| Path::new(folder))
    }

    pub fn job_of(&self, path: &str) -> Option<String> {
        if let Some((before, after)) = &self.around_id {
            let fits = |id: &Id| before.matches(&path[..id.start]) && after.matches(&path[id.start + id.text.len()..]);
            let shortened = |id: Id<'_>| [id.text.len(), id.digits].map(|length| id.start..id.start + length);
            let found = ids(path).flat_map(shortened).map(|at| Id { start: at.start, digits: 0, text: &path[at] });
            let id = found.filter(fits).last().map(|id| id.text).or_else(|| name_between(before, after, path));
            return id.map(|id| id.replace(char::is_control, "?"));
        }
        let name = path.rsplit('/').next()?;
        let name = PACKED.iter().find_map(|ending| name.strip_suffix(ending)).unwrap_or(name);
        // Rotation adds a count or a date to a name that has its extension already.
        let is_suffix = |(base, suffix): &(&str, &str)| {
            let ending = base.rsplit_once('.').map_or("", |(_, ending)| ending);
            ending.starts_with(char::is_alphabetic) && suffix.bytes().all(|byte| byte.is_ascii_digit())
        };
        let is_rotation =
            |parts: &(&str, &str)| is_suffix(parts) && (parts.1.len() <= 2 || ids(parts.0).next().is_some());
        let name = name.rsplit_once(['.', '-']).filter(is_rotation).map_or(name, |(base, _)| base);
        let stem = || name.rsplit_once('.').map(|(stem, _)| stem).filter(|stem| !stem.is_empty()).unwrap_or(name);
        let id = ids(name).max_by_key(|id| id.digits).map_or_else(stem, |id| id.text);
        Some(id.replace(char::is_control, "?"))
    }
}

/// The name that `%j` stands for. Wildcards before it take as much as they can, and those after it as little.
fn name_between<'a>(before: &Pattern, after: &Pattern, path: &'a str) -> Option<&'a str> {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let starts = path.char_indices().rev().map(|(start, _)| start);
    starts.filter(|start| before.matches_with(&path[..*start], options)).find_map(|start| {
        let part = path[start..].split('/').next()?;
        let mut ends = part.char_indices().rev().map(|(at, c)| start + at + c.len_utf8());
        ends.find(|end| after.matches_with(&path[*end..], options)).map(|end| &path[start..end])
    })
}

/// A number, with an array task's `_N` if one follows.
struct Id<'a> {
    start: usize,
    digits: usize,
    text: &'a str,
}

fn ids(text: &str) -> impl Iterator<Item = Id<'_>> {
    let digits_at = |at: usize| text[at..].bytes().take_while(u8::is_ascii_digit).count();
    let begins =
        |at: &usize| text.as_bytes()[*at].is_ascii_digit() && !text[..*at].ends_with(|c: char| c.is_ascii_digit());
    (0..text.len()).filter(begins).map(move |start| {
        let digits = digits_at(start);
        let task = if text[start + digits..].starts_with('_') { digits_at(start + digits + 1) } else { 0 };
        Id { start, digits, text: &text[start..start + digits + task + usize::from(task > 0)] }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_id_comes_from_the_name() {
        let job = |glob: &str, path| glob.parse::<Glob>().unwrap().job_of(path);
        for (path, id) in [
            ("/run7/slurm-88123.out", "88123"),
            ("/a/slurm-88123_4.out", "88123_4"),
            ("/a/resnet50-88123.err", "88123"),
            ("/a/solver.o4711", "4711"),
            ("/a/lsf.out.4711", "4711"),
            ("/a/job-1.log.2", "1"),
            ("/a/job-17.log-20260131", "17"),
            ("/a/tränk.log.1", "tränk"),
        ] {
            assert_eq!(job("/*/*", path).as_deref(), Some(id), "{path}");
        }
        assert_eq!(job("/a/run-*-%j.out", "/a/run-20260131-17.out").as_deref(), Some("17"));
        assert_eq!(job("/jobs/%j/rank*.log", "/jobs/17/rank1024.log").as_deref(), Some("17"));
        assert_eq!(job("/a/%j_*.log", "/a/17_3.log").as_deref(), Some("17"));
    }

    #[test]
    fn the_pattern_may_match_a_name() {
        for (glob, path, id) in [
            ("/runs/%j/rank*.log", "/runs/llama-7b/rank0.log", "llama-7b"),
            ("/a/%j.out", "/a/17-notes.out", "17-notes"),
            ("/a/%j_*.log", "/a/my_run_3.log", "my_run"),
            ("/*/job-%j.*", "/a/job-tränk.err", "tränk"),
        ] {
            assert_eq!(glob.parse::<Glob>().unwrap().job_of(path).as_deref(), Some(id), "{path}");
        }
    }
}
