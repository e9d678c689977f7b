//! Findings: what is wrong with an input, where, and how to mend it.

use std::{
    collections::BTreeMap,
    fmt::{self, Write as _},
    sync::Arc,
};

use serde::Serialize;

use crate::files::Rendered;
use crate::model::Pointer;

/// So many findings with one code have a common cause, which the first ones show.
const MOST_OF_A_KIND: usize = 100;

/// Whether a [`Finding`] stops the work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
enum Severity {
    /// The input is used, but may not do what its author meant.
    Warning,
    /// The input is refused.
    Error,
}

/// One thing that is wrong with an input. It names keys but never quotes a configuration value,
/// which may be a password.
///
/// ```
/// use occ::Finding;
///
/// let finding = Finding::error("invalid-value", "the port is 0", "use 1 to 65535").in_file("app.yaml").at("/port");
/// assert_eq!(finding.to_string(), "error[invalid-value]: app.yaml: /port: the port is 0; use 1 to 65535");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Finding(Box<Details>);

/// These are boxed, so that a `Result` with a finding stays small.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
struct Details {
    severity: Severity,
    code: &'static str,
    message: String,
    remedy: String,
    layer: Option<String>,
    file: Option<String>,
    place: Option<String>,
    line: Option<usize>,
    /// Whether [`Findings::surprises`] leaves this out.
    #[serde(skip)]
    is_routine: bool,
}

impl Finding {
    /// A finding that refuses the input. `code` is stable, so programs can match on it.
    pub fn error(
        code: &'static str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self(Box::new(Details {
            severity: Severity::Error,
            code,
            message: message.into(),
            remedy: remedy.into(),
            layer: None,
            file: None,
            place: None,
            line: None,
            is_routine: false,
        }))
    }

    /// A finding that lets the input through.
    pub fn warning(
        code: &'static str,
        message: impl Into<String>,
        remedy: impl Into<String>,
    ) -> Self {
        Self::error(code, message, remedy).into_warning()
    }

    /// Names the layer at fault, unless one is named already.
    #[must_use]
    pub fn in_layer(mut self, layer: impl fmt::Display) -> Self {
        self.0.layer.get_or_insert_with(|| layer.to_string());
        self
    }

    /// Names the file at fault, unless one is named already.
    #[must_use]
    pub fn in_file(mut self, file: impl fmt::Display) -> Self {
        self.0.file.get_or_insert_with(|| file.to_string());
        self
    }

    /// Names the key, spec field or rule at fault. An empty place, such as a document's root, is left out.
    #[must_use]
    pub fn at(mut self, place: impl fmt::Display) -> Self {
        let place = place.to_string();
        self.0.place = if place.is_empty() { None } else { Some(place) };
        self
    }

    /// Names the line at fault, counted from 1. `None` changes nothing.
    #[must_use]
    pub fn on_line(mut self, line: impl Into<Option<usize>>) -> Self {
        if let Some(line) = line.into() {
            self.0.line = Some(line);
        }
        self
    }

    /// The same finding with another remedy, for a caller who knows a better one.
    #[must_use]
    pub fn with_remedy(mut self, remedy: impl Into<String>) -> Self {
        self.0.remedy = remedy.into();
        self
    }

    /// The same finding as a warning, for a check that may be wrong about the input.
    #[must_use]
    pub fn into_warning(mut self) -> Self {
        self.0.severity = Severity::Warning;
        self
    }

    /// Marks a warning about what users do on purpose every day, such as overriding a default.
    #[must_use]
    pub fn routine_if(mut self, is_routine: bool) -> Self {
        self.0.is_routine = is_routine;
        self
    }

    /// Whether this finding stops the work. Otherwise it is a warning.
    pub fn is_error(&self) -> bool {
        self.0.severity == Severity::Error
    }

    /// The stable name of this kind of finding, such as `protected-key`.
    pub fn code(&self) -> &str {
        self.0.code
    }

    /// The cause.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it.
    pub fn remedy(&self) -> &str {
        &self.0.remedy
    }

    /// The layer at fault.
    pub fn layer(&self) -> Option<&str> {
        self.0.layer.as_deref()
    }

    /// The file at fault.
    pub fn file(&self) -> Option<&str> {
        self.0.file.as_deref()
    }

    /// The key, spec field or rule at fault.
    pub fn place(&self) -> Option<&str> {
        self.0.place.as_deref()
    }

    /// The line at fault, counted from 1.
    pub fn line(&self) -> Option<usize> {
        self.0.line
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.0.severity {
            Severity::Warning => "warning",
            Severity::Error => "error",
        };
        write!(f, "{severity}[{}]: ", self.code())?;
        let line = self.line().map(|line| format!("line {line}"));
        let whereabouts = [self.layer(), self.file(), line.as_deref(), self.place()];
        for part in whereabouts.into_iter().flatten() {
            write!(f, "{}: ", OneLine(part))?;
        }
        write!(f, "{}; {}", OneLine(self.message()), OneLine(self.remedy()))
    }
}

impl std::error::Error for Finding {}

/// Shows users' text with its control characters escaped, so that it cannot forge a log line.
pub(crate) struct OneLine<'a>(pub(crate) &'a str);

impl fmt::Display for OneLine<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in self.0.chars() {
            if character.is_control() {
                write!(f, "{}", character.escape_default())?;
            } else {
                f.write_char(character)?;
            }
        }
        Ok(())
    }
}

/// Everything that is wrong with an input. It displays one finding a line.
///
/// Collect them with [`keep`](Self::keep), so that a user learns of all mistakes at once:
///
/// ```
/// use occ::{Findings, model::NamespaceName};
///
/// let mut findings = Findings::new();
/// for name in ["shop", "Shop", "a.b"] {
///     findings.keep(NamespaceName::new(name));
/// }
/// assert_eq!(findings.into_warnings().unwrap_err().len(), 2);
/// ```
#[derive(Clone, Default, Serialize)]
#[serde(transparent)]
pub struct Findings {
    list: Vec<Finding>,
    /// What a refused rendering has made all the same. A pass takes today's secrets, the formats and the
    /// catalogues from it. Nothing else in it may be used.
    #[serde(skip)]
    pub unfinished: Option<Arc<Rendered>>,
}

impl Findings {
    /// No findings.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a finding.
    pub fn push(&mut self, finding: Finding) {
        self.list.push(finding);
    }

    /// Gives the value of a step that succeeded, or collects the findings of one that failed.
    pub fn keep<T>(&mut self, step: Result<T, impl Into<Findings>>) -> Option<T> {
        match step {
            Ok(value) => Some(value),
            Err(findings) => {
                self.extend(findings.into());
                None
            }
        }
    }

    /// Changes every finding, usually to say where it arose.
    #[must_use]
    pub fn map(self, change: impl FnMut(Finding) -> Finding) -> Self {
        Self {
            list: self.list.into_iter().map(change).collect(),
            unfinished: self.unfinished,
        }
    }

    /// Gives each finding the line of its place, from [`key_lines`](crate::format::FormatExt::key_lines).
    #[must_use]
    pub fn on_lines(self, lines: &BTreeMap<Pointer, usize>) -> Self {
        self.map(|finding| {
            let line = finding.place().and_then(|place| lines.get(place)).copied();
            finding.on_line(line)
        })
    }

    /// Gives the warnings, if no finding is an error.
    ///
    /// # Errors
    ///
    /// Gives all findings, warnings included, if any is an error.
    pub fn into_warnings(self) -> Result<Self, Self> {
        if self.has_errors() {
            Err(self)
        } else {
            Ok(self)
        }
    }

    /// The findings that deserve an event. That an override replaces a default is no surprise, and is left out.
    #[must_use]
    pub fn surprises(&self) -> Self {
        self.iter()
            .filter(|finding| !finding.0.is_routine)
            .cloned()
            .collect()
    }

    /// Keeps the first findings of each kind, and adds one that counts the others.
    pub(crate) fn cap(&mut self) {
        if self.len() <= MOST_OF_A_KIND {
            return;
        }
        let mut counts = BTreeMap::new();
        self.list.retain(|finding| {
            let kind = (finding.0.code, finding.0.severity, finding.0.is_routine);
            let count: &mut usize = counts.entry(kind).or_default();
            *count += 1;
            *count <= MOST_OF_A_KIND
        });
        for ((code, severity, is_routine), count) in counts {
            if count > MOST_OF_A_KIND {
                let message = format!(
                    "there are {} more findings of this kind",
                    count - MOST_OF_A_KIND
                );
                let mut rest = Finding::error(code, message, "mend the others to see them");
                rest.0.severity = severity;
                self.push(rest.routine_if(is_routine));
            }
        }
    }

    /// Whether any finding refuses the input.
    pub(crate) fn has_errors(&self) -> bool {
        self.iter().any(Finding::is_error)
    }
}

impl PartialEq for Findings {
    fn eq(&self, other: &Self) -> bool {
        self.list == other.list
    }
}

impl Eq for Findings {}

impl fmt::Debug for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Findings").field(&self.list).finish()
    }
}

impl std::ops::Deref for Findings {
    type Target = [Finding];

    fn deref(&self) -> &[Finding] {
        &self.list
    }
}

impl From<Finding> for Findings {
    fn from(finding: Finding) -> Self {
        Self::from_iter([finding])
    }
}

impl Extend<Finding> for Findings {
    fn extend<I: IntoIterator<Item = Finding>>(&mut self, findings: I) {
        self.list.extend(findings);
    }
}

impl FromIterator<Finding> for Findings {
    fn from_iter<I: IntoIterator<Item = Finding>>(findings: I) -> Self {
        Self {
            list: findings.into_iter().collect(),
            unfinished: None,
        }
    }
}

impl IntoIterator for Findings {
    type IntoIter = std::vec::IntoIter<Finding>;
    type Item = Finding;

    fn into_iter(self) -> Self::IntoIter {
        self.list.into_iter()
    }
}

impl<'a> IntoIterator for &'a Findings {
    type IntoIter = std::slice::Iter<'a, Finding>;
    type Item = &'a Finding;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// One finding on each line. Errors come first, since a long text is cut at its end.
impl fmt::Display for Findings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut findings: Vec<&Finding> = self.iter().collect();
        findings.sort_by_key(|finding| !finding.is_error());
        for (index, finding) in findings.into_iter().enumerate() {
            if index > 0 {
                f.write_str("\n")?;
            }
            write!(f, "{finding}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Findings {}

/// Comparing two names costs the product of their lengths, and nothing longer than this is a typing mistake.
const LONGEST_MISSPELT_NAME: usize = 256;

/// How alike two names must be for one to be suggested. Equal names have 1, and those with nothing in common have 0.
const LEAST_SIMILARITY: f64 = 0.6;

/// The known name that `name` is most likely a misspelling of.
pub fn closest_name<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    if name.len() > LONGEST_MISSPELT_NAME {
        return None;
    }
    let mut closest = None;
    let mut best_similarity = LEAST_SIMILARITY;
    for candidate in known {
        let similarity = strsim::normalized_damerau_levenshtein(name, candidate);
        if similarity >= best_similarity {
            closest = Some(candidate);
            best_similarity = similarity;
        }
    }
    closest
}

/// The remedy for a name that is not among the known ones.
///
/// ```
/// use occ::diagnostic::suggest;
///
/// assert_eq!(suggest("prot", &["host", "port"]), "did you mean `port`?");
/// assert_eq!(suggest("colour", &["host", "port"]), "use one of host, port");
/// ```
pub fn suggest(name: &str, known: &[&str]) -> String {
    match closest_name(name, known.iter().copied()) {
        Some(close) => format!("did you mean `{close}`?"),
        None if known.is_empty() => "remove it".to_owned(),
        None => format!("use one of {}", known.join(", ")),
    }
}

/// Each error as `code place`.
#[cfg(test)]
pub(crate) fn errors(findings: &Findings) -> Vec<String> {
    let errors = findings.iter().filter(|finding| finding.is_error());
    errors
        .map(|finding| {
            format!(
                "{} {}",
                finding.code(),
                finding.place().or(finding.file()).unwrap_or_default()
            )
        })
        .collect()
}
