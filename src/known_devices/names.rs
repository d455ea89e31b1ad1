//! The names that people and compilers have for an architecture.

/// For each architecture, its common products.
const PRODUCTS: [(&str, &[&str]); 19] = [
    ("sm_70", &["v100"]),
    ("sm_75", &["t4", "rtx2080"]),
    ("sm_80", &["a100", "a30", "a800"]),
    ("sm_86", &["a10", "a10g", "a40", "a5000", "a6000", "rtx3080", "rtx3090"]),
    ("sm_87", &["orin"]),
    ("sm_89", &["l4", "l40", "l40s", "rtx4080", "rtx4090"]),
    ("sm_90", &["h100", "h200", "h20", "h800", "gh200"]),
    ("sm_100", &["b100", "b200", "gb200"]),
    ("sm_103", &["b300", "gb300"]),
    ("sm_120", &["rtx5080", "rtx5090"]),
    ("sm_121", &["gb10"]),
    ("gfx906", &["mi50", "mi60"]),
    ("gfx908", &["mi100"]),
    ("gfx90a", &["mi210", "mi250", "mi250x"]),
    ("gfx942", &["mi300", "mi300a", "mi300x", "mi325x"]),
    ("gfx950", &["mi350x", "mi355x"]),
    ("gfx1100", &["rx7900", "w7900"]),
    ("gfx1151", &["8060s"]),
    ("gfx1201", &["rx9070", "r9700"]),
];

/// The architecture that a name means, as tuning files spell it. An unknown name stays, in lower case.
///
/// It drops the features that HIP appends, as in `gfx90a:xnack-`, and those that NVIDIA's compiler
/// does, as in `sm_90a`. A product, such as `NVIDIA H100 PCIe` or `MI250X`, means its architecture.
pub fn plain_arch(name: &str) -> String {
    let name = name.split(':').next().unwrap_or(name).trim().to_ascii_lowercase();
    of_capability(&name).or_else(|| of_product(&name).map(String::from)).unwrap_or(name)
}

/// From `sm_90a`, `sm90`, `compute_90` or `9.0`.
fn of_capability(name: &str) -> Option<String> {
    let number = ["sm", "compute"].into_iter().find_map(|start| name.strip_prefix(start));
    let number = number.unwrap_or(name).trim_start_matches(['_', '-']);
    let digits = number.strip_suffix(['a', 'f']).unwrap_or(number).replacen('.', "", 1);
    let is_number = (2..=3).contains(&digits.len()) && digits.bytes().all(|it| it.is_ascii_digit());
    is_number.then(|| format!("sm_{digits}"))
}

fn of_product(name: &str) -> Option<&'static str> {
    let words = Vec::from_iter(name.split([' ', '-', '_']));
    // `RTX 4090` is two words.
    let mut spellings =
        [1, 2].into_iter().flat_map(|count| words.windows(count).map(<[_]>::concat));
    spellings.find_map(|spelling| {
        PRODUCTS.iter().find(|(_, products)| products.contains(&&*spelling)).map(|(arch, _)| *arch)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::description::DeviceDescription;

    #[test]
    fn every_product_has_a_description_and_no_architecture_is_taken_for_another() {
        for (arch, _) in PRODUCTS {
            assert!(DeviceDescription::built_in(arch).is_some(), "{arch}");
        }
        for known in DeviceDescription::known() {
            assert_eq!(plain_arch(&known.arch), known.arch);
            let by_model = of_product(&known.model.to_ascii_lowercase());
            assert!(by_model.is_none_or(|arch| arch == known.arch), "{}", known.model);
        }
        assert_eq!(plain_arch("standin_sm_90:xnack-"), "standin_sm_90");
    }
}
