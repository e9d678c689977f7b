//! Exact values of Kubernetes quantities and Go durations.

use serde_json::Value;

use crate::format::scalar_text;

/// `digits` × 10^`exponent`, with the least significant digit first and no zero at either end.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Decimal {
    negative: bool,
    digits: Vec<u8>,
    exponent: i64,
}

impl Decimal {
    /// Reads the unsigned number at the start of `text`, and gives the rest.
    fn split_off(text: &str) -> Option<(Self, &str)> {
        let (number, rest) = text.split_at(
            text.find(|c: char| !c.is_ascii_digit() && c != '.')
                .unwrap_or(text.len()),
        );
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if fraction.contains('.') || (whole.is_empty() && fraction.is_empty()) {
            return None;
        }
        let digits = whole
            .bytes()
            .chain(fraction.bytes())
            .rev()
            .map(|digit| digit - b'0')
            .collect();
        Some((
            Self {
                negative: false,
                digits,
                exponent: -i64::try_from(fraction.len()).ok()?,
            },
            rest,
        ))
    }

    fn scaled(mut self, factor: u64, exponent: i64) -> Self {
        let mut carry = 0u128;
        for digit in &mut self.digits {
            carry += u128::from(*digit) * u128::from(factor);
            *digit = (carry % 10) as u8;
            carry /= 10;
        }
        self.digits
            .extend(carry.to_string().bytes().rev().map(|digit| digit - b'0'));
        let Some(highest) = self.digits.iter().rposition(|digit| *digit != 0) else {
            return Self::default();
        };
        self.digits.truncate(highest + 1);
        let zeros = self.digits.iter().take_while(|digit| **digit == 0).count();
        self.digits.drain(..zeros);
        self.exponent += exponent + zeros as i64;
        self
    }

    /// The whole part, if it fits.
    fn truncated(&self) -> Option<u64> {
        let fraction = usize::try_from(-self.exponent).unwrap_or(0);
        let mut digits = self.digits.iter().skip(fraction).rev();
        let whole = digits.try_fold(0u64, |whole, digit| {
            whole.checked_mul(10)?.checked_add(u64::from(*digit))
        })?;
        whole.checked_mul(10u64.checked_pow(u32::try_from(self.exponent.max(0)).ok()?)?)
    }
}

fn split_sign(text: &str) -> (bool, &str) {
    (
        text.starts_with('-'),
        text.strip_prefix(['+', '-']).unwrap_or(text),
    )
}

pub(super) fn quantity(value: &Value) -> Option<Decimal> {
    let text = scalar_text(value)?;
    let (negative, text) = split_sign(&text);
    let (number, suffix) = Decimal::split_off(text)?;
    let position = |suffixes: &[&str]| {
        (0..)
            .zip(suffixes)
            .find(|(_, known)| **known == suffix)
            .map(|(at, _)| at)
    };
    let binary =
        position(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|at: i64| (1 << (10 * (at + 1)), 0));
    let decimal =
        position(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|at| (1, 3 * at - 9));
    let scientific = || {
        Some((
            1,
            suffix.strip_prefix(['e', 'E'])?.parse::<i32>().ok()?.into(),
        ))
    };
    let (factor, exponent) = binary.or(decimal).or_else(scientific)?;
    Some(Decimal { negative, ..number }.scaled(factor, exponent))
}

/// Nanoseconds, as Go's `time.ParseDuration` gives them.
pub(super) fn duration(value: &Value) -> Option<i64> {
    let text = scalar_text(value)?;
    let (negative, mut rest) = split_sign(&text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = 0i128;
    loop {
        let (number, after) = Decimal::split_off(rest)?;
        let unit;
        (unit, rest) = after.split_at(
            after
                .find(|c: char| c.is_ascii_digit() || c == '.')
                .unwrap_or(after.len()),
        );
        let (factor, exponent) = match unit {
            "ns" => (1, 0),
            "us" | "\u{b5}s" | "\u{3bc}s" => (1, 3),
            "ms" => (1, 6),
            "s" => (1, 9),
            "m" => (60, 9),
            "h" => (3600, 9),
            _ => return None,
        };
        total += i128::from(number.scaled(factor, exponent).truncated()?);
        if rest.is_empty() {
            return i64::try_from(if negative { -total } else { total }).ok();
        }
    }
}
