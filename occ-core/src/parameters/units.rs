//! How a program spells sizes and times.

use serde::Deserialize;

const KIBI: f64 = 1024.0;

/// The units that a program accepts behind a number. Programs disagree: `1k` is 1000 to Redis and 1024 to MySQL, and
/// PostgreSQL refuses it.
///
/// ```
/// use occ::parameters::Units;
///
/// let units = Units::new()
///     .family([("B", 1.0), ("KiB", 1024.0), ("MiB", 1024.0 * 1024.0)])
///     .family([("ms", 1.0), ("s", 1000.0)]);
/// ```
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "String")]
#[must_use]
pub struct Units {
    families: Vec<Vec<Unit>>,
    ignores_case: bool,
    allows_fractions: bool,
    /// Whether `0x10` is 16, `010` is 8, and a space may stand before the unit.
    reads_numbers_as_c_does: bool,
}

#[derive(Clone, Debug)]
struct Unit {
    name: String,
    size: f64,
}

/// Why a text is no amount.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum BadAmount {
    NotANumber,
    Fraction,
    /// It holds the unit that was likely meant, if only the case was wrong.
    UnknownUnit(Option<String>),
}

/// A number as a setting holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Amount {
    /// A float would lose the last digits of a large whole number.
    Whole(i128),
    Fractional(f64),
}

impl Amount {
    pub(super) fn as_float(self) -> f64 {
        match self {
            Self::Whole(whole) => whole as f64,
            Self::Fractional(float) => float,
        }
    }
}

/// The unit in which one setting counts, among those of its family.
#[derive(Clone, Copy, Debug)]
pub(super) struct BaseUnit<'a> {
    family: &'a [Unit],
    size: f64,
}

impl BaseUnit<'_> {
    pub(super) fn names(&self) -> Vec<&str> {
        self.family.iter().map(|unit| unit.name.as_str()).collect()
    }
}

impl Units {
    /// No units at all.
    pub fn new() -> Self {
        Self::default()
    }

    /// `B`, `kB`, `MB`, `GB` and `TB` in steps of 1024, and `us`, `ms`, `s`, `min`, `h` and `d`. Case counts, and
    /// fractions are rounded.
    pub fn postgresql() -> Self {
        let times = [
            ("us", 1.0),
            ("ms", 1e3),
            ("s", 1e6),
            ("min", 60e6),
            ("h", 3600e6),
            ("d", 86_400e6),
        ];
        let mut units = Self::new()
            .family(in_steps_of_1024(&["B", "kB", "MB", "GB", "TB"]))
            .family(times)
            .allow_fractions();
        units.reads_numbers_as_c_does = true;
        units
    }

    /// `b`; `k`, `m` and `g` in steps of 1000; and `kb`, `mb` and `gb` in steps of 1024. Case does not count.
    pub fn redis() -> Self {
        let mut sizes = in_steps_of_1024(&["b", "kb", "mb", "gb"]);
        sizes.extend([("k", 1e3), ("m", 1e6), ("g", 1e9)]);
        Self::new().family(sizes).ignore_case()
    }

    /// `K`, `M`, `G`, `T`, `P` and `E` in steps of 1024. Case does not count. Give a setting in bytes the unit `""`.
    pub fn mysql() -> Self {
        let sizes = in_steps_of_1024(&["", "K", "M", "G", "T", "P", "E"]);
        Self::new().family(sizes).ignore_case()
    }

    /// Adds units that can be converted into each other. Each name comes with its size in the smallest of them.
    pub fn family<'a>(mut self, units: impl IntoIterator<Item = (&'a str, f64)>) -> Self {
        let mut family = Vec::new();
        for (name, size) in units {
            let name = name.to_owned();
            family.push(Unit { name, size });
        }
        self.families.push(family);
        self
    }

    /// Accepts the units in any case.
    pub(crate) fn ignore_case(mut self) -> Self {
        self.ignores_case = true;
        self
    }

    /// Accepts a fraction such as `1.5MB` for a whole number, and rounds it.
    pub(crate) fn allow_fractions(mut self) -> Self {
        self.allows_fractions = true;
        self
    }

    /// Looks up a setting's own unit, which may be a multiple such as `8kB`.
    pub(super) fn base(&self, text: &str) -> Option<BaseUnit<'_>> {
        let name = text.trim_start_matches(|c: char| c.is_ascii_digit());
        let multiple = text[..text.len() - name.len()].parse().unwrap_or(1.0);
        for family in &self.families {
            if let Some(unit) = self.find(family, name) {
                let size = multiple * unit.size;
                return Some(BaseUnit { family, size });
            }
        }
        None
    }

    fn find<'a>(&self, family: &'a [Unit], name: &str) -> Option<&'a Unit> {
        family.iter().find(|unit| {
            unit.name == name || (self.ignores_case && unit.name.eq_ignore_ascii_case(name))
        })
    }

    /// Reads a number and its unit, and gives it in the base unit.
    pub(super) fn read(
        &self,
        text: &str,
        base: Option<BaseUnit<'_>>,
        must_be_whole: bool,
    ) -> Result<Amount, BadAmount> {
        let (mut amount, unit_name) = self.split(text.trim_ascii(), must_be_whole)?;
        let has_fraction = matches!(amount, Amount::Fractional(_));
        if must_be_whole && has_fraction && !self.allows_fractions {
            return Err(BadAmount::Fraction);
        }
        if !unit_name.is_empty() {
            let base = base.ok_or(BadAmount::NotANumber)?;
            amount = self.convert(amount, unit_name, base)?;
        }
        if must_be_whole && let Amount::Fractional(float) = amount {
            amount = Amount::Whole(float.round_ties_even() as i128);
        }
        Ok(amount)
    }

    fn convert(&self, amount: Amount, name: &str, base: BaseUnit<'_>) -> Result<Amount, BadAmount> {
        let Some(unit) = self.find(base.family, name) else {
            let mut units = base.family.iter();
            let meant = units.find(|unit| unit.name.eq_ignore_ascii_case(name));
            return Err(BadAmount::UnknownUnit(meant.map(|unit| unit.name.clone())));
        };
        let mut in_smallest_unit = amount.as_float() * unit.size;
        // PostgreSQL rounds a fraction to the next smaller unit first, so that `1.0001GB` is `1024MB`.
        let smaller = base.family.iter().rfind(|other| other.size < unit.size);
        if let Some(smaller) = smaller
            && self.reads_numbers_as_c_does
        {
            in_smallest_unit = (in_smallest_unit / smaller.size).round_ties_even() * smaller.size;
        }
        Ok(Amount::Fractional(in_smallest_unit / base.size))
    }

    /// Gives the number at the start of a text, and what follows it.
    fn split<'a>(
        &self,
        text: &'a str,
        must_be_whole: bool,
    ) -> Result<(Amount, &'a str), BadAmount> {
        let reads_prefixes = self.reads_numbers_as_c_does && must_be_whole;
        let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
        if self.reads_numbers_as_c_does
            && let Some(digits) = unsigned.strip_prefix("0x").or(unsigned.strip_prefix("0X"))
        {
            let unit = digits.trim_start_matches(|c: char| c.is_ascii_hexdigit());
            let sign = &text[..text.len() - unsigned.len()];
            let number = format!("{sign}{}", &digits[..digits.len() - unit.len()]);
            return Ok((whole(&number, 16)?, unit.trim_ascii_start()));
        }

        let mut number = text.trim_end_matches(char::is_alphabetic);
        let unit = &text[number.len()..];
        if self.reads_numbers_as_c_does {
            number = number.trim_ascii_end();
        }
        let digits = number.trim_start_matches(['+', '-']);
        if digits.bytes().all(|byte| byte.is_ascii_digit()) {
            let is_octal = reads_prefixes && digits.starts_with('0');
            return Ok((whole(number, if is_octal { 8 } else { 10 })?, unit));
        }
        match number.parse::<f64>() {
            Ok(float) if float.is_finite() => Ok((Amount::Fractional(float), unit)),
            _ => Err(BadAmount::NotANumber),
        }
    }
}

fn whole(digits: &str, radix: u32) -> Result<Amount, BadAmount> {
    match i128::from_str_radix(digits, radix) {
        Ok(number) => Ok(Amount::Whole(number)),
        Err(_) => Err(BadAmount::NotANumber),
    }
}

fn in_steps_of_1024<'a>(names: &[&'a str]) -> Vec<(&'a str, f64)> {
    let mut units = Vec::new();
    let mut size = 1.0;
    for name in names {
        units.push((*name, size));
        size *= KIBI;
    }
    units
}

/// The units of a program that occ knows by name: `postgresql`, `redis` or `mysql`.
impl TryFrom<String> for Units {
    type Error = &'static str;

    fn try_from(program: String) -> Result<Self, &'static str> {
        match program.as_str() {
            "postgresql" => Ok(Self::postgresql()),
            "redis" => Ok(Self::redis()),
            "mysql" => Ok(Self::mysql()),
            _ => Err("the known units are postgresql, redis and mysql"),
        }
    }
}
