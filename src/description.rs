//! A device's limits, which are all that the planner knows of it.

use fftune_kernels::spec::Limits;
use serde::{Deserialize, Serialize};

/// What runs a schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// Generated kernels, as CUDA.
    Cuda,
    /// Generated kernels, as HIP.
    Hip,
    /// The host, which takes any length and heeds only the tile width.
    Cpu,
}

/// The limits and rough speeds of a device, queried from it or read from `db/devices`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeviceDescription {
    /// Such as `sm_90`, `gfx90a` or `cpu`.
    pub arch: String,
    /// The product name, which tells apart devices of one architecture.
    pub model: String,
    pub family: Family,
    pub compute_units: u32,
    /// Threads in a warp or wavefront. On the host: the lanes of a vector, in single precision.
    pub wavefront: u32,
    pub block_threads: u32,
    pub unit_threads: u32,
    /// The most shared memory for one block. On the host: the most for one tile.
    pub block_shared_bytes: u32,
    pub unit_shared_bytes: u32,
    /// Shared memory that the driver keeps for each block, beyond what the block asks for.
    pub reserved_shared_bytes: u32,
    /// A block's shared memory is rounded up to a multiple of this.
    pub shared_granule_bytes: u32,
    /// 32-bit registers in a compute unit.
    pub unit_registers: u32,
    pub thread_registers: u32,
    /// A thread's registers are rounded up to a multiple of this.
    pub register_granule: u32,
    /// Whether a kernel can start before the one ahead of it in the stream has ended.
    pub overlaps_launches: bool,
    /// The most blocks in a cluster. 0 where the device has no clusters, or ours have not run on it.
    #[serde(default)]
    pub cluster_blocks: u32,
    /// The most blocks in one launch.
    pub grid_blocks: u64,
    /// The last-level cache.
    pub cache_bytes: u64,
    /// Bytes read plus bytes written by a large copy, in GB/s.
    pub memory_bandwidth: f64,
    /// Single-precision instructions a second over all lanes, in units of 10^9.
    pub f32_rate: f64,
    pub f64_rate: f64,
    /// Whether pipelined kernels were verified on this architecture's memory ordering.
    pub pipelining_verified: bool,
}

impl DeviceDescription {
    pub(crate) fn limits(&self) -> Limits {
        Limits {
            shared_bytes: self.block_shared_bytes,
            unit_shared_bytes: self.unit_shared_bytes,
            reserved_shared_bytes: self.reserved_shared_bytes,
            shared_granule_bytes: self.shared_granule_bytes,
            threads: self.block_threads,
            compute_units: self.compute_units,
            cluster_blocks: self.cluster_blocks,
            overlaps_launches: self.overlaps_launches,
            has_short_counts: false,
        }
    }
}
