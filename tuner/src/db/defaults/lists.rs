//! The lists of problems that the defaults are measured on.

use super::Checkout;
use crate::arguments::ProblemArguments;
use crate::failure::Result;
use crate::list::Entry;
use fftune::{Kind, Problem};

/// Common lengths of rows and columns.
const SWEPT: [u64; 30] = [
    32, 48, 64, 72, 80, 96, 100, 108, 120, 128, 144, 160, 192, 200, 216, 240, 256, 320, 360, 384,
    400, 480, 512, 640, 768, 1000, 1024, 1536, 2048, 4096,
];
const SWEPT_BYTES: u64 = 256 << 20;
/// A tile of longer columns is too narrow to be fast.
const LONGEST_COLUMN: u64 = 2048;

/// In the order in which they are measured.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum List {
    Training,
    Sweep,
    Suite,
    Workloads,
}

impl List {
    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    pub fn file_name(self) -> String {
        format!("{}.txt.gz", self.name())
    }
}

impl Checkout {
    /// Of a file in `benches/`.
    pub(super) fn list(&self, name: &str) -> Result<Vec<Entry>> {
        let problems = vec![self.root.join("benches").join(name)];
        ProblemArguments { problems, ..Default::default() }.distinct_entries()
    }

    /// As it is judged: cuFFT may overwrite the input of c2r, so we may too.
    pub(super) fn judged_suite(&self) -> Result<Vec<Entry>> {
        let judged = |entry: Entry| {
            let builder =
                entry.problem.to_builder().overwrite_input(entry.problem.kind() == Kind::C2r);
            Ok(Entry { problem: builder.build()?, ..entry })
        };
        self.list("suite.csv")?.into_iter().map(judged).collect()
    }
}

/// Complex rows and columns, the latter aligned and also off by one as in a Hermitian array; or real rows.
pub fn sweep(is_real: bool) -> Result<Vec<Entry>> {
    let mut texts = Vec::new();
    for length in SWEPT {
        for (precision, point_bytes) in [("f32", 8), ("f64", 16)] {
            let batch = SWEPT_BYTES / point_bytes / length / 64 * 64;
            let rows = |kind, batch| format!("{kind}:{precision}:{length}:batch={batch}");
            let columns = |count| {
                format!("{}:istride={count}:idist=1:ostride={count}:odist=1", rows("c2c", count))
            };
            if is_real {
                texts.extend(["r2c", "c2r"].map(|kind| rows(kind, 2 * batch)));
            } else {
                texts.push(rows("c2c", batch));
                texts.extend(
                    [batch, batch + 1]
                        .map(columns)
                        .into_iter()
                        .filter(|_| length <= LONGEST_COLUMN),
                );
            }
        }
    }
    texts.iter().map(|text| Ok(text.parse::<Problem>()?.into())).collect()
}

#[test]
fn the_sweep_has_each_length_in_both_precisions_with_256_mib_of_data() {
    let (complex, real) = (sweep(false).unwrap(), sweep(true).unwrap());
    assert_eq!((complex.len(), real.len()), (2 * (30 + 2 * 29), 4 * 30));
    let mebibytes = |entry: &Entry| entry.problem.input_bytes(0) >> 20;
    assert!(complex.iter().chain(&real).all(|entry| (250..=272).contains(&mebibytes(entry))));
}
