//! The cost model of one device, with the correction that was fitted for it.

use super::constants::Constants;
use super::correction::{Correction, Networks, PricedPass};
use super::gpu;
use super::host::host_us;
use super::occupancy::Occupancy;
use super::profile::Profile;
use super::stage::{Stage, stages};
use crate::description::{DeviceDescription, Family};
use fftune_kernels::spec::Settings;

#[derive(Clone, Copy)]
pub(crate) struct Model<'a> {
    pub device: &'a DeviceDescription,
    pub(super) constants: &'a Constants,
    pub(super) networks: Option<&'a Networks>,
}

impl<'a> Model<'a> {
    pub fn new(device: &'a DeviceDescription, correction: Option<&'a Correction>) -> Self {
        let constants = correction.map_or(&Constants::USUAL, |it| &it.constants);
        Self { device, constants, networks: correction.map(|correction| &correction.networks) }
    }

    pub fn is_corrected(&self) -> bool {
        self.networks.is_some()
    }

    /// Whether the correction has also learnt what a kernel's switches do, which only times from
    /// the device's own vendor can teach.
    pub fn is_thoroughly_corrected(&self) -> bool {
        self.networks.is_some_and(|networks| networks.weigh("stream"))
    }

    /// With the correction's constants but not its networks, which cost several times the rest.
    pub fn plain(self) -> Self {
        Self { networks: None, ..self }
    }

    /// The least that a launch on a GPU takes, which loads and stores so many bytes.
    pub fn least_us(&self, bytes: f64, fits_cache: bool) -> f64 {
        gpu::least_us(bytes, fits_cache, self.device, self.constants)
    }

    /// `None` if any settings are beyond the device.
    pub fn launch_us(&self, profiles: &[Profile], settings: &[Settings]) -> Option<f64> {
        let passes = profiles
            .iter()
            .zip(settings)
            .map(|(profile, settings)| self.pass_us(profile, settings));
        let is_host = self.device.family == Family::Cpu;
        let launch_us = if is_host { 0.0 } else { gpu::launch_us(profiles.len(), self.constants) };
        Some(launch_us + passes.sum::<Option<f64>>()?)
    }

    /// Microseconds without the launch, or `None` if the settings are beyond the device.
    pub fn pass_us(&self, profile: &Profile, settings: &Settings) -> Option<f64> {
        // The host ignores radices, so nothing has checked them.
        let is_host = self.device.family == Family::Cpu;
        self.staged_us(
            profile,
            settings,
            &if is_host { Vec::new() } else { stages(profile, settings) },
        )
    }

    /// The same, for callers that try many tiles with one set of stages.
    pub fn staged_us(
        &self,
        profile: &Profile,
        settings: &Settings,
        stages: &[Stage],
    ) -> Option<f64> {
        if self.device.family == Family::Cpu {
            return host_us(profile, settings.width.into(), self.device);
        }
        Some(self.corrected_us(&self.gpu_pass(profile, settings, stages)?))
    }

    pub(super) fn corrected_us(&self, pass: &PricedPass) -> f64 {
        let factor = self.networks.map_or(1.0, |networks| networks.factor(&pass.terms()));
        pass.timing.total_us * f64::from(factor)
    }

    pub(super) fn gpu_pass(
        &self,
        profile: &'a Profile,
        settings: &'a Settings,
        stages: &'a [Stage],
    ) -> Option<PricedPass<'a>> {
        let device = self.device;
        let occupancy = Occupancy::of(profile, settings, stages, device)?;
        let timing = gpu::timing((profile, settings, stages), &occupancy, device, self.constants)?;
        Some(PricedPass { profile, settings, stages, occupancy, timing, device })
    }
}
