//! How the project's own defaults are made: raw rows in `measurements/ARCH/MODEL/LIST.txt.gz`, and
//! from those `db/ARCH.tuning`.

mod lists;
pub mod measure;
pub mod regenerate;
pub mod ship;

use super::files;
use crate::arguments::{Common, path};
use crate::failure::{Failure, Result};
use fftune::internal::stored::{Contents, Store};
use std::path::{Path, PathBuf};

#[derive(Clone, clap::Args)]
pub struct Checkout {
    /// The root of fftune's source
    #[arg(long = "checkout", value_name = "DIR", value_parser = path(), default_value = ".")]
    root: PathBuf,
}

impl Checkout {
    fn check(&self, common: &Common) -> Result {
        if !self.root.join("db/devices").is_dir() {
            let reason =
                "this is no checkout of fftune: give --checkout. `tune calibrate` needs none";
            return Err(Failure::bad_input(reason).about(self.root.display()));
        }
        if !common.db.is_empty() {
            return Err(Failure::bad_input(
                "invalid db: the checkout's own files are read and written",
            ));
        }
        Ok(())
    }

    fn shipped(&self, arch: &str) -> PathBuf {
        self.root.join(format!("db/{arch}.tuning"))
    }

    fn measurements(&self, arch: &str) -> PathBuf {
        self.root.join("measurements").join(arch)
    }
}

/// A device model's name as a folder's, such as `nvidia-h200`.
fn folder_name(model: &str) -> String {
    let words = model.split(|sign: char| !sign.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    Vec::from_iter(words).join("-").to_ascii_lowercase()
}

/// A file that is not there has none.
fn rows_of(path: &Path) -> Result<Contents> {
    Ok(if path.exists() { files::read(path)?.contents } else { Contents::default() })
}

/// By name.
fn entries_of(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().map_err(|it| Failure::bad_input(it).about(folder.display()))?;
    let mut paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    paths.sort();
    Ok(paths)
}

/// Each set of rows as a tuning file of its own, for as long as this lives.
struct Layers {
    _folder: tempfile::TempDir,
    files: Vec<PathBuf>,
}

impl Layers {
    fn of(layers: &[&[Contents]]) -> Result<Self> {
        let folder =
            tempfile::tempdir().map_err(|it| Failure::failed(it).about("a temporary folder"))?;
        let write = |(index, rows): (usize, &&[Contents])| {
            let path = folder.path().join(format!("{index}.db"));
            Ok(Store::create(&path)?.merge(rows).map(|()| path)?)
        };
        let files = layers.iter().enumerate().map(write).collect::<Result<_>>()?;
        Ok(Self { _folder: folder, files })
    }
}
