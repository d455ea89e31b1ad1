//! The exported functions. Each call that takes a handle is here, even if we never serve it: when
//! this library is preloaded, a missing one would hand our handle to the vendor's library.

use super::Dialect::{Amd, Nvidia};
use super::delegate::Delegate;
use super::request::{Request, StatedType, Type};
use super::{
    CALLBACKS, HANDLES, SEVERAL_GPUS, check_plan_property, execution_status, made_by, serve, status,
};
use crate::boundary::{Out, array, export, invalid, required, unsupported};
use crate::vendor::Object;
use fftune::{Kind, Precision};
use std::ffi::c_int;

/// The call of this name on a handle of the vendor's, with these further arguments.
macro_rules! same_call {
    ($name:expr, $($argument:expr),*) => {
        // SAFETY: the arguments are the caller's, for the function of this name.
        |object: &Object| unsafe { object.library.call($name, (object.handle, $($argument,)*)) }
    };
}

/// Exports a function whose first argument is a handle. `ours` is what we do with that handle.
/// If the vendor serves it, it gets the same call, and then `after` is done.
macro_rules! on_handle {
    (
        $dialect:ident: $handle:ty, $name:expr, $status:ident, ($($argument:ident: $type:ty),*)
        $ours:expr $(, after $after:expr)?
    ) => {
        export!($name, $status, $dialect.bypass(Some(plan as usize)), (plan: $handle, $($argument: $type),*) {
            serve(plan as usize, $ours, |delegate| {
                same_call!($name, $($argument),*)(&delegate.object)
                $(.and_then(|()| $after(delegate)))?
            })
        });
    };
}

/// The calls that take the same description of a transform, which `$request` reads: with a new
/// handle, with the caller's, for the work size with a handle, and for the work size without.
macro_rules! planning {
    ($prefix:literal, $dialect:ident: $handle:ty, $form:literal, ($($argument:ident: $type:ty),*) $request:block) => {
        export!(concat!($prefix, "Plan", $form), status, $dialect.bypass(None), (plan: Out<$handle>, $($argument: $type),*) {
            plan.set("plan", 0)?;
            let make = same_call!(concat!($prefix, "MakePlan", $form), $($argument,)* &mut 0usize);
            $dialect.plan($request, make).map(|handle| plan.offer(handle as $handle))
        });
        export!(concat!($prefix, "Estimate", $form), status, $dialect.bypass(None), ($($argument: $type,)* bytes: Out<usize>) {
            $dialect.foresee(None, $request, bytes, same_call!(concat!($prefix, "GetSize", $form), $($argument,)* bytes))
        });
        planning!(@two_steps $dialect: $handle, [concat!($prefix, "MakePlan", $form), concat!($prefix, "GetSize", $form)],
            bytes, ($($argument: $type,)* bytes: Out<usize>) $request);
    };
    (@two_steps $dialect:ident: $handle:ty, [$make:expr, $size:expr], $bytes:ident, ($($argument:ident: $type:ty),*) $request:block) => {
        export!($make, status, $dialect.bypass(Some(plan as usize)), (plan: $handle, $($argument: $type),*) {
            serve(
                plan as usize,
                |ours| ours.make($request?).map(|made| $bytes.offer(made as usize)),
                |delegate| made_by(delegate, same_call!($make, $($argument),*)),
            )
        });
        export!($size, status, $dialect.bypass(Some(plan as usize)), (plan: $handle, $($argument: $type),*) {
            $dialect.foresee(Some(plan as usize), $request, $bytes, same_call!($size, $($argument),*))
        });
    };
}

macro_rules! interface {
    ($prefix:literal, $dialect:ident: $handle:ty) => {
        planning!($prefix, $dialect: $handle, "1d", (length: c_int, number: c_int, batch: c_int) {
            Request::packed(&[length], number, batch)
        });
        planning!($prefix, $dialect: $handle, "2d", (slow: c_int, fast: c_int, number: c_int) {
            Request::packed(&[slow, fast], number, 1)
        });
        planning!($prefix, $dialect: $handle, "3d", (slow: c_int, middle: c_int, fast: c_int, number: c_int) {
            Request::packed(&[slow, middle, fast], number, 1)
        });
        planning!($prefix, $dialect: $handle, "Many", (
            rank: c_int, lengths: *const c_int,
            inembed: *const c_int, istride: c_int, idist: c_int,
            onembed: *const c_int, ostride: c_int, odist: c_int,
            number: c_int, batch: c_int
        ) {
            let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
            // SAFETY: the caller vouches for the arrays.
            unsafe { Request::many(rank, lengths, sides, StatedType::Numbered(number), batch) }
        });
        planning!(@two_steps $dialect: $handle, [concat!($prefix, "MakePlanMany64"), concat!($prefix, "GetSizeMany64")], bytes, (
            rank: c_int, lengths: *const i64,
            inembed: *const i64, istride: i64, idist: i64,
            onembed: *const i64, ostride: i64, odist: i64,
            number: c_int, batch: i64, bytes: Out<usize>
        ) {
            let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
            // SAFETY: the caller vouches for the arrays.
            unsafe { Request::many(rank, lengths, sides, StatedType::Numbered(number), batch) }
        });
        planning!(@two_steps $dialect: $handle, [concat!($prefix, "XtMakePlanMany"), concat!($prefix, "XtGetSizeMany")], bytes, (
            rank: c_int, lengths: *const i64,
            inembed: *const i64, istride: i64, idist: i64, input_type: c_int,
            onembed: *const i64, ostride: i64, odist: i64, output_type: c_int,
            batch: i64, bytes: Out<usize>, execution_type: c_int
        ) {
            let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
            let types = StatedType::OfData([input_type, output_type, execution_type]);
            // SAFETY: the caller vouches for the arrays.
            unsafe { Request::many(rank, lengths, sides, types, batch) }
        });

        interface!(@execute $prefix "ExecC2C", $dialect: $handle, Some(Type::plain(Kind::C2c, Precision::F32)), direction);
        interface!(@execute $prefix "ExecR2C", $dialect: $handle, Some(Type::plain(Kind::R2c, Precision::F32)));
        interface!(@execute $prefix "ExecC2R", $dialect: $handle, Some(Type::plain(Kind::C2r, Precision::F32)));
        interface!(@execute $prefix "ExecZ2Z", $dialect: $handle, Some(Type::plain(Kind::C2c, Precision::F64)), direction);
        interface!(@execute $prefix "ExecD2Z", $dialect: $handle, Some(Type::plain(Kind::R2c, Precision::F64)));
        interface!(@execute $prefix "ExecZ2D", $dialect: $handle, Some(Type::plain(Kind::C2r, Precision::F64)));
        interface!(@execute $prefix "XtExec", $dialect: $handle, None, direction);

        export!(concat!($prefix, "Create"), status, $dialect.bypass(None), (plan: Out<$handle>) {
            plan.set("plan", 0)?;
            Ok(plan.offer($dialect.create()? as $handle))
        });
        export!(concat!($prefix, "Destroy"), status, $dialect.bypass(Some(plan as usize)), (plan: $handle) {
            if $dialect.is_null(plan as usize) { Ok(()) } else { Ok(HANDLES.remove(plan as usize)?) }
        });
        export!(concat!($prefix, "GetVersion"), status, $dialect.bypass(None), (version: Out<c_int>) {
            Ok(version.set("version", $dialect.release().1)?)
        });
        export!(concat!($prefix, "GetProperty"), status, $dialect.bypass(None), (property: c_int, value: Out<c_int>) {
            Ok(value.set("value", $dialect.property(property)?)?)
        });

        on_handle!($dialect: $handle, concat!($prefix, "SetStream"), status, (stream: usize)
            |ours| Ok(ours.stream = stream));
        on_handle!($dialect: $handle, concat!($prefix, "SetAutoAllocation"), status, (is_on: c_int)
            |ours| Ok(ours.allocates_work = is_on != 0));
        on_handle!($dialect: $handle, concat!($prefix, "GetSize"), status, (bytes: Out<usize>)
            |ours| bytes.set("workSize", ours.work_bytes() as usize),
            after Delegate::work_size_was_told);
        export!(concat!($prefix, "SetWorkArea"), status, $dialect.bypass(Some(plan as usize)), (plan: $handle, area: u64) {
            serve(plan as usize, |ours| Ok(ours.work.use_callers(area)), |delegate| delegate.set_work_area(area))
        });
        export!(concat!($prefix, "XtSetWorkArea"), status, $dialect.bypass(Some(plan as usize)), (plan: $handle, areas: *const u64) {
            // SAFETY: there is an area for each GPU, so at least one.
            let first = required("workArea", unsafe { array(areas, 1) })?[0];
            serve(plan as usize, |ours| Ok(ours.work.use_callers(first)), |delegate| match delegate.is_spread {
                true => same_call!(concat!($prefix, "XtSetWorkArea"), areas)(&delegate.object),
                false => delegate.set_work_area(first),
            })
        });

        // A null function clears the callback.
        on_handle!($dialect: $handle, concat!($prefix, "XtSetCallback"), status, (functions: usize, kind: c_int, data: usize)
            |ours| ours.set_callback(kind, functions != 0), after Delegate::settle_work);
        on_handle!($dialect: $handle, concat!($prefix, "XtClearCallback"), status, (kind: c_int)
            |ours| ours.set_callback(kind, false), after Delegate::settle_work);
        interface!(@compiled_callback concat!($prefix, "XtSetJITCallback"), $dialect: $handle);
        interface!(@lack $prefix, $dialect: $handle, CALLBACKS, "XtSetCallbackSharedSize" (kind: c_int, bytes: usize));

        interface!(@spread $prefix, $dialect: $handle, "XtSetGPUs" (count: c_int, devices: usize));
        interface!(@lack $prefix, $dialect: $handle, SEVERAL_GPUS,
            "XtMalloc" (descriptor: usize, format: c_int)
            "XtMemcpy" (to: usize, from: usize, kind: c_int)
            "XtQueryPlan" (answer: usize, query: c_int)
            "XtExecDescriptor" (input: usize, output: usize, direction: c_int)
            "XtExecDescriptorC2C" (input: usize, output: usize, direction: c_int)
            "XtExecDescriptorZ2Z" (input: usize, output: usize, direction: c_int)
            "XtExecDescriptorR2C" (input: usize, output: usize)
            "XtExecDescriptorC2R" (input: usize, output: usize)
            "XtExecDescriptorD2Z" (input: usize, output: usize)
            "XtExecDescriptorZ2D" (input: usize, output: usize));
        export!(concat!($prefix, "XtFree"), status, $dialect.bypass(None), (descriptor: usize) {
            let library = $dialect.interface().take_over_for_caller(unsupported(SEVERAL_GPUS))?;
            // SAFETY: the argument is the caller's, and only the vendor makes descriptors.
            unsafe { library.call(concat!($prefix, "XtFree"), (descriptor,)) }
        });
    };
    (@execute $prefix:literal $name:literal, $dialect:ident: $handle:ty, $called_as:expr $(, $direction:ident)?) => {
        on_handle!($dialect: $handle, concat!($prefix, $name), execution_status, (input: u64, output: u64 $(, $direction: c_int)?)
            // SAFETY: the caller vouches for the buffers, the work area and the stream.
            |ours| unsafe { ours.execute($called_as, [input, output], [$($direction,)? 0][0]) });
    };
    (@compiled_callback $name:expr, $dialect:ident: $handle:ty) => {
        on_handle!($dialect: $handle, $name, status, (symbol: usize, code: usize, bytes: usize, kind: c_int, data: usize)
            |ours| ours.set_callback(kind, code != 0));
    };
    (@spread $prefix:literal, $dialect:ident: $handle:ty, $($name:literal $arguments:tt)*) => {
        $(on_handle!($dialect: $handle, concat!($prefix, $name), status, $arguments
            |ours| ours.refuse_several_gpus(), after Delegate::was_spread);)*
    };
    (@lack $prefix:literal, $dialect:ident: $handle:ty, $what:expr, $($name:literal $arguments:tt)*) => {
        $(on_handle!($dialect: $handle, concat!($prefix, $name), status, $arguments |_| Err(unsupported($what)));)*
    };
}

interface!("cufft", Nvidia: c_int);
interface!(@compiled_callback "__cufftXtSetJITCallback_12_7", Nvidia: c_int);
on_handle!(Nvidia: c_int, "cufftSetPlanPropertyInt64", status, (property: c_int, value: i64) |ours| {
    check_plan_property(property)?;
    ours.properties.insert(property, value);
    Ok(())
});
on_handle!(Nvidia: c_int, "cufftGetPlanPropertyInt64", status, (property: c_int, value: Out<i64>) |ours| {
    check_plan_property(property)?;
    value.set("value", ours.properties.get(&property).copied().unwrap_or(0))
});
on_handle!(Nvidia: c_int, "cufftResetPlanProperty", status, (property: c_int) |ours| {
    ours.properties.remove(&property);
    check_plan_property(property)
});
on_handle!(Nvidia: c_int, "cufftXtSetWorkAreaPolicy", status, (policy: c_int, bytes: *const usize) |ours| {
    // SAFETY: the caller vouches for the pointer.
    let limit = unsafe { array(bytes, 1) }.map_or(0, |limit| limit[0]);
    ours.set_work_policy(policy, limit)
}, after Delegate::settle_work);
// Only cuFFTW calls this, and no header declares it. More words than it can take are passed on.
on_handle!(Nvidia: c_int, "cufftXtMakePlanGuru64", status, (
    a: usize, b: usize, c: usize, d: usize, e: usize, f: usize, g: usize, h: usize, i: usize,
    j: usize, k: usize, l: usize, m: usize
) |_| Err(unsupported("the guru interface")), after Delegate::plan_was_made);

interface!("hipfft", Amd: usize);
interface!(@spread "hipfft", Amd: usize,
    "MpAttachComm" (kind: c_int, communicator: usize)
    "XtSetSubformatDefault" (forward: c_int, inverse: c_int)
    "XtSetDistribution" (
        rank: c_int, input_lower: usize, input_upper: usize, output_lower: usize,
        output_upper: usize, input_strides: usize, output_strides: usize
    )
);
on_handle!(Amd: usize, "hipfftExtPlanScaleFactor", status, (scale: f64) |ours| {
    ours.expect_unmade()?;
    if !scale.is_finite() {
        return Err(invalid("scale", format!("{scale} is not finite")));
    }
    ours.scale = scale;
    Ok(())
});
