//! Reads the files and folders of an audit.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use fabricwatch_core::audit::{self, HEAD_BYTES, Inputs, MAX_FILE_BYTES, Refusal};
use fabricwatch_core::text::decode;

const MOST_FILES: usize = 100_000;
/// Of a folder's files that are not read, so many are named.
const MOST_NOTES: usize = 10;

#[derive(Default)]
pub struct Files {
    pub inputs: Inputs,
    pub first_refusal: Option<String>,
    /// Why files that the user named were not read.
    pub refused_names: Vec<String>,
    unread: usize,
}

pub fn read(paths: &[PathBuf]) -> anyhow::Result<Files> {
    let mut files = Files::default();
    for path in paths {
        if path != "-" && path.metadata().with_context(|| format!("cannot read {}", path.display()))?.is_dir() {
            files_in(path)?.iter().for_each(|path| files.add(path, false));
        } else {
            files.add(path, true);
        }
    }
    if files.unread > MOST_NOTES {
        files.inputs.note_unread(format!("{} more files were not read.", files.unread - MOST_NOTES));
    }
    Ok(files)
}

/// The oldest first, since most tools' output does not say when it was printed. Hidden files are left out.
fn files_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let is_shown =
        |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".");
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).into_iter().filter_entry(is_shown) {
        let path = entry?.into_path();
        let metadata = path.metadata().ok().filter(|metadata| metadata.is_file());
        files.extend(metadata.map(|metadata| (metadata.modified().ok(), path)));
        ensure!(files.len() <= MOST_FILES, "{} holds more than {MOST_FILES} files", folder.display());
    }
    files.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| natord::compare(&a.1.to_string_lossy(), &b.1.to_string_lossy())));
    Ok(files.into_iter().map(|(_, path)| path).collect())
}

impl Files {
    fn add(&mut self, path: &Path, is_named: bool) {
        let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
        let (why, is_needed) = match text_of(path).map(|text| self.inputs.add(&name, &text?)) {
            Ok(Ok(())) => return,
            Ok(Err(refusal)) => (format!("{name} {refusal}"), refusal != Refusal::Unneeded),
            Err(error) => (format!("{name} cannot be read: {error}"), true),
        };
        self.first_refusal.get_or_insert_with(|| why.clone());
        self.unread += usize::from(is_needed);
        if is_needed && self.unread <= MOST_NOTES {
            self.inputs.note_unread(format!("{why}."));
        }
        self.refused_names.extend((is_needed && is_named).then_some(why));
    }
}

fn text_of(path: &Path) -> std::io::Result<Result<Vec<u8>, Refusal>> {
    let source: Box<dyn Read + Send> =
        if path == "-" { Box::new(std::io::stdin()) } else { Box::new(File::open(path)?) };
    let (mut source, mut text) = (decode(source, u64::MAX)?.take(MAX_FILE_BYTES as u64 + 1), Vec::new());
    source.by_ref().take(HEAD_BYTES as u64).read_to_end(&mut text)?;
    if let Err(refusal) = audit::check_head(&text) {
        return Ok(Err(refusal));
    }
    source.read_to_end(&mut text)?;
    Ok(Ok(text))
}
