//! Which names in my.cnf are one setting.

use std::{borrow::Cow, collections::BTreeSet, ops::Bound, sync::LazyLock};

use occ_core::{format::Keys, model::Pointer};
use serde_json::Value;

/// The groups that the server reads. The first stands for them all.
const SERVER_GROUPS: [&str; 6] = [
    "mysqld",
    "server",
    "mariadb",
    "mariadbd",
    "client-server",
    "galera",
];

/// The groups of the script that starts the server, and passes some options on to it.
const LAUNCHER_GROUPS: [&str; 6] = [
    "mysqld_safe",
    "safe_mysqld",
    "mariadb_safe",
    "mariadb-safe",
    "mariadbd_safe",
    "mariadbd-safe",
];

/// MySQL's server reads this group too, and MariaDB's does not.
const CLUSTER_GROUP: &str = "mysql_cluster";

/// The server's options, without their switch prefixes, as `mariadbd --help --verbose` of MariaDB 10.11 lists them.
static MARIADB_OPTIONS: LazyLock<BTreeSet<&str>> =
    LazyLock::new(|| include_str!("mariadb_options.txt").lines().collect());

/// MySQL has replaced the first word of each pair with the second in its options' names, and takes both.
const RENAMED_WORDS: [(&str, &str); 2] = [("slave", "replica"), ("master", "source")];

/// The options that have the server load a library, run a program or a file of statements, or set itself up unguarded.
const RUN_CODE: [&str; 10] = [
    "bootstrap",
    "early_plugin_load",
    "init_file",
    "initialize",
    "initialize_insecure",
    "malloc_lib",
    "plugin_load",
    "plugin_load_add",
    "wsrep_notify_cmd",
    "wsrep_provider",
];

const SWITCH_PREFIXES: [&str; 3] = ["skip_", "enable_", "disable_"];

/// Other names of options. In each pair, the alias comes before the usual name.
const ALIASES: [(&str, &str); 14] = [
    // These two differ in their unit, but the server converts each into the other.
    ("expire_logs_days", "binlog_expire_logs_seconds"),
    ("gdb", "debug_gdb"),
    ("log_slow_min_examined_row_limit", "min_examined_row_limit"),
    ("old_alter_table", "alter_algorithm"),
    ("replica_parallel_workers", "slave_parallel_threads"),
    ("slave_parallel_workers", "slave_parallel_threads"),
    ("table_cache", "table_open_cache"),
    ("tx_isolation", "transaction_isolation"),
    ("tx_read_only", "transaction_read_only"),
    ("log_slow_query", "slow_query_log"),
    ("log_slow_query_file", "slow_query_log_file"),
    ("log_slow_query_time", "long_query_time"),
    ("tmp_memory_table_size", "tmp_table_size"),
    ("log_replica_updates", "log_slave_updates"),
];

/// The options that set others as well, each with those others.
const SIDE_EFFECTS: [(&str, &[&str]); 7] = [
    ("networking", &["port"]),
    ("ansi", &["sql_mode", "transaction_isolation"]),
    ("language", &["lc_messages_dir"]),
    (
        "log_basename",
        &[
            "general_log_file",
            "log_bin",
            "log_bin_index",
            "log_error",
            "pid_file",
            "relay_log",
            "relay_log_index",
            "slow_query_log_file",
        ],
    ),
    ("log_queries_not_using_indexes", &["log_slow_filter"]),
    (
        "log_slow_admin_statements",
        &["log_slow_disabled_statements"],
    ),
    (
        "log_slow_slave_statements",
        &["log_slow_disabled_statements"],
    ),
];

/// The options of which every value counts.
const LISTS: [&str; 14] = [
    "binlog_do_db",
    "binlog_ignore_db",
    "ignore_db_dir",
    "ignore_db_dirs",
    "optimizer_switch",
    "performance_schema_instrument",
    "plugin_load_add",
    "replicate_do_db",
    "replicate_do_table",
    "replicate_ignore_db",
    "replicate_ignore_table",
    "replicate_rewrite_db",
    "replicate_wild_do_table",
    "replicate_wild_ignore_table",
];

/// The options whose whole name starts another's. Any other start of a name may be MariaDB's short form of it.
const WHOLE_NAMES: &[&str] = &[
    "admin_ssl",
    "admin_ssl_ca",
    "admin_ssl_crl",
    "aria_group_commit",
    "debug",
    "feedback",
    "flush",
    "general_log",
    "host_cache",
    "innodb",
    "innodb_adaptive_flushing",
    "innodb_adaptive_hash_index",
    "innodb_buffer_page",
    "innodb_buffer_pool_size",
    "innodb_cmp",
    "innodb_cmp_per_index",
    "innodb_cmpmem",
    "innodb_defragment",
    "innodb_defragment_fill_factor",
    "innodb_doublewrite",
    "innodb_io_capacity",
    "innodb_max_dirty_pages_pct",
    "innodb_max_purge_lag",
    "innodb_monitor_reset",
    "innodb_read_only",
    "innodb_stats_persistent",
    "innodb_status_output",
    "innodb_sys_foreign",
    "innodb_sys_tables",
    "lc_messages",
    "log_bin",
    "log_bin_compress",
    "log_error",
    "log_slow_query",
    "log_tc",
    "mysqlx",
    "mysqlx_port",
    "old",
    "optimizer_trace",
    "performance_schema",
    "performance_schema_consumer_events_stages_history",
    "performance_schema_consumer_events_statements_history",
    "performance_schema_consumer_events_transactions_history",
    "performance_schema_consumer_events_waits_history",
    "plugin_load",
    "port",
    "relay_log",
    "server_id",
    "slow_query_log",
    "ssl",
    "ssl_ca",
    "ssl_crl",
    "sync_relay_log",
    "table_open_cache",
    "user",
    "wsrep_provider",
    "wsrep_sst_donor",
];

pub(super) struct MysqlKeys;

impl Keys for MysqlKeys {
    fn setting<'a>(&self, depth: usize, key: &'a str) -> Cow<'a, str> {
        if depth > 0 {
            return setting_of(key).into();
        }
        let without_version = match key.rsplit_once('-') {
            Some((group, version)) if version.starts_with(|c: char| c.is_ascii_digit()) => group,
            _ => key,
        };
        if SERVER_GROUPS.contains(&without_version) {
            return SERVER_GROUPS[0].into();
        }
        key.into()
    }

    fn also_sets(&self, depth: usize, setting: &str, other: &str) -> bool {
        if depth == 0 {
            let reaches_the_server = LAUNCHER_GROUPS.contains(&setting) || setting == CLUSTER_GROUP;
            return reaches_the_server && other == SERVER_GROUPS[0];
        }
        with_and_without_prefixes(setting).into_iter().any(|name| {
            may_stand_for(name, other)
                || reaches_by_alias(name, other)
                || has_side_effect(name, other)
                || (name != setting && is_pattern_for(other, name))
        })
    }

    fn may_mean(&self, depth: usize, setting: &str) -> Vec<String> {
        if depth == 0 {
            return Vec::new();
        }
        let mut meanings = Vec::new();
        for name in with_and_without_prefixes(setting) {
            meanings.push(name.to_owned());
            meanings.extend(whole_names_of(name).map(|whole| setting_of(whole).to_owned()));
            for (former, today) in RENAMED_WORDS {
                meanings.push(name.replace(former, today));
                meanings.push(name.replace(today, former));
            }
        }
        meanings.retain(|name| name != setting);
        meanings
    }

    fn whole_name(&self, depth: usize, setting: &str) -> Option<&str> {
        let mut whole_names = whole_names_of(setting).filter(|_| depth > 0);
        match (whole_names.next(), whole_names.next()) {
            (Some(only), None) => Some(setting_of(only)),
            _ => None,
        }
    }

    fn is_for_authors_only(&self, place: &Pointer, _value: &Value) -> bool {
        let key = place.keys().last().unwrap_or_default();
        let mut names = with_and_without_prefixes(setting_of(&key)).into_iter();
        names.any(|name| RUN_CODE.iter().any(|option| may_stand_for(name, option)))
    }

    fn adds_up(&self, key: &str) -> bool {
        LISTS.contains(&key.trim_start_matches("loose_"))
    }

    fn is_shared_section(&self, section: &str) -> bool {
        section == "client-server"
    }
}

/// The setting, and each other one that it changes through a prefix.
fn with_and_without_prefixes(setting: &str) -> Vec<&str> {
    let mut names = vec![setting];
    let mut name = setting;
    // MariaDB takes what stands before a dot for the name of a key cache or a connection, and ignores it in other options.
    if let Some((_, rest)) = name.rsplit_once('.') {
        name = setting_of(rest);
        names.push(name);
    }
    // An upper bound changes the value too, if that lies above it. A plugin's options also have a longer name.
    for prefix in ["maximum_", "plugin_"] {
        if let Some(rest) = name.strip_prefix(prefix) {
            name = setting_of(rest);
            names.push(name);
        }
    }
    names
}

/// The options that MariaDB may take `name` to be short for.
fn whole_names_of(name: &str) -> impl Iterator<Item = &'static str> {
    let is_whole = MARIADB_OPTIONS.contains(name) || WHOLE_NAMES.contains(&name);
    let from_name = MARIADB_OPTIONS.range::<str, _>((Bound::Included(name), Bound::Unbounded));
    from_name
        .copied()
        .take_while(move |whole| !is_whole && whole.starts_with(name))
}

/// Whether `name` is `whole`, or may be MariaDB's short form of it.
fn may_stand_for(name: &str, whole: &str) -> bool {
    name == whole || (whole.starts_with(name) && !WHOLE_NAMES.contains(&name))
}

/// Whether `name` is short for an alias of `other`, or has an alias that a protected pattern such as `tx_*` covers.
fn reaches_by_alias(name: &str, other: &str) -> bool {
    for (alias, usual) in ALIASES {
        if usual == other && may_stand_for(name, alias) {
            return true;
        }
        if may_stand_for(name, usual) && is_pattern_for(other, alias) {
            return true;
        }
    }
    false
}

fn has_side_effect(name: &str, other: &str) -> bool {
    for (option, affected) in SIDE_EFFECTS {
        let affects_other = affected
            .iter()
            .any(|affected| *affected == other || is_pattern_for(other, affected));
        if affects_other && may_stand_for(name, option) {
            return true;
        }
    }
    false
}

/// Whether `start` is the text before the `*` of a pattern that may cover `name`, and no option of its own.
fn is_pattern_for(start: &str, name: &str) -> bool {
    !start.is_empty() && name.starts_with(start) && !WHOLE_NAMES.contains(&start)
}

/// The option's usual name, without the prefixes that the server takes off.
pub(super) fn setting_of(key: &str) -> &str {
    let mut name = key;
    while let Some((prefix, rest)) = name.split_once('_')
        && matches!(prefix, "loose" | "autoset" | "skip" | "enable" | "disable")
    {
        name = rest;
    }
    match ALIASES.iter().find(|(alias, _)| *alias == name) {
        Some((_, usual)) => usual,
        None => name,
    }
}

pub(super) fn has_switch_prefix(key: &str) -> bool {
    let key = key.trim_start_matches("loose_");
    SWITCH_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}
