//! The exported functions. Each call that takes a handle is here, even if only to fail: when this
//! library is preloaded, a missing one would hand our handle to the vendor's library.

use super::handle::Handle;
use super::request::{Request, type_numbered, type_of_data};
use super::{AMD, HANDLES, NVIDIA, execution_status, refuse, status, with_handle};
use crate::boundary::{guard, invalid, required, unsupported};
use fftune::{Kind, Precision};
use std::ffi::c_int;
use std::sync::Mutex;

const SEVERAL_GPUS: &str = "transforms over several GPUs";
const CALLBACKS: &str = "callbacks given as function pointers or compiled code";

/// Exports `$prefix$name`. Arguments that a function does not look at need not be declared.
macro_rules! export {
    ($prefix:literal $name:literal, $status:ident, ($($argument:ident: $type:ty),*) $body:block) => {
        const _: () = {
            #[unsafe(export_name = concat!($prefix, $name))]
            unsafe extern "C" fn function($($argument: $type),*) -> c_int {
                guard(concat!($prefix, $name), $status, || $body)
            }
        };
    };
}

/// The calls that take the same description of a transform: with a new handle, with the caller's,
/// for the work size with a handle, and for the work size without.
macro_rules! planning {
    ($prefix:literal, $vendor:ident, $handle:ty, $names:tt, $($rest:tt)*) => {
        planning!(@each $prefix, $vendor, $handle, $names, {$($rest)*});
    };
    (@each $prefix:literal, $vendor:ident, $handle:ty, [$($call:ident $name:literal),*], $rest:tt) => {
        $(planning!(@$call $prefix $name, $vendor, $handle, $rest);)*
    };
    (@plan $prefix:literal $name:literal, $vendor:ident, $handle:ty, {($($argument:ident: $type:ty),*) $request:block}) => {
        export!($prefix $name, status, (plan: Option<&mut $handle>, $($argument: $type),*) {
            let plan = required("plan", plan)?;
            *plan = 0;
            $vendor.plan($request).map(|handle| *plan = handle as $handle)
        });
    };
    (@estimate $prefix:literal $name:literal, $vendor:ident, $handle:ty, {($($argument:ident: $type:ty),*) $request:block}) => {
        export!($prefix $name, status, ($($argument: $type,)* work_bytes: Option<&mut usize>) {
            $vendor.estimate($request, work_bytes)
        });
    };
    (@$call:ident $prefix:literal $name:literal, $vendor:ident, $handle:ty, {($($argument:ident: $type:ty),*) $request:block}) => {
        export!($prefix $name, status, (plan: $handle, $($argument: $type,)* work_bytes: Option<&mut usize>) {
            $vendor.$call(plan as usize, $request, work_bytes)
        });
    };
}

macro_rules! interface {
    ($prefix:literal, $vendor:ident, $handle:ty) => {
        planning!($prefix, $vendor, $handle,
            [plan "Plan1d", make "MakePlan1d", size "GetSize1d", estimate "Estimate1d"],
            (length: c_int, number: c_int, batch: c_int) {
                Request::packed(&[length], type_numbered(number), batch)
            });
        planning!($prefix, $vendor, $handle,
            [plan "Plan2d", make "MakePlan2d", size "GetSize2d", estimate "Estimate2d"],
            (slow: c_int, fast: c_int, number: c_int) {
                Request::packed(&[slow, fast], type_numbered(number), 1)
            });
        planning!($prefix, $vendor, $handle,
            [plan "Plan3d", make "MakePlan3d", size "GetSize3d", estimate "Estimate3d"],
            (slow: c_int, middle: c_int, fast: c_int, number: c_int) {
                Request::packed(&[slow, middle, fast], type_numbered(number), 1)
            });
        interface!(@many $prefix, $vendor, $handle, c_int,
            [plan "PlanMany", make "MakePlanMany", size "GetSizeMany", estimate "EstimateMany"]);
        interface!(@many $prefix, $vendor, $handle, i64, [make "MakePlanMany64", size "GetSizeMany64"]);
        interface!(@xt $prefix "XtMakePlanMany", $vendor.make, $handle);
        interface!(@xt $prefix "XtGetSizeMany", $vendor.size, $handle);

        interface!(@execute $prefix "ExecC2C", $handle, Some((Kind::C2c, Precision::F32)), direction);
        interface!(@execute $prefix "ExecR2C", $handle, Some((Kind::R2c, Precision::F32)));
        interface!(@execute $prefix "ExecC2R", $handle, Some((Kind::C2r, Precision::F32)));
        interface!(@execute $prefix "ExecZ2Z", $handle, Some((Kind::C2c, Precision::F64)), direction);
        interface!(@execute $prefix "ExecD2Z", $handle, Some((Kind::R2c, Precision::F64)));
        interface!(@execute $prefix "ExecZ2D", $handle, Some((Kind::C2r, Precision::F64)));
        interface!(@execute $prefix "XtExec", $handle, None, direction);

        export!($prefix "Create", status, (plan: Option<&mut $handle>) {
            let plan = required("plan", plan)?;
            HANDLES.add(Mutex::new(Handle::new())).map(|handle| *plan = handle as $handle)
        });
        export!($prefix "Destroy", status, (plan: $handle) { HANDLES.remove(plan as usize) });
        export!($prefix "GetSize", status, (plan: $handle, work_bytes: Option<&mut usize>) {
            let bytes = with_handle(plan as usize, |handle| handle.work_bytes())?;
            required("workSize", work_bytes).map(|work_bytes| *work_bytes = bytes as usize)
        });
        interface!(@set $prefix "SetStream", $handle, |handle, stream: usize| handle.stream = stream);
        interface!(@set $prefix "SetWorkArea", $handle, |handle, work: usize| handle.set_work_area(work as u64));
        interface!(@set $prefix "SetAutoAllocation", $handle, |handle, on: c_int| handle.allocates_work = on != 0);
        export!($prefix "GetVersion", status, (version: Option<&mut c_int>) {
            required("version", version).map(|version| *version = $vendor.version)
        });
        export!($prefix "GetProperty", status, (property: c_int, value: Option<&mut c_int>) {
            *required("value", value)? = $vendor.property(property)?;
            Ok(())
        });
        export!($prefix "XtClearCallback", status, (plan: $handle) {
            with_handle(plan as usize, |handle| {
                handle.refused.take_if(|what| *what == CALLBACKS);
                Ok(())
            })
        });

        interface!(@refuse $prefix, $handle, CALLBACKS, "XtSetCallback");
        interface!(@refuse $prefix, $handle, SEVERAL_GPUS, "XtSetGPUs");
        interface!(@lack $prefix, CALLBACKS, "XtSetCallbackSharedSize");
        interface!(@lack $prefix, SEVERAL_GPUS, "XtMalloc" "XtMemcpy" "XtFree" "XtSetWorkArea" "XtQueryPlan"
            "XtExecDescriptor" "XtExecDescriptorC2C" "XtExecDescriptorR2C" "XtExecDescriptorC2R"
            "XtExecDescriptorZ2Z" "XtExecDescriptorD2Z" "XtExecDescriptorZ2D");
    };
    (@many $prefix:literal, $vendor:ident, $handle:ty, $size:ty, $names:tt) => {
        planning!($prefix, $vendor, $handle, $names, (
            rank: c_int, lengths: *const $size,
            inembed: *const $size, istride: $size, idist: $size,
            onembed: *const $size, ostride: $size, odist: $size,
            number: c_int, batch: $size
        ) {
            let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
            // SAFETY: the caller vouches for the arrays.
            unsafe { Request::many(rank, lengths, sides, type_numbered(number), batch) }
        });
    };
    (@xt $prefix:literal $name:literal, $vendor:ident.$call:ident, $handle:ty) => {
        export!($prefix $name, status, (
            plan: $handle, rank: c_int, lengths: *const i64,
            inembed: *const i64, istride: i64, idist: i64, input_type: c_int,
            onembed: *const i64, ostride: i64, odist: i64, output_type: c_int,
            batch: i64, work_bytes: Option<&mut usize>, execution_type: c_int
        ) {
            let sides = [(inembed, istride, idist), (onembed, ostride, odist)];
            let transform = type_of_data([input_type, output_type, execution_type]);
            // SAFETY: the caller vouches for the arrays.
            let request = unsafe { Request::many(rank, lengths, sides, transform, batch) };
            $vendor.$call(plan as usize, request, work_bytes)
        });
    };
    (@execute $prefix:literal $name:literal, $handle:ty, $called_as:expr $(, $direction:ident)?) => {
        export!($prefix $name, execution_status, (plan: $handle, input: usize, output: usize $(, $direction: c_int)?) {
            let (data, direction) = ([input as u64, output as u64], [$($direction,)? 0][0]);
            // SAFETY: the caller vouches for the buffers, the work area and the stream.
            with_handle(plan as usize, |handle| unsafe { handle.execute($called_as, data, direction) })
        });
    };
    (@set $prefix:literal $name:literal, $handle:ty, |$object:ident, $value:ident: $type:ty| $change:expr) => {
        export!($prefix $name, status, (plan: $handle, $value: $type) {
            with_handle(plan as usize, |$object| {
                $change;
                Ok(())
            })
        });
    };
    (@refuse $prefix:literal, $handle:ty, $what:expr, $($name:literal)*) => {
        $(export!($prefix $name, status, (plan: $handle) { refuse(plan as usize, $what) });)*
    };
    (@lack $prefix:literal, $what:expr, $($name:literal)*) => {
        $(export!($prefix $name, status, () { Err(unsupported($what)) });)*
    };
}

interface!("cufft", NVIDIA, c_int);
interface!(@refuse "", c_int, CALLBACKS, "cufftXtSetJITCallback" "__cufftXtSetJITCallback_12_7");
interface!(@lack "cufft", "policies for the work area", "XtSetWorkAreaPolicy");
interface!(@lack "cufft", "the guru interface", "XtMakePlanGuru64");
interface!(@lack "cufft", "plan properties", "SetPlanPropertyInt64" "GetPlanPropertyInt64" "ResetPlanProperty");

interface!("hipfft", AMD, usize);
interface!(@refuse "hipfft", usize, SEVERAL_GPUS, "MpAttachComm" "XtSetDistribution" "XtSetSubformatDefault");
export!("hipfft" "ExtPlanScaleFactor", status, (plan: usize, scale: f64) {
    with_handle(plan, |handle| {
        handle.expect_unmade()?;
        if !scale.is_finite() {
            return Err(invalid("scale", format!("{scale} is not finite")));
        }
        handle.scale = scale;
        Ok(())
    })
});
