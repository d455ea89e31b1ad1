//! `tune run`, on arrays whose transforms are known by heart.

use super::*;

/// Transforms an array, and returns the header's end and the numbers of the result.
fn run(
    arguments: &str,
    descriptor: &str,
    shape: &str,
    reals: &[f64],
) -> Result<(String, Vec<f64>), Ran> {
    let site = Site::new();
    let header =
        format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': {shape}, }}\n");
    let mut file = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    file.extend(reals.iter().flat_map(|real| real.to_le_bytes()));
    std::fs::write(site.0.path().join("a.npy"), file).unwrap();
    let ran = site.run(&format!("run --arch cpu --input a.npy --output b.npy {arguments}"));
    if ran.status != 0 {
        assert!(!site.0.path().join("b.npy").exists());
        return Err(ran);
    }
    let file = site.read("b.npy");
    let (header, data) = file[10..].split_at(file[8].into());
    let header = String::from_utf8_lossy(header)
        .replace([' ', '\n'], "")
        .replace("'fortran_order':False,", "");
    let round = |bytes: &[u8]| (f64::from_le_bytes(bytes.try_into().unwrap()) * 1e9).round() / 1e9;
    Ok((header, data.chunks(8).map(round).collect()))
}

fn array(descriptor: &str, shape: &str, reals: &[f64]) -> (String, Vec<f64>) {
    (format!("{{'descr':'{descriptor}','shape':{shape},}}"), reals.to_vec())
}

#[test]
fn the_shape_and_type_of_an_array_give_the_problem() {
    let plane = run("", "<f8", "(2, 4)", &[1., 0., 0., 0., 0., 1., 0., 0.]).unwrap();
    assert_eq!(plane, array("<c16", "(2,3,)", &[2., 0., 1., -1., 0., 0., 0., 0., 1., 1., 2., 0.]));
    let rows =
        run("--kind c2r --batch 2", "<c16", "(2, 2)", &[3., 9., 1., 9., 1., 0., 0., 0.]).unwrap();
    assert_eq!(rows, array("<f8", "(2,2,)", &[4., 2., 1., 1.]));
}

#[test]
fn in_place_real_rows_keep_their_padding() {
    let arguments = "--lengths 2 --kind c2r --placement in --precision f64 --scale 0.5";
    let (header, reals) = run(arguments, "<c16", "(1, 2)", &[3., 0., 1., 0.]).unwrap();
    assert_eq!((header, reals[..2].to_vec()), array("<f8", "(1,4,)", &[2., 1.]));
}

#[test]
fn strided_planar_buffers_are_flat_and_their_gaps_stay_zero() {
    let arguments = "--problem c2c:f64:2:itype=CP:ioffset=1/0:otype=CP:ostride=2:ooffset=0/1";
    let result = run(arguments, "<c16", "(3,)", &[9., 10., 1., 30., 2., 9.]).unwrap();
    assert_eq!(result, array("<c16", "(4,)", &[3., 0., 0., 40., -1., 0., 0., -20.]));
}

#[test]
fn an_array_that_does_not_fit_the_problem_is_refused() {
    for (arguments, cause) in [
        ("--lengths 4 --precision f64", "too short"),
        ("--lengths 2", "complex128"),
        ("--lengths 1 2 --precision f64", "one problem"),
    ] {
        run(arguments, "<c16", "(2,)", &[0.; 4]).unwrap_err().exits(2).says(cause);
    }
}
