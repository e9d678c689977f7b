//! `logging.conf`. Python evaluates parts of it as code, so users may change only levels and formats.

use occ_core::{
    Finding, Findings,
    files::File,
    merge::{Layer, Proposal},
    model::Pointer,
};
use occ_render::Ini;
use serde_json::{Value, json};

use crate::{
    blueprint::{Blueprint, DEFAULTS_LAYER},
    effective::EffectiveOptions,
    oslo::{boolean, options},
    pod_paths::LOGGING_FILE,
    spec::CONFIG_OVERRIDES_LAYER,
};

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

pub(super) fn build(blueprint: &mut Blueprint<'_>, effective: &EffectiveOptions) -> File {
    warn_of_ignored_options(blueprint);
    let loggers = logger_names(blueprint);
    let mut defaults = default_sections(blueprint.service);
    let mut from_spec = sections_from_spec(blueprint, &loggers);

    // oslo.log ignores `debug` and `use_json` while it has this file, so the file has to do their work.
    let mut from_options = json!({});
    if is_on(effective, "debug") {
        match level_that_the_user_set(blueprint) {
            None => from_options[logger_section(blueprint.service)] = json!({"level": "DEBUG"}),
            Some(level) if level == "DEBUG" => {}
            Some(_) => {
                let reason = "the service's log level is set too, so this option is ignored";
                blueprint.warn_if_set("debug", reason, "remove one of the two");
            }
        }
    }
    let use_json = is_on(effective, "use_json");
    if blueprint.logging.json == Some(true) {
        from_spec["formatter_default"] = json!({"class": JSON_FORMATTER});
    } else if blueprint.logging.json.is_none() && use_json {
        from_options["formatter_default"] = json!({"class": JSON_FORMATTER});
    } else {
        defaults["formatter_default"]["datefmt"] = DATE_FORMAT.into();
        if use_json {
            let reason = "spec.logging.json is false, so this option is ignored";
            blueprint.warn_if_set("use_json", reason, "remove one of the two");
        }
    }

    let mut file = File::new(LOGGING_FILE, Ini)
        .layer(DEFAULTS_LAYER, &defaults)
        .layer("spec.logging", &from_spec)
        .layer(
            format!("the options of {}", blueprint.main_file),
            &from_options,
        )
        .allow_only(loggers.iter().map(|name| format!("/logger_{name}/level")))
        .allow_only([
            "/handler_stderr/level",
            "/formatter_default/format",
            "/formatter_default/datefmt",
        ])
        .check(check_values);
    if let Some(overrides) = blueprint.config_overrides.get(LOGGING_FILE) {
        file = file.push(Layer::new(CONFIG_OVERRIDES_LAYER, overrides).overriding());
    }
    file
}

fn logger_section(logger: &str) -> String {
    format!("logger_{logger}")
}

/// The two loggers that every service has, and one for each other module in the spec.
fn logger_names(blueprint: &Blueprint<'_>) -> Vec<String> {
    let mut loggers = vec!["root".to_owned(), blueprint.service.to_owned()];
    for module in blueprint.logging.modules.keys() {
        if module != blueprint.service {
            loggers.push(module.clone());
        }
    }
    loggers
}

fn default_sections(service: &str) -> Value {
    json!({
        "loggers": {"keys": format!("root,{service}")},
        "handlers": {"keys": "stderr"},
        "formatters": {"keys": "default"},
        "logger_root": {"level": "WARNING", "handlers": "stderr"},
        logger_section(service): {"level": "INFO", "handlers": "", "qualname": service},
        "handler_stderr": {"class": "StreamHandler", "args": "(sys.stderr,)", "formatter": "default"},
        "formatter_default": {"class": "oslo_log.formatters.ContextFormatter"},
    })
}

fn sections_from_spec(blueprint: &Blueprint<'_>, loggers: &[String]) -> Value {
    let mut sections =
        json!({logger_section(blueprint.service): {"level": blueprint.logging.level}});
    for (module, level) in &blueprint.logging.modules {
        sections[logger_section(module)] =
            json!({"level": level, "handlers": "", "qualname": module});
    }
    // The defaults list the first two.
    if loggers.len() > 2 {
        sections["loggers"] = json!({"keys": loggers.join(",")});
    }
    sections
}

/// The level of the service's own logger, if `configOverrides` or `spec.logging` gives one.
fn level_that_the_user_set(blueprint: &Blueprint<'_>) -> Option<Value> {
    if let Some(overrides) = blueprint.config_overrides.get(LOGGING_FILE)
        && let Some(level) = overrides[logger_section(blueprint.service)].get("level")
    {
        return Some(level.clone());
    }
    let logging = &blueprint.logging;
    let level = logging
        .modules
        .get(blueprint.service)
        .or(logging.level.as_ref())?;
    Some(json!(level))
}

fn warn_of_ignored_options(blueprint: &mut Blueprint<'_>) {
    let reason = "logging.conf decides this, so the option is ignored";
    for key in DESTINATION_OPTIONS.split_whitespace() {
        blueprint.warn_if_set(key, reason, "remove it, and read the container's log");
    }
    blueprint.warn_if_set("default_log_levels", reason, "use spec.logging.modules");
    blueprint.warn_if_set(
        "log_date_format",
        reason,
        "set formatter_default.datefmt in logging.conf",
    );
}

/// Whether a boolean option of `DEFAULT` is true.
fn is_on(effective: &EffectiveOptions, key: &str) -> bool {
    let Some(origin) = effective.origin("DEFAULT", key) else {
        return false;
    };
    // Of a repeated key, the last value counts.
    let value = match origin.value {
        Value::Array(values) => values.last(),
        value => Some(value),
    };
    value.and_then(Value::as_str).and_then(boolean) == Some(true)
}

/// Python refuses to start with a bad level or format, or with a repeated key.
fn check_values(proposal: &Proposal<'_>) -> Findings {
    let mut findings = Findings::new();
    for (section, key, value) in options(proposal.values) {
        if let Some(finding) = judge_value(key, value) {
            findings.push(finding.at(Pointer::from_iter([section, key])));
        }
    }
    findings
}

fn judge_value(key: &str, value: &Value) -> Option<Finding> {
    let Some(text) = value.as_str() else {
        return Some(Finding::error(
            "invalid-value",
            "the key is repeated",
            "give one value",
        ));
    };
    match key {
        "level" if !LEVELS.contains(&text) => Some(Finding::error(
            "invalid-value",
            "Python has no such log level",
            format!("use one of {}", LEVELS.join(", ")),
        )),
        "format" if !is_percent_format(text) => Some(Finding::error(
            "invalid-value",
            "Python cannot use this format",
            "write fields such as `%(message)s`, and `%%` for a `%`",
        )),
        "format" => Some(Finding::warning(
            "ignored-option",
            "oslo's formatters ignore this",
            "set logging_context_format_string and logging_default_format_string in DEFAULT",
        )),
        _ => None,
    }
}

/// Whether the format has at least one field, and each `%` starts a field or is doubled.
fn is_percent_format(format: &str) -> bool {
    let unescaped = format.replace("%%", "");
    unescaped.contains('%') && unescaped.split('%').skip(1).all(starts_with_field)
}

/// Whether the text after a `%` starts like `(message)s` or `(lineno)-4d`.
fn starts_with_field(text: &str) -> bool {
    let Some(text) = text.strip_prefix('(') else {
        return false;
    };
    let Some((name, rest)) = text.split_once(')') else {
        return false;
    };
    let is_name = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    let conversion = rest.trim_start_matches(|c: char| c.is_ascii_digit() || "#+- .".contains(c));
    is_name && conversion.starts_with(|c| "diouxXeEfFgGcrsa".contains(c))
}
