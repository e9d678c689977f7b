//! `logging.conf`. Python evaluates parts of it as code, so users may change only levels and formats.

use std::collections::BTreeMap;

use occ_core::{Finding, Findings, files::File, merge::Proposal, model::Pointer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Blueprint, blueprint::DEFAULTS};
use crate::{Ini, sections::options};

pub(super) const FILE: &str = "logging.conf";
const LEVELS: [&str; 8] = ["NOTSET", "DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL", "FATAL"];

/// How much is logged.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum LogLevel {
    /// Everything.
    Debug,
    /// Normal work.
    Info,
    /// What deserves a look.
    Warning,
    /// Failures.
    Error,
    /// Failures that end the process.
    Critical,
}

spec! {
    /// What is logged to standard error, and how.
    pub struct Logging {
        /// The level of the service's own code, INFO by default.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub level: Option<LogLevel>,
        /// The levels of other Python modules, which are otherwise WARNING.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        pub modules: BTreeMap<String, LogLevel>,
        /// Whether each record is a line of JSON, and not text.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub json: Option<bool>,
    }
}

impl Blueprint<'_> {
    /// Sets the levels and the format in `logging.conf`.
    pub fn logging(&mut self, field: &str, logging: &Logging) {
        let is_part = |part: &str| {
            !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        for module in logging.modules.keys() {
            let is_module = module.split('.').all(is_part) && module != "root";
            self.require(
                is_module,
                &format!("{field}.modules"),
                format!("`{module}` is no Python module"),
                "give a dotted name",
            );
        }
        self.logging = logging.clone();
    }

    pub(super) fn logging_file(&self) -> File {
        let logger = |name: &str| format!("logger_{name}");
        let defaults = json!({
            "loggers": {"keys": format!("root,{}", self.service)},
            "handlers": {"keys": "stderr"},
            "formatters": {"keys": "default"},
            "logger_root": {"level": "WARNING", "handlers": "stderr"},
            logger(&self.service): {"level": "INFO", "handlers": "", "qualname": self.service},
            "handler_stderr": {"class": "StreamHandler", "args": "(sys.stderr,)", "formatter": "default"},
            "formatter_default": {"class": "oslo_log.formatters.ContextFormatter"},
        });
        let others = self.logging.modules.keys().filter(|module| **module != self.service);
        let loggers: Vec<&str> =
            ["root", &self.service].into_iter().chain(others.map(String::as_str)).collect();
        let mut spec = json!({
            "loggers": {"keys": (loggers.len() > 2).then(|| loggers.join(","))},
            "formatter_default": {"class": (self.logging.json == Some(true)).then_some("oslo_log.formatters.JSONFormatter")},
            logger(&self.service): {"level": self.logging.level},
        });
        for (module, level) in &self.logging.modules {
            spec[logger(module)] = json!({"level": level, "handlers": "", "qualname": module});
        }
        let levels = loggers.iter().map(|name| format!("/{}/level", logger(name)));
        let open = ["/handler_stderr/level", "/formatter_default/format", "/formatter_default/datefmt"];
        File::new(FILE, Ini)
            .layer(DEFAULTS, &defaults)
            .layer("spec.logging", &spec)
            .allow_only(levels)
            .allow_only(open)
            .check(check_values)
    }
}

/// Python refuses to start with a bad level or format, or with a repeated key.
fn check_values(proposal: &Proposal<'_>) -> Findings {
    let judge = |(section, key, value): (&str, &str, &Value)| {
        let (problem, remedy) = match (key, value.as_str()) {
            (_, None) => ("the key is repeated", "give one value".to_owned()),
            ("level", Some(level)) if !LEVELS.contains(&level) => {
                ("this is no log level", format!("use one of {}", LEVELS.join(", ")))
            }
            ("format", Some(format)) if !is_percent_format(format) => (
                "Python cannot use this format",
                "write fields such as `%(message)s`, and `%%` for a `%`".to_owned(),
            ),
            _ => return None,
        };
        Some(Finding::error("invalid-value", problem, remedy).at(Pointer::from_keys([section, key])))
    };
    options(proposal.values()).filter_map(judge).collect()
}

fn is_percent_format(format: &str) -> bool {
    let is_field = |text: &str| {
        let (name, rest) = text.strip_prefix('(').and_then(|text| text.split_once(')')).unwrap_or_default();
        let conversion = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "#+- .".contains(c));
        !name.is_empty()
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
            && conversion.starts_with(|c| "diouxXeEfFgGcrsa".contains(c))
    };
    let unescaped = format.replace("%%", "");
    unescaped.contains('%') && unescaped.split('%').skip(1).all(is_field)
}
