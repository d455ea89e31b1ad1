//! Notices a command that starts the program on other machines, or in a container.

use std::ffi::OsString;

const LAUNCHERS: [&str; 20] = [
    "srun",
    "sbatch",
    "salloc",
    "mpirun",
    "mpiexec",
    "orterun",
    "prterun",
    "prun",
    "aprun",
    "jsrun",
    "lrun",
    "ibrun",
    "flux",
    "qsub",
    "bsub",
    "ssh",
    "docker",
    "podman",
    "apptainer",
    "singularity",
];

/// It may stand anywhere, as after `time` or within the text of `sh -c`.
pub fn find(command: &[OsString]) -> Option<&'static str> {
    let is_separator = |sign: char| sign.is_whitespace() || ";&|()".contains(sign);
    let words =
        command.iter().filter_map(|text| text.to_str()).flat_map(|text| text.split(is_separator));
    let mut programs = words.filter_map(|word| word.rsplit('/').next());
    programs.find_map(|program| {
        // As in mpiexec.hydra and mpirun.openmpi.
        let is_variant =
            |name: &str| name.starts_with("mpi") && program.split('.').next() == Some(name);
        LAUNCHERS.into_iter().find(|name| program == *name || is_variant(name))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_launcher_is_found_by_its_whole_name() {
        let find = |command: &[&str]| super::find(&Vec::from_iter(command.iter().map(Into::into)));
        assert_eq!(find(&["time", "/usr/bin/mpiexec.hydra", "a.out"]), Some("mpiexec"));
        assert_eq!(find(&["sh", "-c", "cd run;srun -n 2 a.out"]), Some("srun"));
        assert_eq!(find(&["python", "flux.py", "srun/input", "prune"]), None);
    }
}
