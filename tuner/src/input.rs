//! Opens a file that the user named, or standard input, whether or not it is gzipped.

use flate2::read::MultiGzDecoder;
use std::io::{self, Cursor, Read};
use std::path::Path;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// `-` is standard input.
pub fn open(path: &Path) -> io::Result<Box<dyn Read>> {
    let mut source: Box<dyn Read> =
        if path == "-" { Box::new(io::stdin()) } else { Box::new(std::fs::File::open(path)?) };
    let mut start = Vec::new();
    source.by_ref().take(GZIP_MAGIC.len() as u64).read_to_end(&mut start)?;
    let is_gzipped = start == GZIP_MAGIC;
    let whole = Cursor::new(start).chain(source);
    Ok(if is_gzipped { Box::new(MultiGzDecoder::new(whole)) } else { Box::new(whole) })
}
