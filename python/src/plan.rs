//! Planning and executing, both without the interpreter's lock.

use crate::detached::Detached;
use crate::exception;
use crate::request::Request;
use fftune::internal::devices::CapturedGraph;
use fftune::internal::methods::{DatabaseInternals, StreamInternals};
use fftune::internal::process::with_host_threads;
use fftune::{BackendKind, Result, Selection, Start, Stream};
use fftune::{Complex, Database, Device, DevicePointer, Error, Pointers, RawArgument};
use pyo3::prelude::*;
use pyo3::types::{PyComplex, PyInt};
use std::path::PathBuf;
use std::sync::Arc;

#[pyclass(frozen, module = "fftune._native")]
pub struct Planner(Detached<fftune::Planner>);

/// These files come before those that the environment names.
fn database(files: &[PathBuf]) -> Database {
    Database::builder().files(files).files(Database::environment_files()).open()
}

fn start() -> Result<Start> {
    const VARIABLE: &str = "FFTUNE_START";
    let named = std::env::var(VARIABLE).ok().filter(|name| !name.is_empty());
    named.map_or(Ok(Start::Auto), |name| name.parse()).map_err(|error| match error {
        Error::Invalid { reason, .. } => Error::Invalid { field: VARIABLE, reason },
        other => other,
    })
}

/// For a device's primary context, which is the one that the array libraries use.
pub fn open(backend: BackendKind, index: usize, files: &[PathBuf]) -> Result<fftune::Planner> {
    let device =
        Device::open(&Selection { backend: Some(backend), index: Some(index), arch: None })?;
    Ok(fftune::Planner::new(&device).start(start()?).database(database(files)))
}

#[pymethods]
impl Planner {
    #[new]
    fn new(py: Python<'_>, backend: &str, index: usize, files: Vec<PathBuf>) -> PyResult<Self> {
        py.detach(|| Ok(Self(open(backend.parse()?, index, &files)?.into()))).map_err(exception)
    }

    /// Makes it the planner of JAX's programs on its device, which is the one named.
    fn serve_xla(&self, py: Python<'_>, backend: &str, index: usize) -> PyResult<()> {
        let backend = backend.parse().map_err(exception)?;
        py.detach(|| crate::xla::plan_with(backend, index, &self.0));
        Ok(())
    }

    /// One that sees what was tuned since, and keeps the device's compiled kernels.
    fn reopened(&self, py: Python<'_>, files: Vec<PathBuf>) -> Self {
        py.detach(|| Self(self.0.clone().database(database(&files)).into()))
    }

    fn plan(&self, py: Python<'_>, request: Request, recipe: Option<&str>) -> PyResult<Plan> {
        let plan = || match recipe {
            Some(recipe) => self.0.clone().recipe(recipe.parse()?).plan(&request.problem()?),
            None => self.0.plan(&request.problem()?),
        };
        py.detach(plan).map(|plan| Plan(plan.into())).map_err(exception)
    }
}

/// An `int` is an array's address, and a `float` or a `complex` is a number.
fn argument(given: &Bound<'_, PyAny>) -> PyResult<RawArgument> {
    if given.is_instance_of::<PyInt>() {
        return given.extract().map(RawArgument::Array);
    }
    Ok(RawArgument::Number(match given.cast::<PyComplex>() {
        Ok(number) => Complex::new(number.real(), number.imag()),
        Err(_) => given.extract::<f64>()?.into(),
    }))
}

#[pyclass(frozen, module = "fftune._native")]
pub struct Plan(pub Detached<fftune::Plan>);

#[pymethods]
impl Plan {
    #[getter]
    fn problem(&self) -> String {
        self.0.problem().to_string()
    }

    #[getter]
    fn recipe(&self) -> String {
        self.0.recipe().to_string()
    }

    #[getter]
    fn source(&self) -> String {
        self.0.source().unwrap_or(fftune::Source::Given).to_string()
    }

    #[getter]
    fn work_bytes(&self) -> u64 {
        self.0.work_bytes()
    }

    /// Enqueues the transform. `memory` has the addresses of the input, the output and the work
    /// buffer, and `operands` starts with any filters.
    /// Without a `stream`, it runs on the device's default one and is waited for.
    /// `threads` is for the host. A graph that captures the call keeps `arrays` while it exists.
    fn run(
        &self,
        py: Python<'_>,
        memory: (DevicePointer, DevicePointer, DevicePointer),
        operands: Vec<Bound<'_, PyAny>>,
        stream: Option<usize>,
        threads: usize,
        arrays: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let ((input, output, work), device) = (memory, self.0.device());
        let operands = operands.iter().map(argument).collect::<PyResult<Vec<_>>>()?;
        let (pointers, must_wait) = (Pointers::new(input, output, work), stream.is_none());
        let run = || -> Result<Option<Arc<CapturedGraph>>> {
            let stream = match stream {
                // SAFETY: `_call.py` gives the current stream of the plan's device.
                Some(stream) => unsafe { Stream::from_raw(device, stream as _) },
                None => Stream::default_of(device),
            };
            // SAFETY: it made the plan from the layouts of the arrays whose addresses these are, and
            // holds them. Their library frees them in the order of this stream.
            unsafe { self.0.execute_raw_with(&pointers, &operands, &stream) }?;
            if must_wait {
                stream.synchronize()?;
            }
            if arrays.is_some() { stream.graph() } else { Ok(None) }
        };
        let graph = py.detach(|| with_host_threads(threads, run)).map_err(exception)?;
        graph.inspect(|graph| graph.keep(Arc::new(arrays)));
        Ok(())
    }
}
