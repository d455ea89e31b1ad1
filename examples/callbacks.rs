//! Windows the input and filters the output inside the transform's own kernels, and checks the
//! result against the same steps on the host. It needs a GPU.

use fftune::{Complex, Device, Kind, Planner, Pointers, Precision, Problem, Stream};
use std::error::Error;

// Each `user` leads to one factor for each element.
const WINDOW_COMPLEX: &str = "
__device__ float2 fftune_load(const float2 *data, unsigned long long index, void *user) {
    float factor = ((const float *)user)[index];
    return make_float2(data[index].x * factor, data[index].y * factor);
}";
const WINDOW_REAL: &str = "
__device__ float fftune_load(const float *data, unsigned long long index, void *user) {
    return data[index] * ((const float *)user)[index];
}";
const FILTER: &str = "
__device__ void fftune_store(float2 *data, unsigned long long index, float2 value, void *user) {
    float factor = ((const float *)user)[index];
    data[index] = make_float2(value.x * factor, value.y * factor);
}";

fn main() -> Result<(), Box<dyn Error>> {
    let device = Device::open_default()?;
    let cases = [
        ("one kernel", Problem::c2c([1024]), "STOCKHAM"),
        ("several kernels", Problem::c2c([65536]), "L1D_CC[STOCKHAM(lag=0), _]"),
        ("long", Problem::c2c([65536]), "_"),
        ("prime", Problem::c2c([10007]), "_"),
        ("real", Problem::r2c([4096]), "_"),
        ("real and long", Problem::r2c([262144]), "_"),
        ("real and odd", Problem::r2c([1125]), "_"),
    ];
    let mut all_right = true;
    for (name, problem, recipe) in cases {
        let problem = problem.batch(3).build()?;
        let error = transform_and_compare(&device, &problem, recipe)?;
        let right = error <= problem.error_bound();
        println!("{name:16} {problem}: error {error:.1e} {}", if right { "ok" } else { "WRONG" });
        all_right &= right;
    }
    if all_right { Ok(()) } else { Err("wrong result".into()) }
}

fn transform_and_compare(device: &Device, problem: &Problem, recipe: &str) -> fftune::Result<f64> {
    let real = problem.kind() == Kind::R2c;
    let (length, bins) = (problem.lengths()[0] as usize, problem.output_lengths()[0] as usize);
    let (inputs, outputs) =
        (problem.input_elements(0) as usize, problem.output_elements(0) as usize);

    let signal: Vec<f32> = (0..if real { inputs } else { 2 * inputs })
        .map(|_| rand::random_range(-1.0..1.0))
        .collect();
    let hann =
        |index| (std::f32::consts::PI * (index % length) as f32 / length as f32).sin().powi(2);
    let window: Vec<f32> = (0..inputs).map(hann).collect();
    let low_pass = |index| 1.0 / (1.0 + (index % bins) as f32 / 100.0);
    let filter: Vec<f32> = (0..outputs).map(low_pass).collect();

    let plan = Planner::new(device)
        .recipe(recipe.parse()?)
        .load_callback(if real { WINDOW_REAL } else { WINDOW_COMPLEX })
        .store_callback(FILTER)
        .plan(problem)?;
    let (input, output) = (device.upload(&signal)?, device.zeros::<Complex<f32>>(outputs)?);
    let (load_data, store_data) = (device.upload(&window)?, device.upload(&filter)?);
    let work = plan.work_buffer()?;
    let pointers = Pointers {
        load_data: load_data.pointer(),
        store_data: store_data.pointer(),
        ..Pointers::new(input.pointer(), output.pointer(), work.pointer())
    };
    // SAFETY: every buffer has the size that the problem or its callback needs, and outlives the wait.
    unsafe { plan.execute_raw(&pointers, &Stream::default_of(device)) }?;
    let output = output.to_vec()?;

    let sample = |index: usize| match real {
        true => Complex::new(f64::from(signal[index]), 0.0),
        false => Complex::new(f64::from(signal[2 * index]), f64::from(signal[2 * index + 1])),
    };
    let rows: Vec<_> = (0..inputs).map(|index| sample(index) * f64::from(window[index])).collect();
    let rows = transform_on_the_host(&rows, length)?;
    let spectrum = rows.chunks(length).flat_map(|row| &row[..bins]);
    let (mut difference, mut norm) = (0.0, 0.0);
    for ((wanted, factor), got) in spectrum.zip(filter).zip(output) {
        let wanted = wanted * f64::from(factor);
        difference += (wanted - Complex::new(f64::from(got.re), f64::from(got.im))).norm_sqr();
        norm += wanted.norm_sqr();
    }
    Ok((difference / norm).sqrt())
}

fn transform_on_the_host(
    rows: &[Complex<f64>],
    length: usize,
) -> fftune::Result<Vec<Complex<f64>>> {
    let (host, batch) = (Device::cpu()?, (rows.len() / length) as u64);
    let problem = Problem::c2c([length as u64]).precision(Precision::F64).batch(batch).build()?;
    let mut output = host.zeros(rows.len())?;
    Planner::new(&host).plan(&problem)?.runner()?.run(&host.upload(rows)?, &mut output)?;
    output.to_vec()
}
