use super::*;
use crate::pass::Side;

fn constant(precision: Precision, real: f64) -> Kernel {
    Kernel {
        precision,
        parameters: Vec::new(),
        threads: 256,
        resident_blocks: 0,
        cluster_blocks: 1,
        shared_bytes: 0,
        types: vec![Type::Real],
        body: vec![Statement::Define(Value(0), Computation::Real(real.to_bits()))],
    }
}

#[test]
fn constants_read_back_exactly() {
    let literal = |precision, real| {
        let text = source(&constant(precision, real), Dialect::Cuda, 32);
        text.split([';', '=']).nth(1).unwrap().trim().to_owned()
    };
    for real in [-0.0, 1.0, 0.1, -std::f64::consts::FRAC_1_SQRT_2, 3e-42] {
        let double: f64 = literal(Precision::F64, real).parse().unwrap();
        let float: f32 = literal(Precision::F32, real).strip_suffix('f').unwrap().parse().unwrap();
        assert_eq!((double.to_bits(), float.to_bits()), (real.to_bits(), (real as f32).to_bits()));
    }
}

#[test]
fn hip_counts_resident_wavefronts_and_cuda_blocks() {
    let kernel = Kernel { threads: 128, resident_blocks: 6, ..constant(Precision::F32, 0.0) };
    assert!(source(&kernel, Dialect::Cuda, 32).contains("__launch_bounds__(128, 6)"));
    assert!(source(&kernel, Dialect::Hip, 64).contains("__launch_bounds__(128, 3)"));
    assert!(source(&kernel, Dialect::Hip, 32).contains("__launch_bounds__(128, 6)"));
}

#[test]
fn one_text_for_both_callbacks_is_printed_once() {
    let both =
        [Side::Load, Side::Store].map(|side| Parameter::Callback { side, source: "BOTH".into() });
    let kernel = Kernel { parameters: both.into(), ..constant(Precision::F32, 0.0) };
    assert_eq!(source(&kernel, Dialect::Hip, 64).matches("BOTH").count(), 1);
}
