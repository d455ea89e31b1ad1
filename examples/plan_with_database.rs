//! Executes the plan that `tune` stored.
//!
//!     cargo run --release -- --lengths 65536 --db my.db
//!     cargo run --release --example plan_with_database [FILE]

use fftune::{Complex, Database, Device, Planner, Problem};
use std::error::Error;
use std::f64::consts::TAU;

const LENGTH: usize = 65536;
const FREQUENCY: usize = 440;

fn main() -> Result<(), Box<dyn Error>> {
    let database = Database::open(std::env::args_os().nth(1).unwrap_or("my.db".into()));
    let device = Device::open_default()?;
    let problem = Problem::c2c([LENGTH as u64]).build()?;
    let plan = Planner::new(&device).database(database.clone()).plan(&problem)?;

    for warning in database.warnings() {
        eprintln!("warning: {warning}");
    }
    println!("device: {} ({})", device.model(), device.arch());
    println!("problem: {problem}");
    if let Some(source) = plan.source() {
        println!("source: {source}");
    }
    println!("recipe: {}", plan.recipe());

    let tone = |time: usize| {
        let (sine, cosine) = (TAU * (FREQUENCY * time) as f64 / LENGTH as f64).sin_cos();
        Complex::new(cosine as f32, sine as f32)
    };
    let input = device.upload(&(0..LENGTH).map(tone).collect::<Vec<_>>())?;
    let mut output = device.zeros::<Complex<f32>>(LENGTH)?;
    plan.runner()?.run(&input, &mut output)?;

    // A pure tone has all of its energy in one bin.
    let mut residue = output.to_vec()?;
    residue[FREQUENCY] -= LENGTH as f32;
    let error = residue.iter().map(Complex::norm_sqr).sum::<f32>().sqrt() / LENGTH as f32;
    println!("error: {error:.1e} (bound {:.1e})", problem.error_bound());
    if f64::from(error) <= problem.error_bound() { Ok(()) } else { Err("wrong result".into()) }
}
