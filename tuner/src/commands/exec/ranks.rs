//! The problem logs of a run: one for each rank, if MPI or Slurm has started several.

use super::folders;
use crate::failure::{Failure, Result};
use crate::output::note;
use fftune::internal::process::problem_log::{self, Line};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tempfile::TempPath;

/// The variables for the rank and for the number of ranks. Under Slurm, `mpirun` passes on Slurm's
/// as well, which then count its daemons; so they come last.
const LAUNCHERS: [(&str, &[&str]); 5] = [
    ("OMPI_COMM_WORLD_RANK", &["OMPI_COMM_WORLD_SIZE"]),
    ("PMI_RANK", &["PMI_SIZE"]),
    ("PALS_RANKID", &[]),
    ("PMIX_RANK", &["SLURM_STEP_NUM_TASKS"]),
    ("SLURM_PROCID", &["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"]),
];
/// Together these tell a run from others that use the same folder.
const RUN_VARIABLES: [&str; 4] = ["SLURM_JOB_ID", "SLURM_STEP_ID", "PALS_APID", "PMIX_NAMESPACE"];
/// The first line of a run. Some launchers give every run the same name, so a log may hold several.
const STARTED: &str = "# started\n";
/// The last line of a log whose program has ended.
const FINISHED: &str = "# finished\n";
/// The ranks of an MPI program end together, but a shared file system can be slow to show it.
const PATIENCE: Duration = Duration::from_secs(60);
/// For ranks that have no log yet, which most likely do not see this folder.
const PATIENCE_WITH_ABSENT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

#[derive(Debug, PartialEq)]
struct Rank {
    number: usize,
    count: Option<usize>,
    /// The start of the name of each log of this run.
    run: String,
}

impl Rank {
    fn of(variable: impl Fn(&str) -> Option<String>) -> Self {
        let figure = |name: &str| variable(name)?.trim().parse().ok();
        // A batch script has SLURM_PROCID too, though it is no task of a step.
        let is_script = variable("ENVIRONMENT").as_deref() == Some("BATCH")
            && variable("SLURM_STEP_ID").is_none();
        let mut launchers =
            LAUNCHERS.iter().filter(|(rank, _)| !(is_script && *rank == "SLURM_PROCID"));
        let Some((number, counts)) =
            launchers.find_map(|(rank, counts)| Some((figure(rank)?, counts)))
        else {
            let run = format!("{}-{}", problem_log::host(), std::process::id());
            return Self { number: 0, count: Some(1), run };
        };
        let parts = ["run".into()]
            .into_iter()
            .chain(RUN_VARIABLES.iter().filter_map(|name| variable(name)));
        let run = parts
            .collect::<Vec<_>>()
            .join("-")
            .replace(|sign: char| !sign.is_ascii_alphanumeric(), "-");
        Self { number, count: counts.iter().find_map(|name| figure(name)), run }
    }

    fn log_in(&self, folder: &Path, number: usize) -> PathBuf {
        folder.join(format!("{}-rank{number}.log", self.run))
    }

    /// Returns the folder's absolute path, since the program may change its own.
    fn start_in(&self, folder: &Path) -> Result<PathBuf> {
        if ["%p", "%h"].iter().any(|mark| folder.to_string_lossy().contains(mark)) {
            return Err(Failure::bad_input(
                "--log-dir cannot contain %p or %h: each rank gets its own file",
            ));
        }
        std::fs::create_dir_all(folder)
            .and_then(|()| mark(&self.log_in(folder, self.number), STARTED))
            .and_then(|()| std::path::absolute(folder))
            .map_err(|error| Failure::bad_input(error).about(folder.display()))
    }
}

pub struct Logs {
    rank: Rank,
    place: Place,
}

enum Place {
    /// A folder with a log for each rank, which stays.
    Shared(PathBuf),
    /// The first rank's log, which is removed after the summary.
    Private(TempPath),
    /// For any other rank, whose log nobody would read.
    Nowhere,
}

impl Logs {
    /// Starts this rank's log, in the shared folder if there is one.
    pub fn start(shared: Option<&Path>, library: &Path) -> Result<Self> {
        let rank = Rank::of(|name| std::env::var(name).ok());
        let place = match shared {
            Some(folder) => Place::Shared(rank.start_in(folder)?),
            None if rank.number == 0 => Place::Private(private_log(library)?),
            None => Place::Nowhere,
        };
        Ok(Self { rank, place })
    }

    /// This rank's log.
    pub fn own(&self) -> Option<PathBuf> {
        match &self.place {
            Place::Shared(folder) => Some(self.rank.log_in(folder, self.rank.number)),
            Place::Private(log) => Some(log.to_path_buf()),
            Place::Nowhere => None,
        }
    }

    pub fn is_first_rank(&self) -> bool {
        self.rank.number == 0
    }

    /// Tells the first rank that this one has ended, and returns what this one logged.
    pub fn finish(&self) -> Vec<Line> {
        let Some(own) = self.own() else { return Vec::new() };
        if let Err(error) = mark(&own, FINISHED) {
            note(format_args!("tune exec: {}: {error}", own.display()));
        }
        last_run(&own).lines().filter_map(Line::parse).collect()
    }

    /// What all ranks logged, given what this one did. After a failure the others may never end, so
    /// `waits` is false then.
    pub fn gather(self, own: Vec<Line>, waits: bool) -> Vec<Line> {
        let Place::Shared(folder) = &self.place else {
            if self.rank.count != Some(1) {
                note(
                    "tune exec: this is rank 0 alone; --log-dir with a shared folder shows all ranks",
                );
            }
            return own;
        };
        let of_rank = |number| self.rank.log_in(folder, number);
        let present = || (0..).take_while(|number| of_rank(*number).exists()).count();
        let count = self.rank.count.unwrap_or_else(present);
        let (start, mut lines, mut late) = (Instant::now(), Vec::new(), 0);
        for path in (0..count).map(of_rank) {
            let patience = || if path.exists() { PATIENCE } else { PATIENCE_WITH_ABSENT };
            let mut text = last_run(&path);
            while waits && !text.contains(FINISHED) && start.elapsed() < patience() {
                std::thread::sleep(POLL);
                text = last_run(&path);
            }
            late += usize::from(!text.contains(FINISHED));
            lines.extend(text.lines().filter_map(Line::parse));
        }
        if late > 0 {
            let folder = folder.display();
            note(format_args!(
                "tune exec: {late} of {count} ranks have no finished log in {folder}"
            ));
        } else if count > 1 {
            note(format_args!("tune exec: {count} ranks"));
        }
        lines
    }
}

fn private_log(library: &Path) -> Result<TempPath> {
    folders::first_usable(folders::in_cache().into_iter().chain(folders::last_resorts()), |place| {
        let folder = folders::make_protected(place, library)?;
        let log = tempfile::Builder::new().prefix("exec-").suffix(".log").tempfile_in(folder)?;
        // A folder that is over its quota may still take an empty file.
        mark(log.path(), STARTED)?;
        Ok(log.into_temp_path())
    })
}

fn mark(log: &Path, line: &str) -> std::io::Result<()> {
    std::fs::File::options().append(true).create(true).open(log)?.write_all(line.as_bytes())
}

/// A log that is not there is empty.
fn last_run(log: &Path) -> String {
    let bytes = std::fs::read(log).unwrap_or_default();
    String::from_utf8_lossy(&bytes).rsplit(STARTED).next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rank(environment: &str) -> (usize, Option<usize>, String) {
        let pairs = || environment.split(' ').filter_map(|pair| pair.split_once('='));
        let rank = Rank::of(|name| Some(pairs().find(|(key, _)| *key == name)?.1.into()));
        (rank.number, rank.count, rank.run)
    }

    #[test]
    fn each_launcher_gives_the_rank_and_the_run() {
        let step =
            "ENVIRONMENT=BATCH SLURM_JOB_ID=77 SLURM_STEP_ID=2 SLURM_NTASKS=8 SLURM_PROCID=1";
        assert_eq!(
            rank(&format!("{step} SLURM_STEP_NUM_TASKS=4")),
            (1, Some(4), "run-77-2".into())
        );
        let mpirun = "OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=6 PMIX_NAMESPACE=a/b@1";
        assert_eq!(rank(&format!("{step} {mpirun}")), (5, Some(6), "run-77-2-a-b-1".into()));
        assert_eq!(rank("PMI_RANK=2 PMI_SIZE=3"), (2, Some(3), "run".into()));
        let script = "ENVIRONMENT=BATCH SLURM_JOB_ID=77 SLURM_NTASKS=8 SLURM_PROCID=0";
        assert_eq!(rank(script), rank(""));
        assert_eq!(rank("").1, Some(1));
    }
}
