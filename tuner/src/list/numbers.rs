//! Numbers and lengths as people type them.

use crate::failure::{Failure, Result};
use crate::output::{excerpt, note};
use fftune_kernels::numbers::prime_factors;

const TIMES: [char; 4] = ['x', 'X', '×', '*'];

const OPENING: [char; 2] = ['(', '['];
const CLOSING: [char; 2] = [')', ']'];

/// Marks that can only group digits: no list uses them between its items.
const GROUPING: [char; 6] = ['_', '\'', '’', '\u{a0}', '\u{202f}', '\u{2009}'];

fn invalid(field: &str, text: &str, reason: &str) -> Failure {
    Failure::bad_input(format!("invalid {field}: {} {reason}", excerpt(text)))
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether the text reads as one number with a mark between its thousands.
pub fn is_grouped(text: &str, marks: &[char]) -> bool {
    let mut groups = text.split(marks);
    let first = groups.next().unwrap_or_default();
    is_digits(first)
        && first.len() <= 3
        && first.len() < text.len()
        && !first.starts_with('0')
        && groups.all(|group| group.len() == 3 && is_digits(group))
}

fn ambiguous(field: &str, text: &str) -> Failure {
    let reason =
        "is ambiguous: write one number without a thousands separator, or list several apart";
    invalid(field, text, reason)
}

/// `1024`, `1_024`, `1024.0` or `2^10`.
pub fn whole(field: &str, text: &str) -> Result<u64> {
    let text = text.trim();
    let too_large = || invalid(field, text, "would overflow: the limit is below 2^64");
    if let Some((base, exponent)) = text.split_once('^').filter(|(_, rest)| !rest.contains('^')) {
        let (base, exponent) = (whole(field, base)?, whole(field, exponent)?);
        return u32::try_from(exponent)
            .ok()
            .and_then(|n| base.checked_pow(n))
            .ok_or_else(too_large);
    }
    if is_grouped(text, &[',', '.', ' ']) {
        return Err(ambiguous(field, text));
    }
    if let Some(digits) = without_exponent(text) {
        return digits.parse().map_err(|_| too_large());
    }
    let digits = match text.split_once('.') {
        Some((digits, "0" | "00")) => digits.to_owned(),
        _ if is_grouped(text, &GROUPING) => text.replace(GROUPING, ""),
        _ => text.trim_start_matches('+').to_owned(),
    };
    if !is_digits(&digits) {
        return Err(invalid(field, text, "is not a whole number of zero or more"));
    }
    if digits.len() == 3 && digits.starts_with('0') {
        return Err(invalid(field, text, "looks like the digits after a thousands separator"));
    }
    digits.parse().map_err(|_| too_large())
}

/// `1.024E+03`, `6.400e+01` or `1e6`, but not `1.05E+06`, which is how a spreadsheet rounds 1048576.
fn without_exponent(text: &str) -> Option<String> {
    let (mantissa, exponent) = text.split_once(['e', 'E'])?;
    let (units, decimals) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let places = usize::from(exponent.parse::<u8>().ok()?);
    let may_be_rounded = exponent.starts_with('+') && decimals.len() < places;
    let decimals = decimals.trim_end_matches('0');
    let digits = format!("{units}{decimals}");
    let zeros = places.checked_sub(decimals.len())?;
    (is_digits(&digits) && !may_be_rounded).then(|| digits + &"0".repeat(zeros))
}

/// A cell that holds one count, where a comma or a space can only be between thousands.
pub fn count(field: &str, text: &str) -> Result<u64> {
    let marks = [',', ' '];
    if is_grouped(text, &marks) {
        whole(field, &text.replace(marks, ""))
    } else {
        whole(field, text)
    }
}

/// `256x128`, in the order written.
pub fn dimensions(field: &str, text: &str) -> Result<Vec<u64>> {
    text.replace("**", "^").split(TIMES).map(|part| whole(field, part)).collect()
}

/// Whether the text starts as Python prints a shape: `(32, 48)` or `[32, 48]`.
pub fn is_tuple(text: &str) -> bool {
    text.starts_with(OPENING)
}

/// Fastest first.
pub fn lengths(text: &str) -> Result<Vec<u64>> {
    if is_tuple(text) {
        let reason = "looks like a NumPy shape, which is slowest first: give it as `shapes`";
        return Err(invalid("lengths", text, reason));
    }
    dimensions("lengths", text)
}

/// Slowest first: `32x48`, `(32, 48)` or `(64,)`.
pub fn shape(text: &str) -> Result<Vec<u64>> {
    let Some(rest) = text.strip_prefix(OPENING) else { return dimensions("shapes", text) };
    let reason = "lacks its closing bracket; in a table, put it in quotation marks";
    let axes = rest.strip_suffix(CLOSING).ok_or_else(|| invalid("shapes", text, reason))?;
    axes.trim_end().split_terminator(',').map(|axis| whole("shapes", axis)).collect()
}

/// `1,2`, `-1`, `0 2` or `(0, 2)`.
pub fn axes(field: &str, text: &str) -> Result<Vec<i32>> {
    let bare = text.trim_start_matches(OPENING).trim_end_matches(CLOSING).replace('−', "-");
    let axis = |word: &str| {
        // A table of whole numbers with empty cells is saved by pandas as `1.0`.
        let number = word.strip_suffix(".0").filter(|_| !bare.contains([',', ' '])).unwrap_or(word);
        number.parse().map_err(|_| invalid(field, text, "is not a list of axes such as 0,-1"))
    };
    bare.split([',', ' ']).filter(|word| !word.is_empty()).map(axis).collect()
}

/// One offset, or one for each plane.
pub fn offsets(field: &str, text: &str) -> Result<Vec<u64>> {
    text.split([',', '/']).map(|part| whole(field, part)).collect()
}

/// `0.5`, `0,5` or `1/1024`.
pub fn scale(text: &str) -> Result<f64> {
    let number = |part: &str| {
        let part = part.trim();
        if is_grouped(part, &[',']) {
            return Err(ambiguous("scale", part));
        }
        let plain = part.replace(',', ".").replace('−', "-");
        plain.parse::<f64>().map_err(|_| invalid("scale", text, "is not a number"))
    };
    match text.split_once('/') {
        Some((numerator, denominator)) => Ok(number(numerator)? / number(denominator)?),
        None => number(text),
    }
}

/// Where a list was written, which decides how its commas are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// `128,256` is two items, as documented. Only a likely slip, such as `65,536`, is refused.
    CommandLine,
    /// Whatever could be one number with thousands separators is refused.
    File,
}

/// Splits at spaces, commas and semicolons, but not within `(32, 48)`, `256 x 256` or `2 ^ 20`.
pub fn items(field: &str, text: &str, origin: Origin) -> Result<Vec<String>> {
    let mut items = Vec::new();
    for part in text.split_inclusive(CLOSING) {
        let (plain, tuple) = part.split_at(part.find(OPENING).unwrap_or(part.len()));
        items.extend(plain_items(field, plain, origin)?);
        items.extend((!tuple.is_empty()).then(|| tuple.to_owned()));
    }
    Ok(items)
}

fn plain_items(field: &str, text: &str, origin: Origin) -> Result<Vec<String>> {
    let is_sign = |sign: char| TIMES.contains(&sign) || sign == '^';
    let mut words: Vec<String> = Vec::new();
    for word in text.split([' ', '\t', '\n', ';']).filter(|word| !word.is_empty()) {
        match words.last_mut() {
            Some(last) if last.ends_with(is_sign) || word.starts_with(is_sign) => *last += word,
            _ => words.push(word.into()),
        }
    }
    if origin == Origin::File && is_grouped(text.trim(), &[' ']) {
        return Err(ambiguous(field, text));
    }
    for factor in words.iter().flat_map(|word| word.trim_matches(',').split(TIMES)) {
        if is_grouped(factor, &[',']) {
            if origin == Origin::File || is_likely_one_number(factor) {
                return Err(ambiguous(field, factor));
            }
            note(format_args!(
                "note: {field} {} is read as a list; a comma is not a thousands separator",
                excerpt(factor)
            ));
        }
    }
    let items = words.iter().flat_map(|word| word.split(','));
    Ok(items.filter(|item| !item.is_empty()).map(String::from).collect())
}

/// A group with a leading zero, or a power of a small prime, hardly comes about by chance.
fn is_likely_one_number(grouped: &str) -> bool {
    let is_power = |number: u32| {
        let factors = prime_factors(number.into());
        factors.len() > 2 && factors.first() == factors.last()
    };
    grouped.contains(",0") || grouped.replace(',', "").parse().is_ok_and(is_power)
}
