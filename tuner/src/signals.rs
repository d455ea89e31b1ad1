//! A clean stop on SIGINT and SIGTERM.

use crate::failure::{Failure, Result};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

static STOP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// From now on these signals only ask for a stop.
pub fn catch() -> Result {
    let catch = |signal| flag::register(signal, STOP.clone()).map(drop).map_err(Failure::failed);
    [SIGINT, SIGTERM].into_iter().try_for_each(catch)
}

pub fn ask_to_stop() {
    STOP.store(true, Ordering::Relaxed);
}

pub fn stop_was_asked() -> bool {
    STOP.load(Ordering::Relaxed)
}
