//! From stored measurements to what a fit takes, and from its result to a row.

use crate::choosing::with_pipelines;
use fftune::internal::devices::DeviceDescription;
use fftune::internal::model::{Correction, Examples, Rates};
use fftune::internal::stored::{Calibration, FittedCorrection, Measurement, Origin};
use fftune_kernels::GENERATOR_VERSION;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// Whether a row is of this device model and of today's kernels.
pub fn is_of(device: &DeviceDescription, origin: &Origin) -> bool {
    (&origin.arch, &origin.model) == (&device.arch, &device.model)
        && origin.generator == i64::from(GENERATOR_VERSION)
}

/// For each problem. Of several times for one recipe, the one with the most samples counts.
pub fn examples(measurements: &[Measurement], device: &DeviceDescription) -> Vec<Examples> {
    let device = &with_pipelines(device);
    let mut by_samples: Vec<_> =
        measurements.iter().filter(|it| it.status == Measurement::OK).collect();
    by_samples.sort_by_key(|measurement| measurement.samples);
    let mut problems = BTreeMap::<_, BTreeMap<_, _>>::new();
    for Measurement { problem, recipe, time_us, .. } in by_samples {
        problems.entry(problem).or_default().insert(recipe, *time_us);
    }
    let of_problem = |(problem, times): (&String, BTreeMap<&String, Option<f64>>)| {
        let timed = times.into_iter().filter_map(|(recipe, time)| recipe.parse().ok().zip(time));
        Examples::new(&problem.parse().ok()?, device, timed.collect())
    };
    problems.into_par_iter().filter_map(of_problem).collect()
}

pub fn rates(row: &Calibration) -> Rates {
    Rates { memory: row.memory_rate, cache: row.cache_rate, f32: row.f32_rate, f64: row.f64_rate }
}

pub fn row(correction: &Correction, problems: &[&Examples], error: f64) -> FittedCorrection {
    FittedCorrection {
        problems: problems.len() as i64,
        measurements: problems.iter().map(|problem| problem.count() as i64).sum(),
        error: rounded(error),
        weights: correction.to_string(),
    }
}

/// To keep the text form short.
pub(super) fn rounded(figure: f64) -> f64 {
    (figure * 1e4).round() / 1e4
}
