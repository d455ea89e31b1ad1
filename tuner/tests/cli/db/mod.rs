//! Tuning files from the command line. Times that are written out here are made up, like their device.

mod commands;
mod crashes;
mod fit;
mod locks;
mod prune;
mod report;
mod rocfft;
mod rules;
mod shipped;

use super::*;

const HEAD: &str = "fftune-tuning\t1\ndevice\tgfx90a\timaginary\t104\t\t\t1\t2026-01-01\n";

impl Site {
    /// Makes a tuning file from rows of text.
    fn database(&self, name: &str, rows: &str) {
        self.write("rows.tuning", &format!("{HEAD}{rows}"));
        self.ok(&format!("db import rows.tuning --db {name}"));
    }

    fn sql(&self, name: &str, statements: &str) {
        rusqlite::Connection::open(self.0.path().join(name))
            .unwrap()
            .execute_batch(statements)
            .unwrap();
    }
}

fn winner(length: u64, time_us: f64, recipe: &str) -> String {
    format!(
        "winner\tc2c:f32:{length}:batch=1:out\tcache sparse unit\t{time_us}\t20\t0.01\tnormal\t{recipe}\n"
    )
}
