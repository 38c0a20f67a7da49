//! `--watch`: finds job output by globs, and takes each job's id from its file's name.

use super::{Files, Lister, Target};
use crate::platform::{Glob, PACKED, Stamp};

const MAX_FILES: usize = 20_000;
/// Suffixes of formats that cannot be unpacked, and of editors' temporary files.
const NOT_OUTPUT: [&str; 4] = [".xz", ".bz2", ".swp", "~"];

pub fn watch(globs: &[Glob]) -> Files {
    let is_on = !globs.is_empty();
    let globs = globs.to_vec();
    let (mut stamps, mut listing) = (None, None);
    let lister: Lister = Box::new(move || {
        // The same files match until one of their folders changes.
        let now: Option<Vec<Stamp>> = globs.iter().map(|glob| Stamp::of(glob.folder()?)).collect();
        if now.is_none() || now != stamps {
            let (targets, problems) = list(&globs);
            stamps = now.filter(|_| problems.is_empty());
            listing = Some((targets, problems));
        }
        listing.clone()
    });
    Files::new("watch", is_on.then_some(lister).ok_or("--watch names no files"))
}

fn list(globs: &[Glob]) -> (Vec<Target>, Vec<String>) {
    let (mut targets, mut problems) = (Vec::new(), Vec::new());
    for glob in globs {
        for found in glob::glob(&glob.pattern).into_iter().flatten() {
            match found.map(|path| path.into_os_string().into_string()) {
                Ok(Ok(path)) if !NOT_OUTPUT.iter().any(|ending| path.ends_with(ending)) => {
                    let is_job_guessed = glob.around_id.is_none();
                    targets.extend(glob.job_of(&path).map(|job| Target { path, job, is_job_guessed, claim: None }));
                }
                Ok(_) => {}
                Err(error) => problems.push(format!("{}: {}", error.path().display(), error.error())),
            }
        }
    }
    targets.retain(|target| target.job.len() <= 255 && target.path.len() <= 4096);
    targets.sort_by(|a, b| a.path.cmp(&b.path));
    targets.dedup_by(|a, b| a.path == b.path);
    // A packed file whose name extends another's is a rotated copy, whose lines were read under that name.
    let mut original = String::new();
    targets.retain(|Target { path, .. }| {
        let goes_on = path.strip_prefix(&original).is_some_and(|rest| rest.starts_with(['.', '-']));
        let is_packed = PACKED.iter().any(|ending| path.ends_with(ending));
        if !goes_on && !is_packed {
            original.clone_from(path);
        }
        !(goes_on && is_packed)
    });
    if targets.len() > MAX_FILES {
        problems.push(format!("over {MAX_FILES} files match, and only those with the highest job ids are followed"));
        targets.sort_by(|a, b| (b.job.len(), &b.job).cmp(&(a.job.len(), &a.job)));
        targets.truncate(MAX_FILES);
    }
    (targets, problems)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_file_is_read_unless_it_is_a_rotated_copy() {
        let folder = tempfile::tempdir().unwrap();
        for name in ["a.log", "a.log.1", "a.log.2.gz", "b.log.gz"] {
            std::fs::write(folder.path().join(name), "").unwrap();
        }
        let (targets, _) = list(&[format!("{}/*", folder.path().display()).parse().unwrap()]);
        assert_eq!(Vec::from_iter(targets.iter().map(|target| target.job.as_str())), ["a", "a", "b"]);
    }
}
