//! A folder of compiled kernels, which any number of processes may share.

use super::{CodeStore, CompiledCode};
use crate::folders;
use sha2::{Digest, Sha256};
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The user's cache has a subfolder for each first digit of a key, so that making room reads only a
/// sixteenth of it. That is 256 MiB in all.
const SUBFOLDER_BYTES: u64 = 16 << 20;

/// Each file is named for its key, and holds a checksum and then the code.
#[derive(Clone, Debug)]
pub enum DiskCache {
    /// A folder that the caller named, from which nothing is ever removed.
    Named(PathBuf),
    /// The user's own, which forgets what was used longest ago. Each runtime has its own code there,
    /// so that an upgrade brings its compiler's improvements.
    Bounded { folder: PathBuf, runtime: String, subfolder_bytes: u64 },
}

fn checksum(key: &str, code: &[u8]) -> [u8; 32] {
    Sha256::new().chain_update(key).chain_update(code).finalize().into()
}

impl DiskCache {
    /// `None` without a cache folder that only the user can change, since its code is executed.
    pub fn of_user(runtime: &str) -> Option<Self> {
        let (folder, library) = (folders::in_cache()?.join("kernels"), folders::own_file()?);
        let note = |error| tracing::info!("kernels are not kept in {}: {error}", folder.display());
        Some(Self::Bounded {
            folder: folders::make_protected(&folder, &library).map_err(note).ok()?,
            runtime: runtime.replace(|sign: char| !sign.is_ascii_alphanumeric(), "-"),
            subfolder_bytes: SUBFOLDER_BYTES,
        })
    }

    fn path(&self, key: &str) -> PathBuf {
        match self {
            Self::Named(folder) => folder.join(format!("{key}.kernel")),
            Self::Bounded { folder, runtime, .. } => {
                folder.join(format!("{key:.1}/{key}.{runtime}.kernel"))
            }
        }
    }

    /// Processes need no lock, since a rename is atomic.
    fn write(&self, path: &Path, contents: &[u8]) -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        // The umask narrows these. A named folder may be meant for a group.
        let mode = match self {
            Self::Named(_) => fs::create_dir_all(folder).map(|()| 0o666)?,
            Self::Bounded { subfolder_bytes, .. } => {
                folders::make_own(folder)?;
                make_room(folder, subfolder_bytes.saturating_sub(contents.len() as u64))?;
                0o644
            }
        };
        let permissions = Permissions::from_mode(mode);
        let mut draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
        draft.write_all(contents)?;
        Ok(draft.persist(path).map(drop)?)
    }
}

/// Removes the oldest files, the drafts of killed processes among them, until so many bytes are left.
/// Another process may be doing the same, or be reading one, which does no harm.
fn make_room(folder: &Path, most_bytes: u64) -> io::Result<()> {
    let describe = |entry: fs::DirEntry| {
        let details = entry.metadata().ok()?;
        Some((details.modified().ok()?, details.len(), entry.path()))
    };
    let mut files = Vec::from_iter(folder.read_dir()?.flatten().filter_map(describe));
    files.sort();
    let mut kept_bytes = 0;
    for (_, bytes, path) in files.into_iter().rev() {
        kept_bytes += bytes;
        if kept_bytes > most_bytes {
            fs::remove_file(path).ok();
        }
    }
    Ok(())
}

impl CodeStore for DiskCache {
    fn find(&self, key: &str) -> Option<CompiledCode> {
        let (mut file, mut contents) = (File::open(self.path(key)).ok()?, Vec::new());
        file.read_to_end(&mut contents).ok()?;
        if let Self::Bounded { .. } = self {
            file.set_modified(SystemTime::now()).ok();
        }
        let (stated, code) = contents.split_first_chunk()?;
        (*stated == checksum(key, code)).then(|| CompiledCode::stored(key, code.into()))
    }

    /// A failure costs a warning, if the cache was asked for.
    fn keep(&self, code: &CompiledCode) {
        let contents = [&checksum(&code.key, &code.bytes)[..], &code.bytes].concat();
        match (self.write(&self.path(&code.key), &contents), self) {
            (Ok(()), _) => {}
            (Err(error), Self::Named(folder)) => {
                tracing::warn!("cannot write to the kernel cache {}: {error}", folder.display())
            }
            (Err(error), Self::Bounded { folder, .. }) => {
                tracing::info!("a kernel is not kept in {}: {error}", folder.display())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_comes_back_unless_its_file_was_damaged() {
        let folder = tempfile::tempdir().unwrap();
        let cache = DiskCache::Named(folder.path().join("new"));
        cache.keep(&CompiledCode::stored("abc", [1, 2, 3].into()));
        assert_eq!(cache.find("abc"), Some(CompiledCode::stored("abc", [1, 2, 3].into())));
        assert_eq!(folder.path().join("new").read_dir().unwrap().count(), 1);

        let whole = std::fs::read(cache.path("abc")).unwrap();
        std::fs::write(cache.path("other"), &whole).unwrap();
        assert_eq!(cache.find("other"), None);
        std::fs::write(cache.path("abc"), &whole[..whole.len() - 1]).unwrap();
        assert_eq!(cache.find("abc"), None);
    }

    /// With room for three of [`code`] in a subfolder.
    fn bounded(folder: &Path, runtime: &str) -> DiskCache {
        DiskCache::Bounded { folder: folder.into(), runtime: runtime.into(), subfolder_bytes: 3500 }
    }

    fn code(number: u8) -> CompiledCode {
        CompiledCode::stored(&format!("a{number}"), [number; 1000].into())
    }

    #[test]
    fn the_users_cache_forgets_what_was_used_longest_ago_and_keeps_runtimes_apart() {
        let folder = tempfile::tempdir().unwrap();
        let cache = bounded(folder.path(), "6");
        for number in 0..3 {
            cache.keep(&code(number));
            let long_ago = SystemTime::UNIX_EPOCH + std::time::Duration::from_secs(number.into());
            File::open(cache.path(&code(number).key)).unwrap().set_modified(long_ago).unwrap();
        }
        cache.find("a0").unwrap();
        cache.keep(&code(3));
        let held = (0..4).filter(|number| cache.find(&code(*number).key).is_some());
        assert_eq!(Vec::from_iter(held), [0, 2, 3]);
        assert_eq!(bounded(folder.path(), "7").find("a0"), None);
    }

    #[test]
    fn writers_that_share_no_lock_leave_only_whole_files_within_the_bound() {
        let folder = tempfile::tempdir().unwrap();
        let cache = bounded(folder.path(), "6");
        let churn = || {
            for wanted in (0..200).map(|turn| code(turn % 7)) {
                cache.keep(&wanted);
                let contents = fs::read(cache.path(&wanted.key));
                assert!(contents.into_iter().all(|it| it[32..] == *wanted.bytes));
            }
        };
        std::thread::scope(|scope| (0..8).for_each(|_| drop(scope.spawn(churn))));
        cache.keep(&code(9));
        assert!((1..=3).contains(&folder.path().join("a").read_dir().unwrap().count()));
    }
}
