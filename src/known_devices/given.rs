//! A description from the user's file, in place of the built-in one.
//!
//! The file has the form of those in `db/devices`. What it leaves out stays as it is.

use super::plain_arch;
use crate::description::{DeviceDescription, Family};
use crate::error::{Error, Result};
use serde_json::{Map, Value};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const MOST_BYTES: u64 = 64 << 10;
/// The first with clusters and early starts.
const HOPPER: u32 = 90;

static GIVEN: OnceLock<Result<Option<GivenDescription>>> = OnceLock::new();

#[derive(Debug)]
pub struct GivenDescription {
    /// Absolute, so that it can be handed to a program that works elsewhere.
    pub path: PathBuf,
    fields: Map<String, Value>,
}

fn refusal(path: &Path, cause: impl Display) -> Error {
    Error::invalid("description", format!("{}: {cause}", path.display()))
}

impl GivenDescription {
    pub const VARIABLE: &str = "FFTUNE_DESCRIPTION";

    /// The one for this process, which is read once.
    pub fn get() -> Result<Option<&'static Self>> {
        Self::get_from(std::env::var_os(Self::VARIABLE).as_deref().map(Path::new))
    }

    /// The same from another file than the variable's, if it has not been read yet.
    pub fn get_from(path: Option<&Path>) -> Result<Option<&'static Self>> {
        let path = path.filter(|path| !path.as_os_str().is_empty());
        let read = |path| Self::read(path).map_err(|cause| refusal(path, cause));
        let given = GIVEN.get_or_init(|| path.map(read).transpose());
        given.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    fn read(path: &Path) -> std::result::Result<Self, Box<dyn std::error::Error>> {
        let path = std::path::absolute(crate::folders::expand_home(path)?)?;
        let details = path.metadata()?;
        // Each process that a run starts reads it again.
        if !details.is_file() {
            return Err("it is not a regular file".into());
        }
        if details.len() > MOST_BYTES {
            return Err("it is past the limit of 64 KiB".into());
        }
        let bytes = std::fs::read(&path)?;
        let mut fields: Map<_, _> = serde_json::from_str(&encoding_rs::UTF_8.decode(&bytes).0)?;
        if let Some(Value::String(arch)) = fields.get_mut("arch") {
            *arch = plain_arch(arch);
        }
        // One at a time, since the parser's errors do not say which field has the wrong type.
        for (name, value) in &fields {
            let alone = Map::from_iter([(name.clone(), value.clone())]);
            merged(DeviceDescription::known().first(), &alone)
                .map_err(|error| format!("{name:.40}: {error:.300}"))?;
        }
        let given = Self { path, fields };
        if given.arch() == Some("cpu") {
            return Err("only a GPU can be described".into());
        }
        Ok(given)
    }

    /// Without one, it is for every GPU.
    pub fn arch(&self) -> Option<&str> {
        self.fields.get("arch")?.as_str()
    }

    pub fn covers(&self, arch: &str) -> bool {
        arch != "cpu" && self.arch().is_none_or(|own| own == arch)
    }

    pub(super) fn in_place_of(
        &self,
        other: Option<&DeviceDescription>,
    ) -> Result<DeviceDescription> {
        let device = merged(other, &self.fields).map_err(|error| refusal(&self.path, error))?;
        let changes = |other: &DeviceDescription| {
            (other.family, other.wavefront) != (device.family, device.wavefront)
        };
        if other.is_some_and(changes) {
            let cause = format!("it changes the family or the wavefront of {}", device.arch);
            return Err(refusal(&self.path, cause));
        }
        self.checked(device)
    }

    fn checked(&self, device: DeviceDescription) -> Result<DeviceDescription> {
        check_figures(&device).map(|()| device).map_err(|cause| refusal(&self.path, cause))
    }

    /// For a GPU that is present. Its times are stored under its real name, and no file can raise
    /// the limits that its driver reports.
    pub(crate) fn applied_to(queried: DeviceDescription) -> Result<DeviceDescription> {
        let Some(given) = Self::get()? else { return Ok(queried) };
        if !given.covers(&queried.arch) {
            tracing::warn!("{} does not describe {}", given.path.display(), queried.arch);
            return Ok(queried);
        }
        let mut device = given.in_place_of(Some(&queried))?;
        macro_rules! at_most_as_queried {
            ($($limit:ident)*) => { $(device.$limit = device.$limit.min(queried.$limit);)* };
        }
        at_most_as_queried! {
            compute_units block_threads unit_threads block_shared_bytes unit_shared_bytes
            unit_registers thread_registers grid_blocks
        }
        given.checked(DeviceDescription { model: queried.model, ..device })
    }
}

fn merged(
    base: Option<&DeviceDescription>,
    fields: &Map<String, Value>,
) -> std::result::Result<DeviceDescription, String> {
    let mut all = match serde_json::to_value(base) {
        Ok(Value::Object(all)) => all,
        _ => Map::new(),
    };
    all.extend(fields.clone());
    serde_json::from_value(all.into()).map_err(|error| error.to_string())
}

/// The ranges are far wider than any GPU needs, and keep the planner's arithmetic sound.
pub(super) fn check_figures(device: &DeviceDescription) -> std::result::Result<(), String> {
    fn within<T: PartialOrd + Display>(
        name: &str,
        value: T,
        range: RangeInclusive<T>,
    ) -> std::result::Result<(), String> {
        let refusal = || format!("{name} is {value}, not {} to {}", range.start(), range.end());
        range.contains(&value).then_some(()).ok_or_else(refusal)
    }
    macro_rules! ranges {
        ($($field:ident: $range:expr,)*) => { $(within(stringify!($field), device.$field, $range)?;)* };
    }
    let require = |holds: bool, otherwise: &str| holds.then_some(()).ok_or(otherwise.to_owned());

    // The name becomes an option of the compiler.
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    let is_name = (1..=40).contains(&device.arch.len()) && device.arch.bytes().all(is_plain);
    require(is_name, "arch has up to 40 letters, digits, _ and -")?;
    require(!device.model.trim().is_empty(), "model is empty")?;
    require(device.family != Family::Cpu, "family is cuda or hip")?;
    let is_amd = device.family == Family::Hip;
    let is_known = device.wavefront == 32 || (is_amd && device.wavefront == 64);
    require(is_known, "wavefront is 32, or for hip also 64")?;
    ranges! {
        compute_units: 1..=4096,
        block_threads: device.wavefront..=1024,
        unit_threads: device.block_threads..=16384,
        block_shared_bytes: 1 << 10..=1 << 20,
        reserved_shared_bytes: 0..=1 << 16,
        unit_shared_bytes: device.block_shared_bytes + device.reserved_shared_bytes..=1 << 22,
        shared_granule_bytes: 1..=device.block_shared_bytes,
        unit_registers: 1 << 14..=1 << 22,
        thread_registers: 32..=1024,
        register_granule: 1..=32,
        cluster_blocks: 0..=16,
        grid_blocks: 1..=u64::from(u32::MAX),
        cache_bytes: 1 << 10..=1 << 36,
        memory_bandwidth: 1.0..=1e7,
        f32_rate: 1.0..=1e8,
        f64_rate: 1.0..=1e8,
    }
    let is_whole = device.block_threads.is_multiple_of(device.wavefront);
    require(is_whole, "block_threads is a multiple of wavefront")?;
    let capability = device.arch.strip_prefix("sm_").and_then(|number| number.parse::<u32>().ok());
    let is_too_old = is_amd || capability.is_some_and(|number| number < HOPPER);
    require(
        !(is_too_old && (device.cluster_blocks > 1 || device.overlaps_launches)),
        "cluster_blocks and overlaps_launches need an NVIDIA GPU from sm_90 on",
    )
}
