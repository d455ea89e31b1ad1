//! The exported functions. Each call that takes a handle is here, even if we never serve it: when
//! this library is preloaded, a missing one would hand our handle to rocFFT.

use super::description::{Description, Side, Transform, check_rank, widened};
use super::info::Info;
use super::plan::Planned;
use super::{CALLBACKS, clean_up_vendor, status, take_over};
use crate::boundary::{Out, Outcome, array, export, invalid, lock, required, summary, unsupported};
use crate::handles::Handles;
use crate::vendor::{Object, ROCFFT};
use crate::{code_cache, planners};
use fftune::Error;
use std::collections::BTreeMap;
use std::ffi::{c_char, c_int};
use std::io::Write;
use std::sync::Mutex;

/// The release of rocFFT whose interface this is, then ours.
const VERSION: &str = concat!("1.0.27.fftune-", env!("CARGO_PKG_VERSION"), "\0");
const FIELDS: &str = "fields and bricks, which spread a transform over several devices";
const COMMUNICATORS: &str = "communicators, which spread a transform over processes";
/// How rocFFT's own serialised cache starts.
const SQLITE_HEADING: &[u8] = b"SQLite format 3\0";

static PLANS: Handles<Planned> = Handles::new();
static DESCRIPTIONS: Handles<Mutex<Description>> = Handles::new();
static INFOS: Handles<Mutex<Info>> = Handles::new();
/// Serialised caches that the caller has yet to free, by address.
static LENT: Mutex<BTreeMap<usize, Vec<u8>>> = Mutex::new(BTreeMap::new());

/// Exports each function. Where a body names `|same_call|`, that is the same call on an object of
/// rocFFT's, which takes the place of the first argument.
macro_rules! exports {
    ($(fn $name:ident $arguments:tt $(|$same_call:ident|)? {$($body:tt)*})*) => {
        $(exports!(@one $name $arguments $($same_call)? {$($body)*});)*
    };
    (@one $name:ident $arguments:tt $body:block) => {
        export!(stringify!($name), status, ROCFFT.reentered(), $arguments $body);
    };
    (@one $name:ident ($handle:ident: usize $(, $argument:ident: $type:ty)* $(,)?) $same_call:ident $body:block) => {
        exports!(@one $name ($handle: usize $(, $argument: $type)*) {
            // SAFETY: the arguments are the caller's, for the function of this name.
            let $same_call = |object: &Object| unsafe {
                object.library.call(stringify!($name), (object.handle, $($argument,)*))
            };
            $body
        });
    };
}

/// Exports functions whose objects are all rocFFT's own. `$is_idle` says when there is nothing to do.
macro_rules! fields_and_bricks {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $(unless $is_idle:expr)?;)*) => {
        exports! {$(fn $name($($argument: $type),*) {
            $(if $is_idle {
                return Ok(());
            })?
            let library = take_over(unsupported(FIELDS))?;
            // SAFETY: the arguments are the caller's, for the function of this name.
            unsafe { library.call(stringify!($name), ($($argument,)*)) }
        })*}
    };
}

fields_and_bricks! {
    fn rocfft_field_create(field: usize);
    fn rocfft_field_destroy(field: usize) unless field == 0;
    fn rocfft_field_add_brick(field: usize, brick: usize);
    fn rocfft_brick_create(brick: usize, lower: usize, upper: usize, strides: usize, rank: usize, device: c_int);
    fn rocfft_brick_destroy(brick: usize) unless brick == 0;
}

exports! {
    fn rocfft_setup() {
        Ok(())
    }

    fn rocfft_cleanup() {
        planners::forget();
        clean_up_vendor()
    }

    fn rocfft_get_version_string(buffer: *mut c_char, length: usize) {
        if buffer.is_null() || length < VERSION.len() {
            return Err(invalid("buffer", format!("it must have {} bytes", VERSION.len())).into());
        }
        // SAFETY: the buffer has room.
        unsafe { buffer.copy_from(VERSION.as_ptr().cast(), VERSION.len()) };
        Ok(())
    }

    fn rocfft_plan_create(
        plan: Out<usize>,
        placement: c_int,
        transform_type: c_int,
        precision: c_int,
        dimensions: usize,
        lengths: *const usize,
        batch: usize,
        description: usize,
    ) {
        plan.set("plan", 0)?;
        check_rank(dimensions)?;
        // SAFETY: there is a length for each dimension.
        let lengths = widened(required("lengths", unsafe { array(lengths, dimensions) })?);
        let transform = Transform { placement, transform_type, precision, lengths, batch };
        let description = match description {
            0 => Description::default(),
            _ => lock(&*DESCRIPTIONS.get(description)?).clone(),
        };
        Ok(plan.set("plan", PLANS.add(Planned::new(transform, description)?)?)?)
    }

    fn rocfft_plan_destroy(plan: usize) {
        destroy(&PLANS, plan)
    }

    fn rocfft_plan_get_work_buffer_size(plan: usize, bytes: Out<usize>) |same_call| {
        match &*PLANS.get(plan)? {
            Planned::Ours(ours) => Ok(bytes.set("size", ours.plan.work_bytes() as usize)?),
            Planned::Vendors(plan) => same_call(&plan.object),
        }
    }

    fn rocfft_plan_get_print(plan: usize) |same_call| {
        match &*PLANS.get(plan)? {
            Planned::Ours(ours) => {
                let (summary, bytes) = (summary(&ours.plan), ours.plan.work_bytes());
                let printed = writeln!(std::io::stdout(), "{summary}\nwork buffer: {bytes} bytes");
                Ok(printed.map_err(|error| Error::Device(format!("cannot print: {error}")))?)
            }
            Planned::Vendors(plan) => same_call(&plan.object),
        }
    }

    fn rocfft_execute(plan: usize, input: *const usize, output: *const usize, info: usize) {
        let info = (info != 0).then(|| INFOS.get(info)).transpose()?;
        // SAFETY: the caller vouches for the arrays, the buffers and the stream.
        unsafe { PLANS.get(plan)?.execute([input, output], info.as_deref()) }
    }

    fn rocfft_plan_description_create(description: Out<usize>) {
        create(&DESCRIPTIONS, "description", description)
    }

    fn rocfft_plan_description_destroy(description: usize) {
        destroy(&DESCRIPTIONS, description)
    }

    fn rocfft_plan_description_set_scale_factor(description: usize, scale: f64) |same_call| {
        if !scale.is_finite() {
            return Err(invalid("scale", format!("{scale} is not finite")).into());
        }
        describe(description, same_call, |description| description.scale = Some(scale))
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
        // SAFETY: the caller vouches for the arrays.
        let sides = unsafe {(
            Side::read(input_type, input_offsets, input_rank, input_strides, input_distance)?,
            Side::read(output_type, output_offsets, output_rank, output_strides, output_distance)?,
        )};
        let description = DESCRIPTIONS.get(description)?;
        let mut description = lock(&description);
        (description.input, description.output) = sides;
        description.counterpart.as_deref().map_or(Ok(()), |counterpart| description.replay_layout(counterpart))
    }

    fn rocfft_plan_description_set_comm(description: usize, kind: c_int, communicator: usize) |same_call| {
        describe_to_vendor(description, (kind != 0).then_some(COMMUNICATORS), same_call)
    }

    fn rocfft_plan_description_add_infield(description: usize, field: usize) |same_call| {
        describe_to_vendor(description, Some(FIELDS), same_call)
    }

    fn rocfft_plan_description_add_outfield(description: usize, field: usize) |same_call| {
        describe_to_vendor(description, Some(FIELDS), same_call)
    }

    // These two came with the callback's data before the size, and later without. The word too
    // many is passed on unread.
    fn rocfft_plan_description_set_load_callback(
        description: usize, symbol: usize, code: usize, code_bytes: usize, fifth: usize, sixth: usize,
    ) |same_call| {
        describe_to_vendor(description, (code != 0).then_some(CALLBACKS), same_call)
    }

    fn rocfft_plan_description_set_store_callback(
        description: usize, symbol: usize, code: usize, code_bytes: usize, fifth: usize, sixth: usize,
    ) |same_call| {
        describe_to_vendor(description, (code != 0).then_some(CALLBACKS), same_call)
    }

    fn rocfft_execution_info_create(info: Out<usize>) {
        create(&INFOS, "info", info)
    }

    fn rocfft_execution_info_destroy(info: usize) {
        destroy(&INFOS, info)
    }

    fn rocfft_execution_info_set_work_buffer(info: usize, work: u64, bytes: u64) {
        let info = INFOS.get(info)?;
        if work == 0 && bytes > 0 {
            return Err(invalid("work", "the pointer is null").into());
        }
        lock(&info).work = (work != 0).then_some((work, bytes));
        Ok(())
    }

    fn rocfft_execution_info_set_stream(info: usize, stream: usize) {
        lock(&*INFOS.get(info)?).stream = stream;
        Ok(())
    }

    fn rocfft_execution_info_set_load_callback(
        info: usize, functions: Option<&usize>, data: usize, shared_bytes: usize,
    ) |same_call| {
        lock(&*INFOS.get(info)?).set_callback(0, is_function(functions), same_call)
    }

    fn rocfft_execution_info_set_store_callback(
        info: usize, functions: Option<&usize>, data: usize, shared_bytes: usize,
    ) |same_call| {
        lock(&*INFOS.get(info)?).set_callback(1, is_function(functions), same_call)
    }

    fn rocfft_execution_info_set_load_callback_data(info: usize, data: usize, count: usize) |same_call| {
        lock(&*INFOS.get(info)?).forward(data != 0, same_call)
    }

    fn rocfft_execution_info_set_store_callback_data(info: usize, data: usize, count: usize) |same_call| {
        lock(&*INFOS.get(info)?).forward(data != 0, same_call)
    }

    fn rocfft_cache_serialize(buffer: Out<usize>, length: Out<usize>) {
        let serialized = code_cache::serialize(&planners::devices());
        let address = serialized.as_ptr() as usize;
        length.set("length", serialized.len())?;
        buffer.set("buffer", address)?;
        lock(&LENT).insert(address, serialized);
        Ok(())
    }

    fn rocfft_cache_buffer_free(buffer: usize) {
        if lock(&LENT).remove(&buffer).is_none() && buffer != 0 {
            return Err(invalid("buffer", "it is freed, or not from rocfft_cache_serialize").into());
        }
        Ok(())
    }

    fn rocfft_cache_deserialize(buffer: *const u8, length: usize) {
        // SAFETY: the caller vouches for the buffer.
        let serialized = unsafe { array(buffer, length) }.unwrap_or_default();
        // A cache that the program saved from rocFFT is of no use to us, but it is no mistake.
        if !serialized.is_empty() && !serialized.starts_with(SQLITE_HEADING) {
            code_cache::remember(code_cache::parse(serialized)?);
            planners::devices().iter().for_each(code_cache::offer_to);
        }
        Ok(())
    }
}

fn create<T: Default>(handles: &Handles<T>, name: &'static str, handle: Out<usize>) -> Outcome {
    handle.set(name, 0)?;
    Ok(handle.set(name, handles.add(T::default())?)?)
}

/// As with `free`, null is nothing to destroy.
fn destroy<T>(handles: &Handles<T>, handle: usize) -> Outcome {
    if handle == 0 { Ok(()) } else { Ok(handles.remove(handle)?) }
}

/// A null array or a null function clears a callback.
fn is_function(functions: Option<&usize>) -> bool {
    functions.is_some_and(|first| *first != 0)
}

/// Makes a setting that we have.
fn describe(
    description: usize,
    same_call: impl FnOnce(&Object) -> Outcome,
    set: impl FnOnce(&mut Description),
) -> Outcome {
    let description = DESCRIPTIONS.get(description)?;
    let mut description = lock(&description);
    set(&mut description);
    description.counterpart.as_deref().map_or(Ok(()), same_call)
}

/// Makes a setting that only rocFFT has. Without `what`, the call only clears it.
fn describe_to_vendor(
    description: usize,
    what: Option<&'static str>,
    same_call: impl FnOnce(&Object) -> Outcome,
) -> Outcome {
    match what {
        Some(what) => same_call(lock(&*DESCRIPTIONS.get(description)?).hand_over(what)?),
        None => describe(description, same_call, |_| ()),
    }
}
