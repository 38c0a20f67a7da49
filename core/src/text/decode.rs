//! Unpacks gzip and zstd, and turns UTF-16 into UTF-8.

use std::io::{self, BufReader, Cursor, ErrorKind, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

/// This many of a file's first bytes identify its format.
pub const MAGIC_BYTES: usize = 4;

enum Packing {
    Gzip,
    Zstd,
}

fn packing(magic: &[u8]) -> Option<Packing> {
    match magic {
        [0x1f, 0x8b, ..] => Some(Packing::Gzip),
        // pzstd begins with a frame that is to be skipped.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Packing::Zstd),
        _ => None,
    }
}

/// Whether [`decode`] leaves a file that begins so unchanged, in which case it can be read at any offset.
pub fn is_plain(magic: &[u8]) -> bool {
    packing(magic).is_none() && encoding_rs::Encoding::for_bom(magic).is_none()
}

/// Goes by the content, since standard input has no name and mail renames files. Reading fails with
/// [`ErrorKind::FileTooLarge`] once packed input has unpacked to more than `max_unpacked` bytes.
pub fn decode<'a>(mut input: impl Read + Send + 'a, max_unpacked: u64) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut magic = Vec::new();
    input.by_ref().take(MAGIC_BYTES as u64).read_to_end(&mut magic)?;
    let (packing, whole) = (packing(&magic), Cursor::new(magic).chain(input));
    let unpacked: Box<dyn Read + Send> = match packing {
        Some(Packing::Gzip) => {
            Box::new(Bounded::new(flate2::bufread::MultiGzDecoder::new(BufReader::new(whole)), max_unpacked))
        }
        Some(Packing::Zstd) => Box::new(Bounded::new(zstd::Decoder::new(whole)?, max_unpacked)),
        None => Box::new(whole),
    };
    Ok(Box::new(decoded(unpacked)))
}

/// Unlike [`io::Take`], it fails at its limit, so that a cut log is not taken for a whole one.
struct Bounded<R> {
    input: R,
    read: u64,
    limit: u64,
}

impl<R> Bounded<R> {
    fn new(input: R, limit: u64) -> Self {
        Bounded { input, read: 0, limit }
    }
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.read += length as u64;
        if self.read > self.limit {
            let why = format!("it unpacks to more than the limit of {} MiB", self.limit >> 20);
            return Err(io::Error::new(ErrorKind::FileTooLarge, why));
        }
        Ok(length)
    }
}

/// The one call that decodes text: UTF-16 if it has a byte order mark, and otherwise UTF-8, which passes unchecked.
pub fn decoded<R: std::io::Read>(bytes: R) -> impl std::io::Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_unpacked_size_is_bounded() {
        let text = vec![b'x'; 1 << 20];
        let packed = zstd::encode_all(&text[..], 1).unwrap();
        let length = |bytes: &[u8], limit| io::copy(&mut decode(bytes, limit).unwrap(), &mut io::sink());
        assert_eq!(length(&packed, 1 << 20).unwrap(), 1 << 20);
        assert_eq!(length(&packed, (1 << 20) - 1).unwrap_err().kind(), ErrorKind::FileTooLarge);
        assert_eq!(length(&text, 1).unwrap(), 1 << 20);
    }
}
