//! Fits a device's speeds to the kernel timings that are stored for it.

use super::descent::best_factors;
use super::examples::Examples;
use crate::description::{DeviceDescription, Family};
use crate::model::{Correction, KernelKey, MeasuredKernel, Model, Profile};

/// With fewer, a fit would follow their accidents.
const FEWEST_SAMPLES: usize = 6;
/// Stored timings are the best of many settings. The model's first guess is slower by about this.
const UNTUNED_SPEED: f64 = 0.96;
/// The factors that a speed is moved by, from coarse to fine.
const STEPS: [f64; 4] = [1.5, 1.2, 1.06, 1.02];
/// Holds a speed at the description's where the samples say little of it.
const INERTIA: f64 = 0.002;

fn with_factors(device: &DeviceDescription, factors: &[f64]) -> DeviceDescription {
    DeviceDescription {
        memory_bandwidth: device.memory_bandwidth * factors[0],
        f32_rate: device.f32_rate * factors[1],
        f64_rate: device.f64_rate * factors[2],
        ..device.clone()
    }
}

/// The description with the bandwidth and rates under which the model best explains the timings.
pub(crate) fn fit_speeds(
    device: &DeviceDescription,
    correction: Option<&Correction>,
    timings: &[(KernelKey, MeasuredKernel)],
) -> DeviceDescription {
    let sample = |(key, kernel): &(KernelKey, MeasuredKernel)| {
        let profile = Profile::from_key(key, kernel.bytes)?;
        let settings = kernel.leaves.first()?.kernel.clone()?;
        settings.check_complete(&profile.axes, device.limits()).ok()?;
        let mut sample = Examples::default();
        sample.add([(vec![profile], vec![settings])], kernel.time_us, Model::new(device, None))?;
        Some(sample)
    };
    let samples: Vec<_> = timings.iter().filter_map(sample).collect();
    if samples.len() < FEWEST_SAMPLES || device.family == Family::Cpu {
        return device.clone();
    }
    let misfit = |factors: &[f64]| {
        let device = with_factors(device, factors);
        let model = Model::new(&device, correction);
        let errors = samples.iter().map(|sample| sample.estimates(model).mean_error());
        f64::from(errors.sum::<f32>()) / samples.len() as f64
    };
    let factors = best_factors(3, &STEPS, INERTIA, misfit);
    with_factors(device, &Vec::from_iter(factors.iter().map(|factor| factor * UNTUNED_SPEED)))
}
