//! `tune db regenerate`.

use super::{Layers, measure, rows_of, ship};
use crate::arguments::Common;
use crate::commands::{bench, verify};
use crate::failure::{Failure, Result};
use crate::output::note;
use crate::peer::PeerKind;
use fftune::internal::devices::Family;

pub fn run(options: &measure::Options, common: &Common) -> Result {
    let checkout = &options.checkout;
    checkout.check(common)?;
    let device = common.description()?;
    let peer = match device.family {
        Family::Cuda => PeerKind::Cufft,
        Family::Hip => PeerKind::Rocfft,
        Family::Cpu => PeerKind::Rustfft,
    };
    // The owner's own tuning files stay out of this.
    let layers = |rows| Layers::of(&[&[rows]]);
    let time_suite = |layers: &Layers, no_defaults| {
        let (suite, common) = (
            checkout.judged_suite()?,
            Common { db: layers.files.clone(), no_defaults, ..common.clone() },
        );
        match bench::against(Some(peer), &suite, &common) {
            Err(Failure::Unavailable(cause)) => {
                note(format_args!("note: there is no comparison with {peer}: {cause}"));
                bench::against(None, &suite, &common)
            }
            outcome => outcome,
        }
    };
    let nothing = layers(Default::default())?;
    note("verifying");
    let problems =
        [checkout.list("lists/layouts.csv")?, checkout.list("lists/workloads.csv")?].concat();
    verify::default_plans(&problems, &Common { db: nothing.files.clone(), ..common.clone() })?;
    note("timing the suite with the defaults that are built in");
    time_suite(&nothing, false)?;
    measure::run(options, common)?;
    ship::run(&ship::Options { general: false, checkout: checkout.clone() }, common)?;
    note("timing the suite with the new defaults");
    time_suite(&layers(rows_of(&checkout.shipped(&device.arch))?)?, true)
}
