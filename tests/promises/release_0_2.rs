//! What release 0.2.0 added to the API of the crate `fftune`.

use bytemuck::Pod;
use fftune::{
    Buffer, Complex, DatabaseBuilder, DevicePointer, Element, Error, Filters, Input, Kind, Layout,
    Output, Plan, Planner, Pointers, Precision, Problem, ProblemBuilder, Result, Runner, Start,
    Storage, Stream, Transform, View, ViewMut, bf16, f16,
};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::RangeBounds;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

variants!(Transform: C2c, R2c, C2r, Conv, Rconv, Dct1, Dct2, Dct3, Dct4, Dst1, Dst2, Dst3, Dst4);
variants!(Storage: Full, F16, Bf16);
variants!(Start: Compiled, Auto, Now);

implement!(
    Transform, Storage, Start, Filters:
    Clone + Debug + Eq + Hash + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static
);
implement!(Transform, Storage, Start: Copy);
implement!(Storage, Start: Default);
implement!(Transform, Start: FromStr<Err = Error>);
implement!(Transform: Display + From<Kind>);
implement!(View<'static, f32>, ViewMut<'static, f32>: Debug + Send + Sync + Unpin);
implement!(View<'static, f32>: Clone);
implement!(f16, bf16, Complex<f16>, Complex<bf16>: Element);

const _: fn(f16, bf16) -> (half::f16, half::bf16) = |first, second| (first, second);

fn _problems<Numbers: AsRef<[u64]>, Axes: AsRef<[i32]>, Sort: Into<Transform>>() {
    signatures! {
        Problem::of_lengths => fn(Sort, Numbers) -> ProblemBuilder;
        Problem::of_shape => fn(Sort, Numbers) -> ProblemBuilder;
        Problem::conv => fn(Numbers) -> ProblemBuilder;
        Problem::rconv => fn(Numbers) -> ProblemBuilder;
        Problem::transform => fn(&Problem) -> Transform;
        Problem::filters => fn(&Problem) -> Option<&Filters>;
        Problem::is_orthogonalized => fn(&Problem) -> bool;
        Problem::loops => fn(&Problem) -> &[u64];

        ProblemBuilder::axes => fn(ProblemBuilder, Axes) -> ProblemBuilder;
        ProblemBuilder::storage => fn(ProblemBuilder, Storage) -> ProblemBuilder;
        ProblemBuilder::input_storage => fn(ProblemBuilder, Storage) -> ProblemBuilder;
        ProblemBuilder::output_storage => fn(ProblemBuilder, Storage) -> ProblemBuilder;
        ProblemBuilder::input_extents => fn(ProblemBuilder, Numbers) -> ProblemBuilder;
        ProblemBuilder::output_extents => fn(ProblemBuilder, Numbers) -> ProblemBuilder;
        ProblemBuilder::input_shift => fn(ProblemBuilder, bool) -> ProblemBuilder;
        ProblemBuilder::output_shift => fn(ProblemBuilder, bool) -> ProblemBuilder;
        ProblemBuilder::filters => fn(ProblemBuilder, u64) -> ProblemBuilder;
        ProblemBuilder::real_filters => fn(ProblemBuilder, bool) -> ProblemBuilder;
        ProblemBuilder::correlate => fn(ProblemBuilder, bool) -> ProblemBuilder;
        ProblemBuilder::orthogonalize => fn(ProblemBuilder, bool) -> ProblemBuilder;

        Layout::storage => fn(&Layout) -> Storage;
        Layout::element_bytes => fn(&Layout, Precision) -> u64;
        Layout::is_shifted => fn(&Layout) -> bool;
        Layout::origin => fn(&Layout, usize) -> u64;
        Layout::distances => fn(&Layout) -> &[u64];

        Filters::count => fn(&Filters) -> u64;
        Filters::is_real => fn(&Filters) -> bool;
        Filters::correlates => fn(&Filters) -> bool;
        Filters::lengths => fn(&Filters) -> &[u64];
        Filters::strides => fn(&Filters) -> &[u64];
        Filters::item_steps => fn(&Filters) -> &[u64];
        Filters::elements => fn(&Filters) -> u64;
        Filters::bytes => fn(&Filters, Precision) -> u64;

        Transform::kind => fn(Transform) -> Kind;
        Transform::is_fourier => fn(Transform) -> bool;
        Transform::is_convolution => fn(Transform) -> bool;
        Storage::real_bytes => fn(Storage, Precision) -> u64;
    }
}

fn _views<'a, T: Pod + Element, Range: RangeBounds<usize>>() {
    signatures! {
        Buffer::view => fn(&'a Buffer<T>, Range) -> Result<View<'a, T>>;
        Buffer::view_mut => fn(&'a mut Buffer<T>, Range) -> Result<ViewMut<'a, T>>;
        ViewMut::split_at => fn(ViewMut<'a, T>, usize) -> Result<(ViewMut<'a, T>, ViewMut<'a, T>)>;
        From::from => fn(View<'a, T>) -> Input<'a>;
        From::from => fn([View<'a, T>; 2]) -> Input<'a>;
        From::from => fn(ViewMut<'a, T>) -> Input<'a>;
        From::from => fn([ViewMut<'a, T>; 2]) -> Input<'a>;
        From::from => fn(ViewMut<'a, T>) -> Output<'a>;
        From::from => fn([ViewMut<'a, T>; 2]) -> Output<'a>;
    }
}

fn _plans<'a, In, Spectra, Out, I, O>()
where
    In: Into<Input<'a>>,
    Spectra: Into<Input<'a>>,
    Out: Into<Output<'a>>,
    I: Element,
    O: Element,
{
    signatures! {
        DatabaseBuilder::prefer_rules => fn(DatabaseBuilder<'a>, bool) -> DatabaseBuilder<'a>;
        Planner::start => fn(Planner, Start) -> Planner;

        Plan::is_compiled => fn(&Plan) -> bool;
        Plan::compile => fn(&Plan) -> Result<()>;
        Plan::transform => fn(&Plan, &[I], &mut [O]) -> Result<()>;
        Plan::transform_in_place => fn(&Plan, &mut [I]) -> Result<()>;
        Plan::convolve => fn(&Plan, In, Spectra, Out, &mut Buffer<u8>, &Stream) -> Result<()>;
        Plan::convolve_in_place => fn(&Plan, Out, Spectra, &mut Buffer<u8>, &Stream) -> Result<()>;
        Plan::convolve_raw => unsafe fn(&Plan, &Pointers, DevicePointer, &Stream) -> Result<()>;

        Runner::convolve => fn(&mut Runner, In, Spectra, Out) -> Result<()>;
        Runner::convolve_in_place => fn(&mut Runner, Out, Spectra) -> Result<()>;
    }
}

#[test]
fn the_text_of_transforms_and_options_stays() {
    use crate::spellings::print_as_they_parse;
    print_as_they_parse::<Transform>(
        "c2c r2c c2r conv rconv dct1 dct2 dct3 dct4 dst1 dst2 dst3 dst4",
    );
    print_as_they_parse::<Problem>(
        "c2c:f32:8:batch=15:out:loops=5x3:istride=5:idist=1x40:ostride=5:odist=1x40
         r2c:f32:128x128:batch=64:out:istorage=bf16:ishift:oextent=16x16
         rconv:f32:2048:batch=512:out:iextent=1024:oextent=1024:filters=64:correlate
         conv:f64:16x12:batch=6:in:filters=3:filter-type=real
         dct2:f64:12x10:batch=1:out:orthogonalize",
    );
    let starts = ["compiled", "auto", "now"].map(|name| name.parse().unwrap());
    assert_eq!([Start::Compiled, Start::Auto, Start::Now], starts);
}
