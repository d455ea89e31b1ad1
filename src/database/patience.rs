//! How long to wait for a file that another process holds.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(10);
/// Up to this long, a wait is silent and cannot be cancelled: a signal reaches all tuners of a job at
/// once, and each still has its last search to store.
const SHORT_WAIT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(super) struct Patience {
    pub limit: Duration,
    pub is_cancelled: Arc<dyn Fn() -> bool + Send + Sync>,
}

impl Patience {
    pub fn of(limit: Duration) -> Self {
        Self { limit, is_cancelled: Arc::new(|| false) }
    }

    /// Starts a wait. Each call of the result pauses, and says whether to try again.
    pub fn start(&self, file: &Path) -> impl FnMut() -> bool + Send + use<> {
        let (Self { limit, is_cancelled }, start) = (self.clone(), Instant::now());
        let mut unannounced = Some(file.to_owned());
        move || {
            std::thread::sleep(PAUSE);
            let (waited, seconds) = (start.elapsed(), limit.as_secs());
            if let Some(file) = unannounced.take_if(|_| waited > SHORT_WAIT) {
                tracing::warn!(
                    "{}: waiting for another process, up to {seconds} s",
                    file.display()
                );
            }
            waited < limit && (waited < SHORT_WAIT || !is_cancelled())
        }
    }

    /// For SQLite, which counts the attempts of each wait from 0.
    pub fn into_busy_handler(self, file: PathBuf) -> impl FnMut(i32) -> bool + Send {
        let mut wait = self.start(&file);
        move |attempt| {
            if attempt == 0 {
                wait = self.start(&file);
            }
            wait()
        }
    }
}
