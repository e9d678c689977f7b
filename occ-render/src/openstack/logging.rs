//! `logging.conf`. Python evaluates parts of it as code, so users may change only levels and formats.

use std::collections::BTreeMap;

use occ_core::{Finding, Findings, files::File, merge::Proposal, model::Pointer};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Blueprint, blueprint::DEFAULTS, effective::EffectiveOptions};
use crate::{Ini, oslo::boolean, sections::options};

pub(super) const FILE: &str = "logging.conf";
const LEVELS: [&str; 8] = [
    "NOTSET", "DEBUG", "INFO", "WARN", "WARNING", "ERROR", "CRITICAL", "FATAL",
];
/// oslo.log adds the milliseconds itself. Python's own format has them too, so they would show twice.
const DATE_FORMAT: &str = "%Y-%m-%d %H:%M:%S";
const JSON_FORMATTER: &str = "oslo_log.formatters.JSONFormatter";

/// The options of `DEFAULT` that say where and how much to log. oslo.log ignores them while it has `logging.conf`.
const DESTINATION_OPTIONS: &str = "
    log_file log_dir watch_log_file use_syslog syslog_log_facility use_journal use_stderr publish_errors
    log_rotation_type log_rotate_interval log_rotate_interval_type max_logfile_count max_logfile_size_mb
    rate_limit_interval rate_limit_burst rate_limit_except_level";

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
            !part.is_empty()
                && part
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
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

    pub(super) fn logging_file(&mut self, effective: &EffectiveOptions) -> File {
        self.warn_of_ignored_logging_options();
        let own_logger = format!("logger_{}", self.service);
        let mut defaults = json!({
            "loggers": {"keys": format!("root,{}", self.service)},
            "handlers": {"keys": "stderr"},
            "formatters": {"keys": "default"},
            "logger_root": {"level": "WARNING", "handlers": "stderr"},
            &own_logger: {"level": "INFO", "handlers": "", "qualname": self.service},
            "handler_stderr": {"class": "StreamHandler", "args": "(sys.stderr,)", "formatter": "default"},
            "formatter_default": {"class": "oslo_log.formatters.ContextFormatter"},
        });

        let mut loggers = vec!["root".to_owned(), self.service.clone()];
        let mut spec = json!({&own_logger: {"level": self.logging.level}});
        for (module, level) in &self.logging.modules {
            spec[format!("logger_{module}")] =
                json!({"level": level, "handlers": "", "qualname": module});
            if *module != self.service {
                loggers.push(module.clone());
            }
        }
        if loggers.len() > 2 {
            spec["loggers"] = json!({"keys": loggers.join(",")});
        }

        // oslo.log ignores `debug` and `use_json` while it has this file, so the file has to do their work.
        let mut from_options = json!({});
        if is_on(effective, "debug") {
            match self.level_that_the_user_set(&own_logger) {
                None => from_options[&own_logger] = json!({"level": "DEBUG"}),
                Some(level) if level == "DEBUG" => {}
                Some(_) => {
                    let reason = "the service's log level is set too, and that counts";
                    self.warn_if_set("DEFAULT", "debug", reason, "remove one of the two");
                }
            }
        }
        match (self.logging.json, is_on(effective, "use_json")) {
            (Some(true), _) => spec["formatter_default"] = json!({"class": JSON_FORMATTER}),
            (None, true) => from_options["formatter_default"] = json!({"class": JSON_FORMATTER}),
            (json, use_json) => {
                defaults["formatter_default"]["datefmt"] = DATE_FORMAT.into();
                if json.is_some() && use_json {
                    let reason = "spec.logging.json is false, and that counts";
                    self.warn_if_set("DEFAULT", "use_json", reason, "remove one of the two");
                }
            }
        }

        File::new(FILE, Ini)
            .layer(DEFAULTS, &defaults)
            .layer("spec.logging", &spec)
            .layer(format!("the options of {}", self.main), &from_options)
            .allow_only(loggers.iter().map(|name| format!("/logger_{name}/level")))
            .allow_only([
                "/handler_stderr/level",
                "/formatter_default/format",
                "/formatter_default/datefmt",
            ])
            .check(check_values)
    }

    fn level_that_the_user_set(&self, own_logger: &str) -> Option<Value> {
        let overridden = self
            .config_overrides
            .get(FILE)
            .and_then(|file| file[own_logger].get("level"));
        let in_spec = self
            .logging
            .modules
            .get(&self.service)
            .or(self.logging.level.as_ref());
        overridden.cloned().or(in_spec.map(|level| json!(level)))
    }

    fn warn_of_ignored_logging_options(&mut self) {
        let reason = "logging.conf decides this, so the option is ignored";
        for key in DESTINATION_OPTIONS.split_whitespace() {
            self.warn_if_set(
                "DEFAULT",
                key,
                reason,
                "remove it, and read the container's log",
            );
        }
        self.warn_if_set(
            "DEFAULT",
            "default_log_levels",
            reason,
            "use spec.logging.modules",
        );
        self.warn_if_set(
            "DEFAULT",
            "log_date_format",
            reason,
            "set formatter_default.datefmt in logging.conf",
        );
    }
}

/// Whether a boolean option of `DEFAULT` is true.
fn is_on(effective: &EffectiveOptions, key: &str) -> bool {
    let Some(origin) = effective.origin("DEFAULT", key) else {
        return false;
    };
    // Of a repeated key, the last value counts.
    let value = origin
        .value()
        .as_array()
        .and_then(|values| values.last())
        .unwrap_or(origin.value());
    value.as_str().and_then(boolean) == Some(true)
}

/// Python refuses to start with a bad level or format, or with a repeated key.
fn check_values(proposal: &Proposal<'_>) -> Findings {
    let judge = |(section, key, value): (&str, &str, &Value)| {
        let (problem, remedy) = match (key, value.as_str()) {
            (_, None) => ("the key is repeated", "give one value".to_owned()),
            ("level", Some(level)) if !LEVELS.contains(&level) => (
                "this is no log level",
                format!("use one of {}", LEVELS.join(", ")),
            ),
            ("format", Some(format)) if !is_percent_format(format) => (
                "Python cannot use this format",
                "write fields such as `%(message)s`, and `%%` for a `%`".to_owned(),
            ),
            ("format", Some(_)) => {
                let message = "oslo's formatters ignore this";
                let remedy = "set logging_context_format_string and logging_default_format_string in DEFAULT";
                return Some(
                    Finding::warning("ignored-option", message, remedy)
                        .at(Pointer::from_keys([section, key])),
                );
            }
            _ => return None,
        };
        Some(
            Finding::error("invalid-value", problem, remedy).at(Pointer::from_keys([section, key])),
        )
    };
    options(proposal.values()).filter_map(judge).collect()
}

fn is_percent_format(format: &str) -> bool {
    let is_field = |text: &str| {
        let (name, rest) = text
            .strip_prefix('(')
            .and_then(|text| text.split_once(')'))
            .unwrap_or_default();
        let conversion =
            rest.trim_start_matches(|c: char| c.is_ascii_digit() || "#+- .".contains(c));
        !name.is_empty()
            && name.chars().all(|c| c.is_alphanumeric() || c == '_')
            && conversion.starts_with(|c| "diouxXeEfFgGcrsa".contains(c))
    };
    let unescaped = format.replace("%%", "");
    unescaped.contains('%') && unescaped.split('%').skip(1).all(is_field)
}
