//! The values of single options.

use crate::failure::{Failure, Result};
use crate::list::Entry;
use clap::builder::{PathBufValueParser, TypedValueParser};
use fftune::internal::stored::Store;
use std::collections::HashMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub enum Devices {
    /// Every device of the same model as the first.
    All,
    Numbered(Vec<usize>),
}

impl FromStr for Devices {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        let indices: Option<Vec<_>> =
            text.split(',').map(|index| index.trim().parse().ok()).collect();
        let mut indices = indices.ok_or("give a number, a comma list or `all`")?;
        indices.sort_unstable();
        indices.dedup();
        Ok(Self::Numbered(indices))
    }
}

/// Every `count`th problem of a list, starting with problem `number`, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shard {
    pub number: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let parse = |(number, count): (&str, &str)| {
            Some(Self { number: number.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        let shard = text.split_once('/').and_then(parse);
        shard
            .filter(|shard| (1..=shard.count).contains(&shard.number))
            .ok_or("a shard is 1/N to N/N")
    }
}

impl Shard {
    /// The share of this task of a Slurm job array, if this is one.
    pub fn of_slurm(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>> {
        let text =
            |name| variable(&format!("SLURM_ARRAY_TASK_{name}")).filter(|text| !text.is_empty());
        if text("ID").is_none() {
            return Ok(None);
        }
        let number = |name| text(name)?.parse::<usize>().ok();
        let shard = || {
            let (first, step) = (number("MIN").unwrap_or(0), number("STEP").unwrap_or(1));
            let place = |id: usize| id.checked_sub(first)?.checked_div(step)?.checked_add(1);
            let spanned = number("MAX").and_then(place);
            let shard = Self { number: place(number("ID")?)?, count: number("COUNT").or(spanned)? };
            (spanned.is_none_or(|spanned| spanned == shard.count) && shard.number <= shard.count)
                .then_some(shard)
        };
        shard().map(Some).ok_or_else(|| {
            Failure::bad_input(
                "SLURM_ARRAY_TASK_ID is set, but the array is not an even range: give --shard",
            )
        })
    }

    pub fn take<T>(self, items: Vec<T>) -> Vec<T> {
        items.into_iter().skip(self.number - 1).step_by(self.count).collect()
    }

    /// Problems that differ only in direction or scale share a winner, so they count as one here.
    pub fn take_searches(self, mut entries: Vec<Entry>) -> Vec<Entry> {
        let mut places = HashMap::new();
        entries.retain(|entry| {
            let next = places.len();
            *places.entry(entry.problem.key()).or_insert(next) % self.count == self.number - 1
        });
        entries
    }
}

/// For every option that names a file or a folder, so that none makes a folder called `~`.
pub fn path() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|name| Store::locate(&name))
}

/// `90s`, `10m`, `1h30m`, `500ms`, or plain seconds.
pub fn duration(text: &str) -> std::result::Result<Duration, &'static str> {
    const HINT: &str = "give a time such as 90s, 10m or 1h30m, of at most a year";
    const YEAR: f64 = 366.0 * 86_400.0;
    let mut rest = text.trim();
    let mut seconds = 0.0;
    loop {
        let (number, after) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
        let unit_length = after.find(|sign: char| !sign.is_alphabetic()).unwrap_or(after.len());
        let unit = match after[..unit_length].to_lowercase().as_str() {
            "" if seconds == 0.0 => 1.0,
            "ms" => 1e-3,
            "s" | "sec" => 1.0,
            "m" | "min" => 60.0,
            "h" => 3600.0,
            "d" => 86_400.0,
            _ => return Err(HINT),
        };
        seconds +=
            unit * number.trim().parse().ok().filter(|count: &f64| *count >= 0.0).ok_or(HINT)?;
        rest = &after[unit_length..];
        if rest.is_empty() {
            return (seconds <= YEAR).then(|| Duration::from_secs_f64(seconds)).ok_or(HINT);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_units() {
        for (text, seconds) in [("90", 90.0), ("10m", 600.0), ("1h 30m", 5400.0), ("500ms", 0.5)] {
            assert_eq!(duration(text).unwrap().as_secs_f64(), seconds);
        }
        for text in ["", "m", "-1s", "1h30", "1e99", "9999999d", "nan", "ten"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn slurm_arrays_become_shards_wherever_they_start() {
        let shard = |values: [&str; 5]| {
            let names = ["ID", "MIN", "MAX", "STEP", "COUNT"];
            let place = |name: &str| names.iter().position(|known| name.ends_with(known));
            Shard::of_slurm(|name| Some(values[place(name)?].into()))
        };
        assert_eq!(shard(["0", "0", "7", "1", "8"]), Ok("1/8".parse().ok()));
        assert_eq!(shard(["8", "1", "8", "1", "8"]), Ok("8/8".parse().ok()));
        assert_eq!(shard(["14", "10", "16", "2", "4"]), Ok("3/4".parse().ok()));
        assert_eq!(shard(["2", "", "", "", "3"]), Ok("3/3".parse().ok()));
        assert_eq!(shard(["", "", "", "", ""]), Ok(None));
        assert!(shard(["5", "1", "7", "1", "3"]).is_err());
    }
}
