//! What is found out about a device before any plan is timed: that its results are right, its rates,
//! and whether pipelines work on it.

use super::plans::Work;
use super::{Calibrator, Report, Step, fit};
use crate::choosing::with_pipelines;
use crate::compiler::lock;
use crate::failure::{Failure, Result};
use crate::timing::problem_for_rates;
use crate::worker::{Fault, FaultKind, Question};
use fftune::internal::devices::DeviceDescription;
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::recipes::PlanOptions;
use fftune::internal::search::{NoAdvice, SearchSpace, choose};
use fftune::internal::stored::{Calibration, Origin};
use fftune::{Problem, Recipe};

/// Small, since a machine with only a driver checks results on the host. Between them they have rows,
/// columns, planes, both real steps, both ways with primes, and each sort of layout and edge.
const VERIFIED: [&str; 16] = [
    "c2c:f32:512:batch=9",
    "c2c:f64:360:batch=7:in:inverse",
    "c2c:f32:97:batch=5",
    "c2c:f32:1019:batch=2",
    "c2c:f64:30000:batch=1",
    "c2c:f32:24x20:batch=3:itype=CP",
    "c2c:f32:48:batch=33:istride=33:idist=1:ostride=33:odist=1",
    "c2c:f32:64:batch=4:istorage=f16:ostorage=f16",
    "r2c:f32:1000:batch=3",
    "r2c:f64:45:batch=11",
    "r2c:f32:48x40x36:batch=1:in",
    "c2r:f32:18:batch=300",
    "c2r:f64:36x28:batch=2",
    "conv:f32:128:batch=6",
    "rconv:f32:240:batch=4",
    "dct2:f32:100:batch=5",
];

/// The passes of a pipeline wait for each other through memory, so what can go wrong is the same for
/// any transform. These pass data through the output and through a ring, in two passes and in three,
/// in rows that share cache lines, and with a lag so short that blocks really wait. Each has as much
/// data as the cache holds.
fn pipelines_to_try(device: &DeviceDescription) -> Result<Vec<(Problem, Recipe)>> {
    let points = device.cache_bytes / 8;
    let side = 1 << ((points / 64).max(1).ilog2() / 2).clamp(4, 8);
    let (uneven, lag) = (side / 16 * 15, (device.cache_bytes / 8 / 1024).max(1));
    let sorts = [
        (format!("c2c:f32:{}", uneven * side), "out", "L1D_CR[STOCKHAM(lag=1), _]".into()),
        (format!("c2c:f64:{}", side * side), "in", format!("L1D_CC[STOCKHAM(lag={lag}), _]")),
        (
            format!("r2c:f32:{}x{side}", 2 * uneven),
            "out",
            format!("REAL_2D_EVEN(axes=columns)[REAL_EVEN[STOCKHAM(lag={lag}), _], _]"),
        ),
        (
            format!("c2c:f32:15x{0}x{0}", (side / 4).max(8)),
            "in",
            "3D_RC[2D_RC[STOCKHAM(lag=1), STOCKHAM(lag=1)], _]".into(),
        ),
    ];
    let with_batch = |(transform, placement, recipe): (String, &str, String)| {
        let item_bytes = transform.parse::<Problem>()?.input_bytes(0);
        let batch = (device.cache_bytes / item_bytes).max(4);
        Ok((format!("{transform}:batch={batch}:{placement}").parse()?, recipe.parse()?))
    };
    sorts.into_iter().map(with_batch).collect()
}

/// Whether this tells of the plan's kernels, and not of the machine's memory or compiler.
pub(super) fn is_misbehaviour(fault: &Fault) -> bool {
    matches!(fault.kind, FaultKind::Wrong | FaultKind::Crash | FaultKind::Hang)
}

impl Calibrator<'_> {
    /// Checks the device and stores what it found, unless the file has that for this driver.
    pub(super) fn check_device(&self, report: &mut Report) -> Result<Calibration> {
        let own = self.settings.database.with_only(&[self.path().into()]).defaults(false).open();
        let is_current = |(origin, _): &&(Origin, Calibration)| {
            (&origin.driver, &origin.compiler) == (&self.origin.driver, &self.origin.compiler)
        };
        let advice = own.advice(self.device);
        let stored = advice.calibrations().iter().find(is_current).map(|(_, row)| row.clone());
        let mut calibration = match stored.filter(|_| !self.settings.retune) {
            Some(calibration) => calibration,
            None => self.verify(report).and_then(|()| self.measure_rates())?,
        };
        report.rates = Some(fit::rates(&calibration));
        self.store.replace(&self.origin, calibration.clone())?;
        if calibration.pipelines == Calibration::UNTRIED {
            calibration.pipelines = self.try_pipelines(report)?.into();
            self.store.replace(&self.origin, calibration.clone())?;
        }
        report.pipelines = Some(calibration.pipelines.clone());
        Ok(calibration)
    }

    fn verify(&self, report: &mut Report) -> Result {
        let problems =
            VERIFIED.iter().map(|text| text.parse()).collect::<fftune::Result<Vec<_>>>()?;
        let database = self.database();
        let choose =
            &|problem: &_| Ok(vec![choose(&database, problem, self.device, &PlanOptions::NONE)?.0]);
        let work = Work { choose, kernels: 1, is_enough: &|_| false, step: Step::Verifying };
        self.for_each(&problems, work, |problem, ledger, plans| {
            let checked = plans.and_then(|plans| Ok(ledger.verify(&plans[0])?));
            let subject = format!("nothing is calibrated, since {problem} fails verification");
            checked.map(|()| report.verified += 1).map_err(|failure| failure.about(subject))
        })
    }

    fn measure_rates(&self) -> Result<Calibration> {
        (self.progress)(Step::Rates, 0);
        let problem = problem_for_rates(self.device)?;
        let answer = lock(&self.station.instrument).perform(&problem, Question::Rates);
        let rates =
            answer.map_err(|fault| Failure::from(fault).about("measuring the rates"))?.rates;
        let rates = rates.expect("they were asked for");
        Ok(Calibration {
            memory_rate: rates.memory,
            cache_rate: rates.cache,
            f32_rate: rates.f32,
            f64_rate: rates.f64,
            pipelines: Calibration::UNTRIED.into(),
            gain: None,
        })
    }

    /// They pass only if every one ran.
    fn try_pipelines(&self, report: &mut Report) -> Result<&'static str> {
        let (tries, device) = (pipelines_to_try(self.device)?, &with_pipelines(self.device));
        let choose = &|problem: &Problem| {
            let recipes = tries.iter().filter(|(own, _)| own == problem).map(|(_, recipe)| recipe);
            recipes
                .map(|it| Ok(SearchSpace::new(problem, device, &NoAdvice).complete(it)?))
                .collect()
        };
        let verdict = std::cell::Cell::new(Calibration::PASSED);
        let is_enough = &|_| verdict.get() == Calibration::FAILED;
        let work = Work { choose, kernels: 1, is_enough, step: Step::Pipelines };
        let problems = Vec::from_iter(tries.iter().map(|(problem, _)| problem.clone()));
        self.for_each(&problems, work, |problem, ledger, plans| {
            let plan = plans.map_err(|cause| Fault::new(FaultKind::Refused, cause));
            let checked = plan.and_then(|plans| {
                ledger.verify(&plans[0]).and_then(|()| ledger.check_repeats(&plans[0]))
            });
            if let Some(fault) = checked.err().filter(|fault| fault.kind != FaultKind::Stopped) {
                let has_failed = is_misbehaviour(&fault);
                verdict.set(if has_failed { Calibration::FAILED } else { Calibration::UNTRIED });
                let outcome = if has_failed { "failed" } else { "could not be tried" };
                report
                    .warnings
                    .push(format!("a pipeline for {problem} {outcome}: {}", fault.detail));
            }
            Ok(())
        })?;
        Ok(verdict.get())
    }
}

#[test]
fn every_described_gpu_has_all_of_the_pipelines_to_try() {
    use fftune::internal::devices::Family;
    let gpus = DeviceDescription::known().iter().filter(|it| it.family != Family::Cpu);
    for device in gpus.map(with_pipelines) {
        let sort = |(problem, recipe): (Problem, Recipe)| {
            let plan = SearchSpace::new(&problem, &device, &NoAdvice).complete(&recipe);
            let plan = plan.unwrap_or_else(|error| panic!("{} {problem}: {error}", device.arch));
            let spec = &plan.schedule.launches[0].spec;
            (spec.passes.len(), spec.pipeline.as_ref().unwrap().ring.is_some())
        };
        let sorts = Vec::from_iter(pipelines_to_try(&device).unwrap().into_iter().map(sort));
        assert_eq!(sorts, [(2, false), (2, true), (2, false), (3, false)], "{}", device.arch);
    }
}
