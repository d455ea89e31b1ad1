//! The rows of each table. `db/schema.sql` explains the columns.

use super::super::syntax;
use super::condition::Condition;
use super::record::{Record, columns};

/// Between the leaves of a launch that has several passes.
pub const LEAF_SEPARATOR: &str = " | ";

/// Picks what belongs to the winner of one problem on one device model.
pub const OF_PROBLEM: &str = "WHERE arch = ? AND problem = ? AND model = ?";

/// The words of a regime: fits the cache, fills the device, has unit stride; each for no and for yes.
pub const REGIME_WORDS: [[&str; 2]; 3] =
    [["memory", "cache"], ["sparse", "full"], ["strided", "unit"]];

columns! {
    /// Where and when something was timed.
    Origin {
        arch: String,
        model: String,
        compute_units: i64,
        driver: String,
        compiler: String,
        /// The version of the kernel generator.
        generator: i64,
        /// In UTC, as `2026-12-25`.
        date: String,
    }
}

columns! {
    /// The recipe to use for a problem.
    Winner {
        problem: String,
        regime: String,
        time_us: f64,
        default_us: Option<f64>,
        /// As a fraction of the time.
        spread: f64,
        effort: String,
        recipe: String,
    } derived {
        transform: String,
        batch: i64,
    }
}

columns! {
    /// The time of one launch with certain settings.
    KernelTiming {
        shape: String,
        regime: String,
        bytes: i64,
        time_us: f64,
        spread: f64,
        leaves: String,
    }
}

columns! {
    /// What became of one candidate, or of a winner.
    Measurement {
        problem: String,
        /// `ok`, a word for how it failed, or one of the constants of this type.
        status: String,
        time_us: Option<f64>,
        spread: Option<f64>,
        samples: i64,
        detail: String,
        recipe: String,
    }
}

columns! {
    /// A correction of the cost model. Its origin is that of the newest measurement behind it.
    FittedCorrection {
        problems: i64,
        measurements: i64,
        /// Of an estimate for a problem that the fit had not seen, as a fraction.
        error: f64,
        weights: String,
    }
}

columns! {
    /// What `tune calibrate` found out about a device model, besides its correction.
    Calibration {
        /// Of a copy, in GB/s: a large one, and one that fits the cache.
        memory_rate: f64,
        cache_rate: f64,
        /// Multiply-adds a second, in units of 10^9.
        f32_rate: f64,
        f64_rate: f64,
        /// One of the constants of this type.
        pipelines: String,
        /// The speed-up on problems that it did not learn from, once it has ended.
        gain: Option<f64>,
    }
}

impl Calibration {
    pub const PASSED: &str = "passed";
    pub const FAILED: &str = "failed";
    pub const UNTRIED: &str = "untried";
}

columns! {
    /// Another library's time for a problem, and ours from the same run.
    PeerTiming {
        problem: String,
        /// The library's name.
        peer: String,
        peer_us: f64,
        time_us: f64,
        recipe: String,
    }
}

columns! {
    /// A recipe from another library's tuning file.
    Imported {
        arch: String,
        problem: String,
        recipe: String,
        note: String,
    } derived {
        transform: String,
        batch: i64,
    }
}

columns! {
    /// A partial recipe for the nodes that meet a condition.
    Rule {
        position: i64,
        /// A pattern, such as `gfx*`.
        arch: String,
        condition: String,
        recipe: String,
        note: String,
    }
}

impl Record for (Origin, Winner) {
    const TABLE: &str = "winners";
    const KEY: &str = "arch, problem, model";
    // A winner that tuning has replaced loses whatever its time, which may be from another driver.
    const PREFERENCE: &[&str] = &[
        "EXISTS (SELECT 1 FROM measurements AS mark WHERE mark.status = 'replaced'
            AND (mark.problem, mark.time_us, mark.recipe, mark.arch, mark.model, mark.date)
            = (@.problem, @.time_us, @.recipe, @.arch, @.model, @.date))",
        "-@.generator",
        "@.time_us",
    ];
}

impl Record for (Origin, KernelTiming) {
    const TABLE: &str = "kernels";
    const KEY: &str = "arch, shape, regime, model, leaves";
    const PREFERENCE: &[&str] = &["-@.generator", "@.time_us / @.bytes"];
}

impl Record for (Origin, Measurement) {
    const TABLE: &str = "measurements";
    // Many rows share these: see `measurements.rs`.
    const KEY: &str = "arch, problem, model, recipe";
}

impl Record for (Origin, FittedCorrection) {
    const TABLE: &str = "corrections";
    const KEY: &str = "arch, model";
    const PREFERENCE: &[&str] = &["-@.generator", "-@.measurements"];
    const MAY_BE_ABSENT: bool = true;
}

impl Record for (Origin, Calibration) {
    const TABLE: &str = "calibrations";
    const KEY: &str = "arch, model";
    // A race that showed once is there, however often it did not show.
    const PREFERENCE: &[&str] = &[
        "-@.generator",
        "@.pipelines <> 'failed'",
        "@.pipelines <> 'passed'",
        "@.gain IS NULL",
        "-replace(@.date, '-', '')",
    ];
    const MAY_BE_ABSENT: bool = true;
}

impl Record for (Origin, PeerTiming) {
    const TABLE: &str = "peers";
    const KEY: &str = "arch, problem, model, peer";
    // The newer stays: keeping the faster would flatter us.
    const PREFERENCE: &[&str] = &["-@.generator", "-replace(@.date, '-', '')"];
    const MAY_BE_ABSENT: bool = true;
}

impl Record for Imported {
    const TABLE: &str = "imported";
    const KEY: &str = "arch, problem";
}

impl Record for Rule {
    const TABLE: &str = "rules";
    const KEY: &str = "arch, position, condition, recipe";
}

/// A row that can be checked without a planner.
pub trait Checked: Sized {
    /// The row in its usual spelling and with its derived columns, or what is wrong with it.
    fn checked(self) -> Result<Self, String>;
}

fn require(holds: bool, otherwise: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(otherwise.to_owned()) }
}

fn check_timing(time_us: Option<f64>, spread: Option<f64>) -> Result<(), String> {
    require(time_us.is_none_or(|time| time > 0.0 && time.is_finite()), "a time must be above 0")?;
    require(
        spread.is_none_or(|spread| spread >= 0.0 && spread.is_finite()),
        "a spread must be 0 or more",
    )
}

fn check_regime(regime: &str) -> Result<(), String> {
    let words: Vec<_> = regime.split(' ').collect();
    let known = words.iter().zip(REGIME_WORDS).all(|(word, known)| known.contains(word));
    require(known && words.len() == 3, "a regime is memory|cache, sparse|full and strided|unit")
}

/// The key of a problem, its kind, precision and lengths, and its batch.
fn index(problem: &str) -> Result<(String, String, i64), String> {
    let key = syntax::problem_key(problem)?;
    let (transform, batch) = transform_and_batch(&key).ok_or("the problem lacks its batch")?;
    let transform = transform.to_owned();
    Ok((key, transform, batch))
}

/// Splits the key of a problem.
pub fn transform_and_batch(key: &str) -> Option<(&str, i64)> {
    let (transform, rest) = key.split_once(":batch=")?;
    Some((transform, rest.split(':').next()?.parse().ok()?))
}

pub(super) fn scheme_name(word: &str) -> Result<String, String> {
    require(!word.contains(['(', '[']), "it is the bare name of a scheme")?;
    syntax::recipe(word)
}

impl Origin {
    pub fn check_date(date: &str) -> Result<(), String> {
        let limits = b"9999-19-39";
        let fits = |(byte, limit): (u8, &u8)| (b'0'.min(*limit)..=*limit).contains(&byte);
        let is_date = date.len() == limits.len() && date.bytes().zip(limits).all(fits);
        require(is_date, "a date is written as 2026-12-25")
    }
}

impl Checked for Origin {
    fn checked(self) -> Result<Self, String> {
        require(
            !self.arch.is_empty() && !self.model.is_empty(),
            "the device needs arch and model",
        )?;
        require(self.compute_units > 0, "compute_units must be above 0")?;
        require(self.generator >= 0, "generator must be 0 or more")?;
        // It ends its line, where an editor may leave spaces.
        let date = self.date.trim_end().to_owned();
        Self::check_date(&date)?;
        Ok(Self { date, ..self })
    }
}

impl Checked for Winner {
    fn checked(self) -> Result<Self, String> {
        let (problem, transform, batch) = index(&self.problem)?;
        check_regime(&self.regime)?;
        check_timing(Some(self.time_us), Some(self.spread))?;
        check_timing(self.default_us, None)?;
        let known = ["rapid", "normal", "exhaustive"].contains(&self.effort.as_str());
        require(known, "effort is rapid, normal or exhaustive")?;
        Ok(Self { problem, transform, batch, recipe: syntax::recipe(&self.recipe)?, ..self })
    }
}

impl Checked for KernelTiming {
    fn checked(self) -> Result<Self, String> {
        check_regime(&self.regime)?;
        check_timing(Some(self.time_us), Some(self.spread))?;
        require(self.bytes > 0, "bytes must be above 0")?;
        let leaves: Result<Vec<_>, _> = self.leaves.split('|').map(syntax::recipe).collect();
        Ok(Self { leaves: leaves?.join(LEAF_SEPARATOR), ..self })
    }
}

// A measurement is a record of the past, which stays even if its recipe has lost its meaning.
impl Checked for Measurement {
    fn checked(self) -> Result<Self, String> {
        check_timing(self.time_us, self.spread)?;
        require(self.samples >= 0, "samples must be 0 or more")?;
        let texts = [&self.problem, &self.status, &self.recipe];
        require(texts.iter().all(|text| !text.is_empty()), "it needs problem, status and recipe")?;
        Ok(self)
    }
}

impl Checked for FittedCorrection {
    fn checked(self) -> Result<Self, String> {
        require(self.problems > 0 && self.measurements > 0, "its counts must be above 0")?;
        require(self.error >= 0.0 && self.error.is_finite(), "its error must be 0 or more")?;
        Ok(Self { weights: syntax::weights(&self.weights)?, ..self })
    }
}

impl Checked for Calibration {
    fn checked(self) -> Result<Self, String> {
        let figures = [self.memory_rate, self.cache_rate, self.f32_rate, self.f64_rate];
        let is_sound = |figure: f64| figure > 0.0 && figure.is_finite();
        require(figures.into_iter().chain(self.gain).all(is_sound), "its figures must be above 0")?;
        let pipelines = self.pipelines.trim_end().to_owned();
        let known = [Self::PASSED, Self::FAILED, Self::UNTRIED].contains(&pipelines.as_str());
        require(known, "pipelines is passed, failed or untried")?;
        Ok(Self { pipelines, ..self })
    }
}

// Like a measurement, it is a record of the past, so its recipe need not parse.
impl Checked for PeerTiming {
    fn checked(self) -> Result<Self, String> {
        check_timing(Some(self.peer_us), None)?;
        check_timing(Some(self.time_us), None)?;
        require(!self.peer.is_empty() && !self.recipe.is_empty(), "it needs peer and recipe")?;
        let recipe = self.recipe.trim_end().to_owned();
        Ok(Self { problem: syntax::problem_key(&self.problem)?, recipe, ..self })
    }
}

impl Checked for Imported {
    fn checked(self) -> Result<Self, String> {
        require(!self.arch.is_empty(), "arch is empty")?;
        let (problem, transform, batch) = index(&self.problem)?;
        Ok(Self { problem, transform, batch, recipe: syntax::recipe(&self.recipe)?, ..self })
    }
}

impl Checked for Rule {
    fn checked(self) -> Result<Self, String> {
        require(!self.arch.is_empty(), "arch is empty")?;
        self.condition.parse::<Condition>()?;
        Ok(Self { recipe: syntax::recipe(&self.recipe)?, ..self })
    }
}
