//! The device descriptions that need no GPU: those in `db/devices`, the user's own, and the host's.

mod given;
mod names;

pub use given::GivenDescription;
pub use names::plain_arch;

use crate::description::{DeviceDescription, Family};
use crate::error::{Error, Result};
use fearless_simd::{Level, Simd, SimdBase, dispatch};
use std::sync::LazyLock;

static KNOWN: LazyLock<Vec<DeviceDescription>> = LazyLock::new(|| {
    let list = include_str!(concat!(env!("OUT_DIR"), "/devices.json"));
    let known: Vec<_> = serde_json::from_str(list).expect("a test parses the files in db/devices");
    known.into_iter().chain([describe_host()]).collect()
});

/// The compute units of common GPUs that differ from the one described for their architecture:
/// AMD's MI250X and MI300A.
const OTHER_SIZES: [(&str, u32); 2] = [("gfx90a", 110), ("gfx942", 228)];
/// Any whole GPU with clusters has room for one of this many blocks.
pub(crate) const PORTABLE_CLUSTER_BLOCKS: u32 = 8;

/// Holds a row of 2^20 points in double precision.
const HOST_TILE_BYTES: u32 = 64 << 20;

impl DeviceDescription {
    /// Every embedded description, and the host's.
    pub fn known() -> &'static [Self] {
        &KNOWN
    }

    /// The description of an architecture, such as `sm_90`, `gfx90a:xnack-`, `h100` or `cpu`, with
    /// whatever the user's own description says of it.
    pub fn named(name: &str) -> Result<Self> {
        let arch = plain_arch(name);
        let given = GivenDescription::get()?.filter(|given| given.covers(&arch));
        match (given, Self::built_in(&arch)) {
            (Some(given), built_in) if built_in.is_some() || given.arch().is_some() => {
                given.in_place_of(built_in)
            }
            (_, Some(built_in)) => Ok(built_in.clone()),
            (_, None) => {
                let names =
                    Vec::from_iter(KNOWN.iter().map(|known| known.arch.as_str())).join(", ");
                let reason = format!("no description of {name:?}; there are {names}");
                Err(Error::invalid("arch", reason))
            }
        }
    }

    pub(crate) fn built_in(arch: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|known| known.arch == arch)
    }

    /// Another AMD GPU of this architecture, or a partition of one, whose memory is in proportion.
    pub fn sibling(&self, model: &str, compute_units: u32) -> Self {
        let memory_bandwidth = self.memory_bandwidth * self.share_of(compute_units);
        Self { model: model.into(), memory_bandwidth, ..self.with_units(compute_units) }
    }

    /// The compute units that other common GPUs of this architecture have.
    pub fn other_sizes(&self) -> impl Iterator<Item = u32> {
        OTHER_SIZES.into_iter().filter(|(arch, _)| *arch == self.arch).map(|(_, units)| units)
    }

    /// So many of this GPU's compute units, with all of its cache and memory. It has a model name
    /// of its own, so that its times never pass for the whole GPU's.
    pub fn part(&self, units: u32) -> Result<Self> {
        let Self { model, compute_units, .. } = self;
        if self.family != Family::Cuda {
            return Err(Error::invalid("units", "only an NVIDIA GPU can be divided"));
        }
        if !(1..*compute_units).contains(&units) {
            let reason = format!("{model} has {compute_units}, and a part must have fewer");
            return Err(Error::invalid("units", reason));
        }
        Ok(Self { model: format!("{model} ({units} units)"), ..self.with_units(units) })
    }

    fn share_of(&self, compute_units: u32) -> f64 {
        f64::from(compute_units) / f64::from(self.compute_units)
    }

    fn with_units(&self, compute_units: u32) -> Self {
        let share = self.share_of(compute_units);
        Self {
            compute_units,
            cluster_blocks: self.cluster_blocks_with(compute_units),
            f32_rate: self.f32_rate * share,
            f64_rate: self.f64_rate * share,
            ..self.clone()
        }
    }

    /// A cluster lies within one group of compute units. A smaller chip than the one described may
    /// have smaller groups, and a small partition of a chip only part of one.
    pub(crate) fn cluster_blocks_with(&self, compute_units: u32) -> u32 {
        if compute_units >= self.compute_units {
            self.cluster_blocks
        } else if 2 * compute_units >= self.compute_units {
            self.cluster_blocks.min(PORTABLE_CLUSTER_BLOCKS)
        } else {
            0
        }
    }
}

fn describe_host() -> DeviceDescription {
    let threads = rayon::current_num_threads() as u32;
    let cores = f64::from(threads);
    DeviceDescription {
        arch: "cpu".into(),
        model: host_model().unwrap_or_else(|| std::env::consts::ARCH.into()),
        family: Family::Cpu,
        compute_units: threads,
        wavefront: dispatch!(Level::new(), simd => single_lanes(simd)),
        block_threads: 1024,
        unit_threads: 1024,
        block_shared_bytes: HOST_TILE_BYTES,
        unit_shared_bytes: HOST_TILE_BYTES,
        reserved_shared_bytes: 0,
        shared_granule_bytes: 1,
        unit_registers: 1 << 20,
        thread_registers: 1 << 10,
        register_granule: 1,
        overlaps_launches: false,
        cluster_blocks: 0,
        grid_blocks: u64::MAX >> 1,
        cache_bytes: host_cache_bytes().unwrap_or(8 << 20),
        // Rough figures for one core, and a memory bus that about eight of them fill.
        memory_bandwidth: 12.0 * cores.min(8.0),
        f32_rate: 24.0 * cores,
        f64_rate: 12.0 * cores,
        pipelining_verified: false,
    }
}

fn single_lanes<S: Simd>(_: S) -> u32 {
    S::f32s::LEN as u32
}

fn host_model() -> Option<String> {
    use std::io::BufRead;
    // Reading the whole file takes milliseconds on a large machine.
    let file = std::io::BufReader::new(std::fs::File::open("/proc/cpuinfo").ok()?);
    let line =
        file.lines().map_while(|line| line.ok()).find(|line| line.starts_with("model name"))?;
    Some(line.split_once(':')?.1.trim().to_owned())
}

fn host_cache_bytes() -> Option<u64> {
    let size = |level| {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{level}/size");
        std::fs::read_to_string(path).ok()?.trim().strip_suffix('K')?.parse::<u64>().ok()
    };
    (0..5).filter_map(size).max().filter(|&kibibytes| kibibytes > 0).map(|size| size << 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_is_embedded_under_its_own_name() {
        for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/db/devices")).unwrap()
        {
            let path = entry.unwrap().path();
            let device = DeviceDescription::named(path.file_stem().unwrap().to_str().unwrap());
            let device = device.unwrap();
            assert_eq!(given::check_figures(&device), Ok(()), "{path:?}");
            let largest_block = device.block_shared_bytes + device.reserved_shared_bytes;
            assert!(largest_block.is_multiple_of(device.shared_granule_bytes), "{path:?}");
        }
    }

    #[test]
    fn features_are_ignored_and_unknown_names_are_answered_with_the_known_ones() {
        assert_eq!(DeviceDescription::named("gfx90a:sramecc+:xnack-").unwrap().arch, "gfx90a");
        assert!(DeviceDescription::named("gfx1").unwrap_err().to_string().contains("sm_90"));
    }
}
