//! What a device's measured rates make of the cost model's constants.

use crate::description::DeviceDescription;
use crate::model::constants::Constants;
use crate::model::gpu::cache_us;
use serde::{Deserialize, Serialize};

/// What plain kernels reach on a device, in the units of its description.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    /// Of a copy: a large one, and one that fits the last-level cache.
    pub memory: f64,
    pub cache: f64,
    pub f32: f64,
    pub f64: f64,
}

impl Rates {
    /// `constants` with each rate in place of the described one, where that lowers `loss`. A rate
    /// can mislead: with few compute units, a copy shows their limit and not the memory's.
    pub(super) fn adopted(
        &self,
        constants: &Constants,
        device: &DeviceDescription,
        loss: impl Fn(&Constants) -> f64,
    ) -> Constants {
        let usual = &Constants::USUAL;
        // 1,000 bytes a microsecond are 1 GB/s, and a copy stores half of its bytes.
        let modelled_cache = 1.0 / cache_us(500.0 * (1.0 + usual.cache_store_ratio), device, usual);
        type Field = fn(&mut Constants) -> &mut f64;
        let factors: [(Field, f64); 4] = [
            (|it| &mut it.memory_speedup, self.memory / device.memory_bandwidth),
            (|it| &mut it.cache_bytes_a_cycle, self.cache / modelled_cache),
            (|it| &mut it.instruction_ratio, device.f32_rate / self.f32),
            (|it| &mut it.f64_ratio, device.f64_rate / self.f64),
        ];
        factors.into_iter().fold(constants.clone(), |before, (field, factor)| {
            let mut after = before.clone();
            *field(&mut after) = *field(&mut usual.clone()) * factor;
            let after = Constants::from_values(after.values());
            if loss(&after) < loss(&before) { after } else { before }
        })
    }
}

#[test]
fn a_rate_is_adopted_only_where_it_explains_the_times() {
    let device = DeviceDescription::named("sm_90").unwrap();
    let (memory, f32, f64) = (2.0 * device.memory_bandwidth, device.f32_rate / 3.0, 1.0);
    let truth = Constants { memory_speedup: 2.0, cache_bytes_a_cycle: 17.0, ..Constants::USUAL };
    let loss = |constants: &Constants| {
        constants.values().iter().zip(truth.values()).map(|(a, b)| (a / b).ln().abs()).sum()
    };
    let found = Rates { memory, cache: 2300.0, f32, f64 }.adopted(&Constants::USUAL, &device, loss);
    assert!((found.cache_bytes_a_cycle - 17.0).abs() < 0.2, "{found}");
    let rest = Constants { cache_bytes_a_cycle: 17.0, ..found };
    assert_eq!(rest, Constants { memory_speedup: 2.0 * Constants::USUAL.memory_speedup, ..truth });
}
