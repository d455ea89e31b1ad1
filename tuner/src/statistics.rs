//! Judges timings by their ranks, since a busy machine makes a few of them far too long.

use statrs::distribution::{Binomial, ContinuousCDF, DiscreteCDF, Normal};
use statrs::statistics::{Data, OrderStatistics};

/// A challenger must be faster by more than this factor.
const WINNING_MARGIN: f64 = 1.01;
const SIGNIFICANCE: f64 = 0.05;

pub fn median(samples: &[f64]) -> f64 {
    Data::new(samples.to_vec()).median()
}

/// The interquartile range as a fraction of the median.
pub fn spread(samples: &[f64]) -> f64 {
    let mut data = Data::new(samples.to_vec());
    data.interquartile_range() / data.median()
}

/// A 95% confidence interval for the median, or the samples' whole range when they are too few.
pub fn median_interval(samples: &[f64]) -> (f64, f64) {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    let count = sorted.len();
    let below_median = Binomial::new(0.5, count as u64).expect("one half is a probability");
    let may_be_left_out = |outer: &u64| below_median.cdf(*outer) <= SIGNIFICANCE / 2.0;
    let left_out = (1..count as u64 / 2).take_while(may_be_left_out).count();
    (sorted[left_out], sorted[count - 1 - left_out])
}

/// Whether the challenger is over 1% faster at p <= 0.05, by a one-sided Mann-Whitney test.
pub fn wins(challenger: &[f64], incumbent: &[f64]) -> bool {
    let beaten =
        |time: &f64| incumbent.iter().filter(|other| time * WINNING_MARGIN < **other).count();
    let pairs_won = challenger.iter().map(beaten).sum::<usize>() as f64;
    let pairs = (challenger.len() * incumbent.len()) as f64;
    let deviation = (pairs * (challenger.len() + incumbent.len() + 1) as f64 / 12.0).sqrt();
    // The half corrects for counting in whole pairs.
    Normal::standard().sf((pairs_won - 0.5 - pairs / 2.0) / deviation) <= SIGNIFICANCE
}

#[cfg(test)]
mod tests {
    use super::*;
    use rand::prelude::*;

    fn noisy(time: f64, random: &mut StdRng) -> Vec<f64> {
        let mut sample = || {
            let stall = if random.random_bool(0.05) { 3.0 } else { 1.0 };
            time * stall * random.random_range(0.97..1.03)
        };
        (0..20).map(|_| sample()).collect()
    }

    fn wins_in_a_thousand(challenger: f64) -> usize {
        let random = &mut StdRng::seed_from_u64(1);
        (0..1000).filter(|_| wins(&noisy(challenger, random), &noisy(100.0, random))).count()
    }

    #[test]
    fn a_gain_of_one_percent_wins_at_most_one_time_in_twenty() {
        assert!(wins_in_a_thousand(100.0) <= 5);
        assert!(wins_in_a_thousand(100.0 / WINNING_MARGIN) <= 60);
        assert!(wins_in_a_thousand(95.0) >= 980);
    }

    #[test]
    fn two_samples_prove_nothing() {
        assert!(!wins(&[1.0, 1.0], &[9.0, 9.0]));
    }

    #[test]
    fn the_interval_covers_the_median_and_ignores_stalls() {
        let samples: Vec<_> =
            (1..=20).map(|rank| f64::from(rank) * if rank > 17 { 9.0 } else { 1.0 }).collect();
        assert_eq!(median_interval(&samples), (6.0, 15.0));
        assert_eq!(median_interval(&[3.0, 1.0, 2.0]), (1.0, 3.0));
    }
}
