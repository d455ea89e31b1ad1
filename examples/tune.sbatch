#!/bin/bash
# Tunes a list of problems as a Slurm job array. Each task takes its share of the list from Slurm's
# array variables, and writes a file of its own, since locks are slow on network file systems.
#
#   job=$(sbatch --parsable --gpus=1 examples/tune.sbatch problems.csv tuned)
#   sbatch --dependency="afterany:$job" --wrap='tune db merge tuned/*.db --db site.db'
#
# Further arguments go to tune. Submit it once for each type of GPU, with the same directory.
# Submit it again, with the same array, to finish what a time limit cut short.
#
#SBATCH --job-name=tune
#SBATCH --array=1-4
#SBATCH --cpus-per-task=16
#SBATCH --time=1:00:00
#SBATCH --signal=B:TERM@60
#SBATCH --output=tune-%A-%a.log

set -euo pipefail

problems=${1:?give the list of problems}
directory=${2:?give the directory for the tuning files}
shift 2

# With exec, the signal before the time limit reaches tune, which then stops cleanly.
exec "${TUNE:-tune}" --problems "$problems" --device all \
    --db "$directory/$SLURM_JOB_PARTITION-$SLURM_ARRAY_TASK_ID.db" "$@"
