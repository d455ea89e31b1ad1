//! The corrections for GPUs that have none of their own. `tune db ship --general` fits them.
//!
//! Their terms are relative to a device's description, and their constants are the usual ones, so
//! they hold what was learnt of the kernels, and not the speeds of the GPU that it was learnt on.

use super::Correction;
use crate::description::Family;
use std::sync::LazyLock;

fn embedded(text: &str) -> Correction {
    text.parse().expect("a test parses the files in db/general")
}

static CUDA: LazyLock<Correction> =
    LazyLock::new(|| embedded(include_str!("../../../db/general/cuda.weights")));
static HIP: LazyLock<Correction> =
    LazyLock::new(|| embedded(include_str!("../../../db/general/hip.weights")));

impl Correction {
    pub fn general(family: Family) -> Option<&'static Self> {
        match family {
            Family::Cuda => Some(&CUDA),
            Family::Hip => Some(&HIP),
            Family::Cpu => None,
        }
    }
}

/// Whether what an NVIDIA GPU shows of a term is taken to hold for this family. NVIDIA's share a
/// compiler and the design of a compute unit. AMD's share only the cost of scattering accesses over
/// cache lines, and of running out of registers.
pub(in crate::model) fn carries_over(term: &str, family: Family) -> bool {
    const OTHERS: [&str; 5] =
        ["constant", "column-run", "spaced", "register-need", "tight-registers"];
    let is_of_an_access = term.starts_with("load-") || term.starts_with("store-");
    family == Family::Cuda || is_of_an_access || OTHERS.contains(&term)
}

#[test]
fn each_has_weights_for_just_the_terms_that_carry_over() {
    use super::terms::TERMS;
    for family in [Family::Cuda, Family::Hip] {
        let Correction { constants, networks } = Correction::general(family).unwrap();
        assert_eq!(*constants, crate::model::constants::Constants::USUAL);
        for (term, _) in TERMS {
            assert!(carries_over(term, family) || !networks.weigh(term), "{family:?} {term}");
        }
        assert!(networks.weigh("store-sectors") && networks.weigh("tight-registers"));
    }
}
