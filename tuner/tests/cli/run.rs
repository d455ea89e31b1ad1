//! `tune run`, on arrays whose transforms are known by heart.

use super::*;

const RUN: &str = "run --arch cpu --input a.npy";

pub fn save(site: &Site, name: &str, descriptor: &str, shape: &str, data: &[u8]) {
    let header =
        format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': {shape}, }}\n");
    let file = [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes(), data];
    std::fs::write(site.0.path().join(name), file.concat()).unwrap();
}

pub fn site_with_array(descriptor: &str, shape: &str, reals: &[f64]) -> Site {
    let site = Site::new();
    save(&site, "a.npy", descriptor, shape, bytemuck::cast_slice(reals));
    site
}

/// Transforms an array, and returns the header's end and the numbers of the result.
fn run(
    arguments: &str,
    descriptor: &str,
    shape: &str,
    reals: &[f64],
) -> Result<(String, Vec<f64>), Ran> {
    run_at(&site_with_array(descriptor, shape, reals), arguments)
}

pub fn run_at(site: &Site, arguments: &str) -> Result<(String, Vec<f64>), Ran> {
    _ = std::fs::remove_file(site.0.path().join("b.npy"));
    let ran = site.run(&format!("{RUN} --output b.npy {arguments}"));
    if ran.status != 0 {
        assert!(!site.0.path().join("b.npy").exists());
        return Err(ran);
    }
    let file = site.read("b.npy");
    let (header, data) = file[10..].split_at(file[8].into());
    let header = String::from_utf8_lossy(header)
        .replace([' ', '\n'], "")
        .replace("'fortran_order':False,", "");
    let reals: Vec<f64> = match header.contains("c8") {
        true => data.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes).into()).collect(),
        false => data.as_chunks().0.iter().map(|bytes| f64::from_le_bytes(*bytes)).collect(),
    };
    Ok((header, reals.into_iter().map(|real| (real * 1e9).round() / 1e9).collect()))
}

pub fn array(descriptor: &str, shape: &str, reals: &[f64]) -> (String, Vec<f64>) {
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

#[test]
fn no_part_of_an_array_is_dropped_or_swapped() {
    let ones = [1., 0.].repeat(8);
    for (shape, problem, cause) in [
        ("(4, 2)", "4x2", "its shape is (4, 2), but c2c:f64:4x2:batch=1:out takes (2, 4)"),
        ("(4, 2)", "4 --batch 2", "takes (2, 4)"),
        ("(4, 2)", "--shapes 2x4 --axes 0", "takes (2, 4)"),
        ("(2, 4)", "4", "takes (4,)"),
        ("(8,)", "4", "takes (4,)"),
    ] {
        let arguments = format!("{problem} --precision f64");
        run(&arguments, "<c16", shape, &ones).unwrap_err().exits(2).says(cause);
    }
    for (shape, problem, first) in [
        ("(4, 2)", "2x4", 8.),
        ("(8,)", "4x2", 8.),
        ("(2, 4)", "8", 8.),
        ("(2, 1, 4)", "4 --batch 2", 4.),
    ] {
        let (_, reals) = run(&format!("{problem} --precision f64"), "<c16", shape, &ones).unwrap();
        assert_eq!(reals[0], first, "{problem}");
    }
}

#[test]
fn only_a_problem_says_which_reals_are_padding() {
    let rows = [1., 2., 9., 9., 3., 5., 9., 9.];
    run("--placement in", "<f8", "(2, 4)", &rows).unwrap_err().exits(2).says("--shapes");
    let named = "--shapes 2 --batch 2 --kind r2c --precision f64 --placement in";
    let spectra = run(named, "<f8", "(2, 4)", &rows).unwrap();
    assert_eq!(spectra, array("<c16", "(2,2,)", &[3., 0., -1., 0., 8., 0., -2., 0.]));
}

#[test]
fn no_option_is_passed_over() {
    let transformed = |arguments| run(arguments, "<f8", "(2,)", &[1., 3.]);
    transformed("--inverse").unwrap_err().exits(2).says("always forward");
    transformed("r2c:f64:2 --ishift").unwrap_err().exits(2).says("invalid ishift");
    transformed("r2c:f64:2 --kind dct2").unwrap_err().exits(2).says("invalid kind");
    let agreeing = transformed("r2c:f64:2 --kind r2c --precision f64 --batch 1 --scale 2");
    assert_eq!(agreeing.unwrap().1, [8., 0., -4., 0.]);
}

#[test]
fn integers_are_numbers() {
    let site = Site::new();
    for (descriptor, data, [first, second]) in [
        ("<u2", &[7, 0, 0xff, 0xff][..], [7., 65535.]),
        (">u2", &[0, 7, 1, 0], [7., 256.]),
        ("<i2", &[7, 0, 0xff, 0xff], [7., -1.]),
        ("|u1", &[200, 1], [200., 1.]),
        ("|i1", &[200, 1], [-56., 1.]),
        ("|b1", &[0, 1], [0., 1.]),
        ("<u4", bytemuck::cast_slice(&[u32::MAX, 2]), [4294967295., 2.]),
        ("<i8", bytemuck::cast_slice(&[-5i64, 2]), [-5., 2.]),
    ] {
        save(&site, "a.npy", descriptor, "(2,)", data);
        let spectrum = array("<c16", "(2,)", &[first + second, 0., first - second, 0.]);
        assert_eq!(run_at(&site, "").unwrap(), spectrum, "{descriptor}");
    }
}

#[test]
fn uint16_is_bf16_only_if_an_option_says_so() {
    let site = Site::new();
    // 3 and -1 as bf16.
    save(&site, "a.npy", "<u2", "(2,)", bytemuck::cast_slice(&[0x4040u16, 0xbf80]));
    let (as_bits, as_numbers) = ([2., 0., 4., 0.], [65472., 0., -32576., 0.]);
    for (arguments, spectrum) in [
        ("--istorage bf16", as_bits),
        ("--precision bf16 --ostorage f32", as_bits),
        ("r2c:f32:2:istorage=bf16", as_bits),
        ("--precision f32", as_numbers),
        ("r2c:f32:2", as_numbers),
    ] {
        assert_eq!(
            run_at(&site, arguments).unwrap(),
            array("<c8", "(2,)", &spectrum),
            "{arguments}"
        );
    }
    for arguments in ["--istorage f16", "--kind c2c", "r2c:f32:2 --istorage bf16"] {
        run_at(&site, arguments).unwrap_err().exits(2).says("istorage");
    }
}

#[test]
fn the_output_never_replaces_a_tuning_file() {
    let site = site_with_array("<f8", "(2,)", &[0.; 2]);
    site.write("a.tuning", "fftune-tuning\t1\n");
    site.ok("db import a.tuning --db a.db");
    for name in ["a.db", "a.tuning"] {
        let before = site.read(name);
        site.run(&format!("{RUN} --output {name}")).exits(2).says("left as it is");
        assert_eq!(site.read(name), before);
    }
}

#[test]
fn a_write_that_fails_leaves_the_old_output() {
    let site = site_with_array("<f8", "(4096,)", &[0.; 4096]);
    site.write("b.npy", "old");
    let limited = format!("trap '' XFSZ; ulimit -f 4; exec \"$0\" {RUN} --output b.npy");
    Ran::of(site.program("/bin/sh").args(["-c", &limited, TUNE])).exits(1).says("b.npy");
    assert_eq!(site.read("b.npy"), b"old");
    assert_eq!(std::fs::read_dir(&site.0).unwrap().count(), 2);
}

#[test]
fn the_output_may_be_a_link_or_a_pipe() {
    let site = site_with_array("<f8", "(2,)", &[0.; 2]);
    site.write("b.npy", "old");
    std::os::unix::fs::symlink("b.npy", site.0.path().join("link")).unwrap();
    site.ok(&format!("{RUN} --output link"));
    let piped = site.command(&format!("{RUN} --output /dev/stdout")).output().unwrap().stdout;
    assert!(piped.starts_with(b"\x93NUMPY") && piped == site.read("b.npy"));
}

#[test]
fn axes_extents_and_shifts_shape_the_result() {
    let matrix = [1., 2., 3., 10., 20., 30.];
    let columns = run("--axes 0", "<f8", "(2, 3)", &matrix).unwrap();
    let sums_and_differences = [11., 0., 22., 0., 33., 0., -9., 0., -18., 0., -27., 0.];
    assert_eq!(columns, array("<c16", "(2,3,)", &sums_and_differences));
    let sums = run("--axes -1 --oextent 1", "<f8", "(2, 3)", &matrix).unwrap();
    assert_eq!(sums, array("<c16", "(2,1,)", &[6., 0., 60., 0.]));
    let padded = "--shapes 4 --precision f64 --iextent 2 --oshift";
    let centred = run(padded, "<c16", "(2,)", &[1., 0., 1., 0.]).unwrap();
    assert_eq!(centred, array("<c16", "(4,)", &[0., 0., 1., 1., 2., 0., 1., -1.]));
    run("--iextent 2", "<f8", "(2,)", &[1., 1.]).unwrap_err().exits(2).says("padded shape");
    run("--axes 0,-2", "<f8", "(2, 3)", &matrix).unwrap_err().exits(2).says("named twice");
}

#[test]
fn complex_halves_are_a_last_axis_of_two() {
    // 1 and 2 as f16, and 3 and -1 as bf16, each with no imaginary part.
    let [input, output] = [[0x3c00u16, 0, 0x4000, 0], [0x4040, 0, 0xbf80, 0]];
    let site = site_with_array("<f2", "(2, 2)", &[bytemuck::cast(input)]);
    site.run(&format!("{RUN} --output b.npy --kind c2c --ostorage bf16")).exits(0);
    let file = site.read("b.npy");
    assert!(
        String::from_utf8_lossy(&file).contains("'<u2', 'fortran_order': False, 'shape': (2, 2, )")
    );
    assert!(file.ends_with(bytemuck::cast_slice(&output)));
}

#[test]
fn a_cosine_transform_keeps_the_shape_of_its_array() {
    for placement in ["out", "in"] {
        let arguments = format!("--kind dct1 --axes 1 --placement {placement}");
        let rows = run(&arguments, "<f8", "(2, 3)", &[1., 2., 3., 1., 1., 1.]).unwrap();
        assert_eq!(rows, array("<f8", "(2,3,)", &[8., -2., 0., 4., 0., 0.]));
    }
    run("--kind dct1", "<f8", "(1,)", &[1.]).unwrap_err().exits(2).says("length of 1");
    run("--kind dct2 --inverse", "<f8", "(1,)", &[1.]).unwrap_err().exits(2).says("dct3 undoes it");
}

#[test]
fn a_convolution_takes_a_filter_of_exactly_its_size_and_type() {
    // The array is its own filter. Its spectrum is [4, -2], so the product is [4, -6].
    let convolved = |arguments: &str| run(arguments, "<f8", "(2,)", &[1., 3.]);
    let result = convolved("--kind rconv --filter a.npy --filter-type real").unwrap();
    assert_eq!(result, array("<f8", "(2,)", &[-2., 10.]));
    for (arguments, given, needed) in [
        ("--kind rconv", "0 elements", "2 elements of complex128"),
        ("--kind rconv --filter a.npy", "2 elements of float64", "2 elements of complex128"),
        ("--kind rconv --filter a.npy --filter-type real --filters 3", "2 elements", "6 elements"),
        ("--filter a.npy", "invalid filter", "takes none"),
    ] {
        convolved(arguments).unwrap_err().exits(2).says(given).says(needed);
    }
}

/// Convolves ones, with filters that are each full of their own number, counted from 1. Returns the
/// first output of each item of 32 points, over 32.
fn convolve_ones(shape: &[u64], filter_shape: &[u64], options: &str) -> Result<Vec<f64>, Ran> {
    let tuple = |shape: &[u64]| format!("{shape:?}").replace('[', "(").replace(']', ",)");
    let site = site_with_array(
        "<c16",
        &tuple(shape),
        &[1., 0.].repeat(shape.iter().product::<u64>() as usize),
    );
    let filters: Vec<_> =
        (0..filter_shape.iter().product()).map(|at: u64| (1 + at / 32) as u8).collect();
    save(&site, "h.npy", "|u1", &tuple(filter_shape), &filters);
    let options = format!("--kind conv --filter h.npy --filter-type real --scale 1/32 {options}");
    Ok(run_at(&site, &options)?.1.into_iter().step_by(64).collect())
}

#[test]
fn filters_of_another_shape_or_count_are_refused_with_both_shapes() {
    for (shape, filters, options, given, needed) in [
        (&[4, 8][..], &[8, 4][..], "", "(8, 4)", "(4, 8)"),
        (&[4, 8], &[2, 16], "", "(2, 16)", "(4, 8)"),
        (&[4, 8], &[8, 4], "--axes 1,0", "(8, 4)", "(4, 8)"),
        (&[6, 4, 8], &[5, 4, 8], "--batch 6 --filters 6", "(5, 4, 8)", "(6, 4, 8)"),
        (&[6, 4, 8], &[6, 4, 8], "--batch 6", "(6, 4, 8)", "(4, 8)"),
        (&[32, 2], &[32, 2], "--axes 0 --filters 2", "(32, 2)", "(2, 32)"),
        (&[2, 3, 32], &[2, 1, 32], "--axes 2 --filters 2", "(2, 1, 32)", "(2, 32)"),
        (&[2, 32, 3], &[2, 32, 1], "--axes 1 --filters 2", "(2, 32, 1)", "(2, 32)"),
        (&[2, 3, 32], &[3, 2, 32], "--axes 2 --filters 6", "(3, 2, 32)", "(6, 32)"),
    ] {
        let ran = convolve_ones(shape, filters, options).unwrap_err().exits(2);
        ran.says(&format!("in shape {given}, and")).says(&format!("in shape {needed};"));
    }
}

#[test]
fn filters_that_fit_are_taken_in_turn() {
    for (shape, filters, options, taken) in [
        (&[4, 8][..], &[4, 8][..], "", &[1.][..]),
        (&[4, 8], &[1, 4, 8], "--axes 1,0", &[1.]),
        (&[4, 4, 8], &[64], "--batch 4 --filters 2", &[1., 2., 1., 2.]),
        (&[2, 3, 32], &[1, 3, 32], "--axes 2 --filters 3", &[1., 2., 3., 1., 2., 3.]),
        (&[2, 3, 32], &[2, 3, 32], "--axes 2 --filters 6", &[1., 2., 3., 4., 5., 6.]),
    ] {
        assert_eq!(convolve_ones(shape, filters, options).unwrap(), taken, "{filters:?}");
    }
}
