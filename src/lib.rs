//! Fast Fourier transforms on NVIDIA and AMD GPUs, and on the host where there is none.
//!
//! This page works up one example: finding the pitch of a sound.
//!
//! # One transform
//!
//! A [`Problem`] says what to compute, a [`Device`] where, and a [`Planner`] turns the two into a
//! [`Plan`]. Lengths are listed with the fastest-varying dimension first, and nothing is normalised.
//!
//! ```
//! use fftune::{Complex, Device, Planner, Problem};
//!
//! // 1,024 samples of a tone that goes round 50 times.
//! let tone: Vec<f32> = (0..1024).map(|at| (std::f32::consts::TAU * 50.0 * at as f32 / 1024.0).sin()).collect();
//!
//! let device = Device::open_default()?;
//! let planner = Planner::new(&device);
//! let plan = planner.plan(&Problem::r2c([1024]).build()?)?;
//!
//! // The spectrum of real data is symmetric, so only 1024 / 2 + 1 bins are stored.
//! let mut spectrum = vec![Complex::<f32>::ZERO; 513];
//! plan.transform(&tone, &mut spectrum)?;
//! assert!(spectrum[50].norm() > 500.0 && spectrum[51].norm() < 1.0);
//! # Ok::<(), fftune::Error>(())
//! ```
//!
//! # Many transforms
//!
//! That call spends its time copying. A GPU is fast when the data stays in its [`Buffer`]s, and when
//! one plan does a whole *batch*: here, every frame of a recording. A [`Runner`] only enqueues the
//! work, and reading a buffer waits for it.
//!
//! ```
//! # use fftune::{Complex, Device, Planner, Problem};
//! # let tone: Vec<f32> = (0..1024).map(|at| (std::f32::consts::TAU * 50.0 * at as f32 / 1024.0).sin()).collect();
//! # let device = Device::open_default()?;
//! # let planner = Planner::new(&device);
//! let recording = device.upload(&tone.repeat(100))?;
//! let mut spectra = device.zeros::<Complex<f32>>(513 * 100)?;
//!
//! // The scale turns each bin into the amplitude of its tone.
//! let frames = Problem::r2c([1024]).batch(100).scale(2.0 / 1024.0).build()?;
//! let mut fft = planner.plan(&frames)?.runner()?;
//! fft.run(&recording, &mut spectra)?;
//! assert!((spectra.to_vec()?[99 * 513 + 50].norm() - 1.0).abs() < 1e-3);
//! # Ok::<(), fftune::Error>(())
//! ```
//!
//! # What is slow
//!
//! | When | Because | So |
//! |---|---|---|
//! | Making a plan | Its kernels are generated and compiled | Keep the plan, and the planner and device, which remember recent work |
//! | Every recording has another length | Each length needs a plan | Let plans [start before they are compiled](Planner::start) |
//! | A length has a large prime factor | It takes a transform of twice the length, twice | Pad to [`Planner::fastest_length`] |
//!
//! # Tuning
//!
//! There are many ways to compute a problem, and a [`Recipe`] is one of them. The planner takes the
//! fastest that a [`Database`] of measurements knows, or else estimates which that is, and
//! [`Plan::source`] says which happened. To measure your own GPU, run `tune r2c:f32:1024:batch=100`
//! once, or call the `fftune-tuner` crate. The program above then finds the winner, unchanged.

// Each of these imports only those before it. `tests/library/layers.rs` holds them to that.
mod error;

mod warnings;

mod fork;

mod cache;

mod folders;

mod description;

mod known_devices;

mod problem;

mod schemes;

mod recipe;

mod schedule;

mod model;

mod search;

mod database;

mod driver;

mod code;

mod backend;

mod device;

mod plan;

mod planner;

pub use backend::DevicePointer;
pub use database::{Database, DatabaseBuilder, Warning};
pub use device::{BackendKind, Buffer, Device, Selection, Stream, View, ViewMut};
pub use error::{Error, Result};
pub use half::{bf16, f16};
pub use num_complex::Complex;
pub use plan::{
    Argument, Element, Input, Output, Plan, Pointers, RawArgument, Runner, Source, Start,
};
pub use planner::Planner;
pub use problem::{
    ArrayType, Direction, Filters, Kind, Layout, Operand, Placement, Precision, Problem,
    ProblemBuilder, Storage, Transform,
};
pub use recipe::Recipe;

#[doc(hidden)]
pub mod internal;

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryManual;
