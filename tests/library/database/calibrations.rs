//! What a stored calibration changes. Pipelines are not vouched for on the device of these tests.

use super::*;
use fftune::internal::methods::DatabaseInternals;
use fftune::internal::stored::Calibration;

fn calibrated(folder: &TempDir, name: &str, pipelines: &str, gain: Option<f64>) -> PathBuf {
    let path = folder.path().join(name);
    let (store, pipelines) = (Store::create(&path).unwrap(), pipelines.into());
    let (memory_rate, cache_rate, f32_rate, f64_rate) = (1300.0, 3000.0, 11000.0, 11000.0);
    let row = Calibration { memory_rate, cache_rate, f32_rate, f64_rate, pipelines, gain };
    store.replace(&origin(&store, &gpu()), row).unwrap();
    path
}

fn plans_a_pipeline(database: &Database, device: &DeviceDescription) -> bool {
    let plan = chosen(database, device, "c2c:f32:256x256:batch=512").0;
    plan.schedule.launches.iter().any(|launch| launch.spec.pipeline.is_some())
}

#[test]
fn pipelines_are_offered_on_the_model_where_they_passed_unless_any_file_saw_them_fail() {
    let folder = TempDir::new().unwrap();
    let [passed, failed, untried] =
        [Calibration::PASSED, Calibration::FAILED, Calibration::UNTRIED]
            .map(|verdict| calibrated(&folder, verdict, verdict, None));
    assert!(plans_a_pipeline(&only(&[&passed]), &gpu()));
    assert!(plans_a_pipeline(&only(&[&untried, &passed]), &gpu()));
    assert!(!plans_a_pipeline(&only(&[&untried]), &gpu()));
    assert!(!plans_a_pipeline(&only(&[&passed, &failed]), &gpu()));
    assert!(!plans_a_pipeline(&only(&[&passed]), &device("gfx90a", "sibling")));

    sql(&passed, "UPDATE calibrations SET generator = 0");
    assert!(!plans_a_pipeline(&only(&[&passed]), &gpu()));
}

#[test]
fn a_failure_outlives_a_merge_and_the_text_form() {
    let folder = TempDir::new().unwrap();
    let [passed, failed] = [Calibration::PASSED, Calibration::FAILED].map(|verdict| {
        Store::open(calibrated(&folder, verdict, verdict, Some(1.25))).unwrap().contents().unwrap()
    });
    for parts in [[passed.clone(), failed.clone()], [failed.clone(), passed]] {
        let text = Contents::merged(&parts).unwrap().to_text();
        assert_eq!(Contents::from_text(&text).unwrap(), failed);
    }
}

#[test]
fn calibrating_helps_a_gpu_until_a_run_has_ended_on_it() {
    let folder = TempDir::new().unwrap();
    let begun = calibrated(&folder, "begun.db", Calibration::PASSED, None);
    let ended = calibrated(&folder, "ended.db", Calibration::PASSED, Some(1.0));
    let helps = |database: Database, device| database.advice(&device).lacks_calibration();
    assert!(helps(only(&[&begun]), gpu()) && !helps(only(&[&ended]), gpu()));
    assert!(helps(only(&[&ended]), device("gfx90a", "sibling")));
    assert!(!helps(Database::embedded(), crate::harness::h100()));
    assert!(!helps(Database::empty(), device("cpu", "any")));
}
