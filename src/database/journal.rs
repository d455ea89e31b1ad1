//! Undoes an interrupted write in a copy of the file, since the library may not write the file itself.
//!
//! The layout is that of the rollback journal in SQLite's description of its file format.

use std::io::Read;
use std::path::Path;

const MAGIC: [u8; 8] = [0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7];
/// A larger file would take too long to copy.
const MAX_BYTES: u64 = 256 << 20;

fn word(bytes: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}

fn checksum(nonce: u32, page: &[u8]) -> u32 {
    let sampled = page.iter().rev().skip(199).step_by(200);
    sampled.fold(nonce, |sum, byte| sum.wrapping_add(u32::from(*byte)))
}

/// Puts back each saved page. It ends at the first record that was not written whole.
fn restore(image: &mut [u8], journal: &[u8], sector: usize, page_bytes: usize) -> Option<()> {
    let mut at = 0;
    while journal.get(at..)?.starts_with(&MAGIC) {
        let (records, nonce) = (word(journal, at + 8)?, word(journal, at + 12)?);
        at += sector;
        for _ in 0..records {
            let start = (word(journal, at)? as usize).checked_sub(1)?.checked_mul(page_bytes)?;
            let page = journal.get(at + 4..at + 4 + page_bytes)?;
            if word(journal, at + 4 + page_bytes)? != checksum(nonce, page) {
                return None;
            }
            image.get_mut(start..)?.get_mut(..page_bytes)?.copy_from_slice(page);
            at += page_bytes + 8;
        }
        at = at.next_multiple_of(sector);
    }
    Some(())
}

/// Whether its writer got as far as changing the file. Until then it has no magic number.
pub(super) fn has_pages_to_restore(journal: &Path) -> bool {
    let mut start = [0; MAGIC.len()];
    let read = |mut file: std::fs::File| file.read_exact(&mut start);
    journal.is_file() && std::fs::File::open(journal).and_then(read).is_ok() && start == MAGIC
}

/// The bytes of a file as of its last commit.
pub(super) fn rolled_back(file: &Path, journal: &Path) -> Option<Vec<u8>> {
    let read = |path: &Path| {
        path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
        std::fs::read(path).ok()
    };
    // The journal first: it is still right if another process starts to roll back meanwhile.
    let (journal, mut image) = (read(journal)?, read(file)?);
    let (pages, sector, page_bytes) =
        (word(&journal, 16)?, word(&journal, 20)?, word(&journal, 24)?);
    let length = u64::from(pages) * u64::from(page_bytes);
    if !journal.starts_with(&MAGIC) || sector == 0 || length > MAX_BYTES {
        return None;
    }
    image.resize(length as usize, 0);
    restore(&mut image, &journal, sector as usize, page_bytes as usize);
    Some(image)
}
