//! rocFFT's interface for one device.

mod description;

use crate::boundary::{announce, array, guard, invalid, lock, required, summary, unsupported};
use crate::code_cache;
use crate::handles::Handles;
use crate::planners::{self, Context};
use description::{Description, Side, Transform, check_rank, widened};
use fftune::internal::log_problem;
use fftune::{BackendKind, Error, Layout, Placement, Plan, Pointers, Result, Stream};
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int, c_void};
use std::io::Write;
use std::sync::Mutex;

/// The release of rocFFT whose interface this is, then ours.
const VERSION: &str = concat!("1.0.27.fftune-", env!("CARGO_PKG_VERSION"), "\0");
const FIELDS: &str = "fields and bricks, which spread a transform over several devices";

#[derive(Clone, Copy, Default)]
struct ExecutionInfo {
    /// The address and the size.
    work: Option<(u64, u64)>,
    stream: usize,
    /// Whether the caller asked for a load or a store callback, in vain.
    callbacks: [bool; 2],
}

static PLANS: Handles<Plan> = Handles::new();
static DESCRIPTIONS: Handles<Mutex<Description>> = Handles::new();
static INFOS: Handles<Mutex<ExecutionInfo>> = Handles::new();
/// Serialised caches that the caller has yet to free, by address.
static LENT: Mutex<BTreeMap<usize, Vec<u8>>> = Mutex::new(BTreeMap::new());

fn status(error: &Error) -> c_int {
    let Error::Invalid { field, .. } = error else { return 1 };
    match *field {
        "dimensions" => 3,
        "array type" | "itype" | "otype" => 4,
        "istride" | "ostride" => 5,
        "idist" | "odist" => 6,
        "ioffset" | "ooffset" => 7,
        "work" => 8,
        _ => 2,
    }
}

macro_rules! exports {
    ($(fn $name:ident($($argument:ident: $type:ty),* $(,)?) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            guard(stringify!($name), status, || $body)
        }
    )*};
}

exports! {
    fn rocfft_setup() {
        Ok(())
    }

    fn rocfft_cleanup() {
        planners::forget();
        Ok(())
    }

    fn rocfft_get_version_string(buffer: *mut c_char, length: usize) {
        if buffer.is_null() || length < VERSION.len() {
            return Err(invalid("buffer", format!("it must have {} bytes", VERSION.len())));
        }
        // SAFETY: the buffer has room.
        unsafe { buffer.copy_from(VERSION.as_ptr().cast(), VERSION.len()) };
        Ok(())
    }

    fn rocfft_plan_create(
        plan: Option<&mut usize>,
        placement: c_int,
        transform_type: c_int,
        precision: c_int,
        dimensions: usize,
        lengths: *const usize,
        batch: usize,
        description: usize,
    ) {
        let handle = required("plan", plan)?;
        *handle = 0;
        check_rank(dimensions)?;
        // SAFETY: there is a length for each dimension.
        let lengths = widened(required("lengths", unsafe { array(lengths, dimensions) })?);
        let transform = Transform { placement, transform_type, precision, lengths, batch };
        let problem = match description {
            0 => Description::default().problem(&transform),
            _ => lock(&*DESCRIPTIONS.get(description)?).problem(&transform),
        }?;
        log_problem(&problem);
        let plan = Context::current(&[BackendKind::Hip, BackendKind::Cuda])?.plan(&problem)?;
        announce(&plan);
        *handle = PLANS.add(plan)?;
        Ok(())
    }

    fn rocfft_plan_destroy(plan: usize) {
        PLANS.remove(plan)
    }

    fn rocfft_plan_get_work_buffer_size(plan: usize, bytes: Option<&mut usize>) {
        *required("size", bytes)? = PLANS.get(plan)?.work_bytes() as usize;
        Ok(())
    }

    fn rocfft_plan_get_print(plan: usize) {
        let plan = PLANS.get(plan)?;
        let printed = writeln!(std::io::stdout(), "{}\nwork buffer: {} bytes", summary(&plan), plan.work_bytes());
        printed.map_err(|error| Error::Device(format!("cannot print: {error}")))
    }

    fn rocfft_execute(plan: usize, input: *const usize, output: *const usize, info: usize) {
        let info = if info == 0 { ExecutionInfo::default() } else { *lock(&*INFOS.get(info)?) };
        // SAFETY: the caller vouches for the arrays, the buffers and the stream.
        unsafe { execute(&*PLANS.get(plan)?, input, output, info) }
    }

    fn rocfft_plan_description_create(description: Option<&mut usize>) {
        let handle = required("description", description)?;
        DESCRIPTIONS.add(Mutex::default()).map(|added| *handle = added)
    }

    fn rocfft_plan_description_destroy(description: usize) {
        DESCRIPTIONS.remove(description)
    }

    fn rocfft_plan_description_set_scale_factor(description: usize, scale: f64) {
        if !scale.is_finite() {
            return Err(invalid("scale", format!("{scale} is not finite")));
        }
        lock(&*DESCRIPTIONS.get(description)?).scale = Some(scale);
        Ok(())
    }

    fn rocfft_plan_description_set_data_layout(
        description: usize,
        input_type: c_int,
        output_type: c_int,
        input_offsets: *const usize,
        output_offsets: *const usize,
        input_rank: usize,
        input_strides: *const usize,
        input_distance: usize,
        output_rank: usize,
        output_strides: *const usize,
        output_distance: usize,
    ) {
        let description = DESCRIPTIONS.get(description)?;
        let mut description = lock(&description);
        // SAFETY: the caller vouches for the arrays.
        (description.input, description.output) = unsafe {(
            Side::read(input_type, input_offsets, input_rank, input_strides, input_distance)?,
            Side::read(output_type, output_offsets, output_rank, output_strides, output_distance)?,
        )};
        Ok(())
    }

    fn rocfft_plan_description_set_comm(description: usize, communicator_type: c_int) {
        match communicator_type {
            0 => DESCRIPTIONS.get(description).map(drop),
            _ => refuse(description, "communicators, which spread a transform over processes"),
        }
    }

    fn rocfft_plan_description_add_infield(description: usize) {
        refuse(description, FIELDS)
    }

    fn rocfft_plan_description_add_outfield(description: usize) {
        refuse(description, FIELDS)
    }

    fn rocfft_field_create() { Err(unsupported(FIELDS)) }
    fn rocfft_field_destroy() { Err(unsupported(FIELDS)) }
    fn rocfft_field_add_brick() { Err(unsupported(FIELDS)) }
    fn rocfft_brick_create() { Err(unsupported(FIELDS)) }
    fn rocfft_brick_destroy() { Err(unsupported(FIELDS)) }

    fn rocfft_execution_info_create(info: Option<&mut usize>) {
        let handle = required("info", info)?;
        INFOS.add(Mutex::default()).map(|added| *handle = added)
    }

    fn rocfft_execution_info_destroy(info: usize) {
        INFOS.remove(info)
    }

    fn rocfft_execution_info_set_work_buffer(info: usize, work: usize, bytes: usize) {
        let info = INFOS.get(info)?;
        if work == 0 && bytes > 0 {
            return Err(invalid("work", "the pointer is null"));
        }
        lock(&info).work = (work != 0).then_some((work as u64, bytes as u64));
        Ok(())
    }

    fn rocfft_execution_info_set_stream(info: usize, stream: usize) {
        lock(&*INFOS.get(info)?).stream = stream;
        Ok(())
    }

    fn rocfft_execution_info_set_load_callback(info: usize, functions: Option<&usize>) {
        set_callback(info, 0, functions)
    }

    fn rocfft_execution_info_set_store_callback(info: usize, functions: Option<&usize>) {
        set_callback(info, 1, functions)
    }

    fn rocfft_cache_serialize(buffer: Option<&mut usize>, length: Option<&mut usize>) {
        let (buffer, length) = (required("buffer", buffer)?, required("length", length)?);
        let serialized = code_cache::serialize();
        (*buffer, *length) = (serialized.as_ptr() as usize, serialized.len());
        lock(&LENT).insert(*buffer, serialized);
        Ok(())
    }

    fn rocfft_cache_buffer_free(buffer: usize) {
        match lock(&LENT).remove(&buffer) {
            None if buffer != 0 => Err(invalid("buffer", "it is freed, or not from rocfft_cache_serialize")),
            _ => Ok(()),
        }
    }

    fn rocfft_cache_deserialize(buffer: *const u8, length: usize) {
        // SAFETY: the caller vouches for the buffer.
        if let Some(serialized @ [_, ..]) = unsafe { array(buffer, length) } {
            code_cache::remember(code_cache::parse(serialized)?);
            planners::devices().iter().for_each(code_cache::offer_to);
        }
        Ok(())
    }
}

fn refuse(description: usize, what: &'static str) -> Result<()> {
    lock(&*DESCRIPTIONS.get(description)?).refused = Some(what);
    Err(unsupported(what))
}

/// A null function clears the callback.
fn set_callback(info: usize, side: usize, functions: Option<&usize>) -> Result<()> {
    let info = INFOS.get(info)?;
    let mut info = lock(&info);
    info.callbacks[side] = functions.is_some_and(|first| *first != 0);
    refuse_callback(info.callbacks[side])
}

fn refuse_callback(is_wanted: bool) -> Result<()> {
    if is_wanted { Err(unsupported("callbacks given as function pointers")) } else { Ok(()) }
}

unsafe fn execute(
    plan: &Plan,
    input: *const usize,
    output: *const usize,
    info: ExecutionInfo,
) -> Result<()> {
    refuse_callback(info.callbacks.contains(&true))?;
    let planes = |name, pointers, layout: &Layout| -> Result<[u64; 2]> {
        // SAFETY: the caller gives a pointer for each plane.
        let given: &[usize] =
            required(name, unsafe { array(pointers, layout.array_type().planes()) })?;
        Ok([0, 1].map(|plane| given.get(plane).map_or(0, |pointer| *pointer as u64)))
    };
    let input = planes("input", input, plan.problem().input())?;
    let output = match plan.problem().placement() {
        Placement::InPlace => input,
        Placement::OutOfPlace => planes("output", output, plan.problem().output())?,
    };
    // SAFETY: the caller vouches for the stream.
    let stream = unsafe { Stream::from_raw(plan.device(), info.stream as *mut c_void) };
    // SAFETY: the caller vouches for the buffers, and each branch below gives enough work memory.
    let run = |work| unsafe {
        plan.execute_raw(&Pointers { input, output, work, ..Pointers::default() }, &stream)
    };
    match (info.work, plan.work_bytes()) {
        (_, 0) => run(0),
        (Some((work, bytes)), needed) if bytes >= needed => run(work),
        (Some((_, bytes)), needed) => {
            Err(invalid("work", format!("it has {bytes} bytes, and needs {needed}")))
        }
        (None, _) => {
            let work = plan.work_buffer()?;
            run(work.pointer()).and(stream.synchronize())
        }
    }
}
