//! MariaDB, Redis and dash, and the configuration files that Debian's packages bring.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    thread::sleep,
    time::Duration,
};

use occ_render::{Dialect, occ_core::format::FormatExt};
use proptest::{prelude::any, sample::select};
use serde_json::json;
use testkit::{Postgres, Scratch, arbitrary::samples, output_of, program};

use super::{
    Judge,
    spellings::{Settings, assert_protection_holds},
    with_postgres::{hba_rules, setting},
    written_anew,
};
use crate::one_file::{file, refusal, text_after, warnings};

fn mariadb() -> Judge {
    Judge {
        format: Arc::new(Dialect::mysql()),
        place: "/mysqld/note",
        before_value: "[mysqld]\nnote = ",
        read: |_, path| {
            let mut command = Command::new(program("my_print_defaults").unwrap());
            let printed =
                output_of(command.arg(format!("--defaults-file={path}")).arg("mysqld")).ok()?;
            Some(
                printed
                    .strip_prefix("--note=")?
                    .strip_suffix('\n')?
                    .to_owned(),
            )
        },
    }
}

fn dash() -> Judge {
    Judge {
        format: Arc::new(Dialect::shell_env()),
        place: "/NOTE",
        before_value: "NOTE=",
        read: |folder, path| {
            let mut command = Command::new(program("dash").unwrap());
            command
                .current_dir(folder.path())
                .env_clear()
                .env("a", "x  y")
                .env("HOME", "/home/app");
            output_of(command.args(["-ec", r#". "$0"; printf %s "$NOTE""#, path])).ok()
        },
    }
}

fn redis() -> Judge {
    Judge {
        format: Arc::new(Dialect::redis()),
        place: "/masterauth",
        before_value: "masterauth ",
        read: |folder, path| {
            let printed = ask_redis(folder, path, &["config", "get", "masterauth"])?;
            Some(
                printed
                    .strip_prefix("masterauth\n")?
                    .strip_suffix('\n')?
                    .to_owned(),
            )
        },
    }
}

/// Starts a server that listens only on a socket in the folder, and has it answer one command.
fn ask_redis(folder: &Scratch, path: &str, command: &[&str]) -> Option<String> {
    let socket = folder.file("socket");
    let _ = fs::remove_file(&socket);
    let mut server = Command::new(program("redis-server").unwrap())
        .args([
            path,
            "--port",
            "0",
            "--unixsocket",
            &socket,
            "--dir",
            &folder.file(""),
        ])
        .args([
            "--daemonize",
            "no",
            "--logfile",
            "",
            "--pidfile",
            &folder.file("pid"),
        ])
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut answer = None;
    while answer.is_none() && server.try_wait().unwrap().is_none() {
        sleep(Duration::from_millis(5));
        answer = output_of(
            Command::new("redis-cli")
                .args(["-s", &socket, "--raw"])
                .args(command),
        )
        .ok();
    }
    let _ = server.kill();
    server.wait().unwrap();
    answer
}

#[test]
#[ignore = "needs Debian's servers"]
fn mariadb_reads_each_value_and_each_text_as_before() {
    mariadb().assert_values_arrive(200);
    mariadb().assert_texts_keep_their_meaning(300);
}

#[test]
#[ignore = "needs Debian's servers"]
fn dash_reads_each_value_and_each_text_as_before() {
    dash().assert_values_arrive(400);
    dash().assert_texts_keep_their_meaning(900);
}

#[test]
#[ignore = "needs Debian's servers"]
fn redis_reads_each_value_and_each_text_as_before() {
    redis().assert_values_arrive(80);
    redis().assert_texts_keep_their_meaning(90);
}

/// A variable's value once the server has read this my.cnf.
fn mariadb_variable(text: &str, name: &str) -> String {
    mariadb_variables(text).unwrap().remove(name).unwrap()
}

/// Each variable with its value, once the server has read this my.cnf. It is `None` if the server refuses the file.
fn mariadb_variables(text: &str) -> Option<BTreeMap<String, String>> {
    let folder = Scratch::new().unwrap();
    let path = folder.write("my.cnf", text).unwrap();
    let mut server = Command::new(program("mariadbd").unwrap());
    server.arg(format!("--defaults-file={path}"));
    let help = output_of(server.args(["--help", "--verbose"])).ok()?;
    let (_, table) = help.split_once("Variables (--")?;
    let mut variables = BTreeMap::new();
    for line in table.lines().skip(3).take_while(|line| !line.is_empty()) {
        let (name, value) = line.split_once(' ').unwrap_or((line, ""));
        variables.insert(name.to_owned(), value.trim().to_owned());
    }
    Some(variables)
}

#[test]
#[ignore = "needs Debian's servers"]
fn no_spelling_that_mariadb_takes_for_a_protected_option_is_accepted() {
    let defaults = mariadb_variables("").unwrap();
    let mut switches = Vec::new();
    for (name, value) in &defaults {
        if name.contains('-') && matches!(value.as_str(), "TRUE" | "FALSE") {
            switches.push(name.clone());
        }
    }
    let prefixes = [
        "", "loose-", "x.", "loose-x.", "x.loose_", "maximum-", "enable-", "skip-", "x.skip_",
        "plugin-",
    ];
    let groups = ["mysqld", "server", "MariaDB", "mariadbd", "client-server"];
    let spellings = (
        select(switches),
        select(prefixes.to_vec()),
        select(groups.to_vec()),
        0..4_usize,
        any::<(bool, bool)>(),
    );

    let mut harmful = 0;
    for (name, prefix, group, cut, (is_upper, is_pattern)) in samples(spellings, 150) {
        let mut key = format!("{prefix}{}", &name[..name.len() - cut]);
        if is_upper {
            key = key.to_uppercase();
        }
        let value = u8::from((defaults[&name] == "FALSE") != prefix.contains("skip"));
        let text = format!("[{group}]\n{key} = {value}\n");
        if mariadb_variables(&text).is_none_or(|read| read.get(&name) == defaults.get(&name)) {
            continue;
        }
        harmful += 1;
        let (_, last_word) = name.rsplit_once('-').unwrap();
        let protected = if is_pattern {
            format!("*-{last_word}")
        } else {
            name
        };
        let mysql = file(Dialect::mysql(), "").protect([format!("/mysqld/{protected}")]);
        let code = refusal(mysql, json!({"replace": text}));
        assert_eq!(code, "protected-key", "{text}");
    }
    assert!(
        harmful > 40,
        "only {harmful} spellings reached their option"
    );
}

#[test]
#[ignore = "needs Debian's servers"]
fn mariadb_goes_by_an_override_under_either_name_of_a_setting() {
    let mysql = file(
        Dialect::mysql(),
        "[mysqld]\n[mariadb]\nbinlog_expire_logs_seconds = 5",
    );
    let text = text_after(mysql, json!({"set": {"mysqld": {"expire_logs_days": 1}}}));
    assert_eq!(
        mariadb_variable(&text, "binlog-expire-logs-seconds"),
        "86400"
    );
}

#[test]
#[ignore = "needs Debian's servers"]
fn each_word_that_mariadb_misreads_as_a_boolean_gets_a_warning() {
    for (prefix, option, word, meant) in [
        ("", "local-infile", "yes", "TRUE"),
        ("", "local-infile", "enabled", "TRUE"),
        ("", "local-infile", "on", "TRUE"),
        ("skip-", "local-infile", "no", "TRUE"),
        ("skip-", "local-infile", "off", "TRUE"),
        ("", "innodb-doublewrite", "no", "FALSE"),
        ("", "slave-run-triggers-for-rbr", "yes", "YES"),
    ] {
        let changes = json!({"set": {"mysqld": {format!("{prefix}{option}"): word}}});
        let text = text_after(file(Dialect::mysql(), ""), changes.clone());
        let is_misread = mariadb_variable(&text, option) != meant;
        let has_warning = !warnings(file(Dialect::mysql(), ""), changes).is_empty();
        assert_eq!(has_warning, is_misread, "{text}");
    }
}

#[test]
#[ignore = "needs Debian's servers"]
fn an_override_for_the_server_leaves_the_clients_their_value() {
    let mysql = file(Dialect::mysql(), "[mysqld]\n[client-server]\nport = 3307");
    let text = text_after(mysql, json!({"set": {"mysqld": {"port": 3308}}}));
    assert_eq!(mariadb_variable(&text, "port"), "3308");

    let folder = Scratch::new().unwrap();
    let path = folder.write("my.cnf", text).unwrap();
    let mut client = Command::new(program("my_print_defaults").unwrap());
    client.arg(format!("--defaults-file={path}"));
    let options = output_of(client.args(["client", "client-server"])).unwrap();
    assert_eq!(options, "--port=3307\n");
}

#[test]
#[ignore = "needs Debian's servers"]
fn a_user_that_would_open_redis_is_refused() {
    let redis = || file(Dialect::redis(), "requirepass hunter2");
    let changes = json!({"set": {"user": "default on nopass ~* +@all"}});
    let folder = Scratch::new().unwrap();
    let unprotected = text_after(redis(), changes.clone());
    let path = folder.write("redis.conf", unprotected).unwrap();
    assert_eq!(ask_redis(&folder, &path, &["ping"]).unwrap(), "PONG\n");

    let protected = redis().protect(["/requirepass"]);
    assert_eq!(refusal(protected, changes), "protected-key");
}

fn redis_settings(text: &str) -> Option<Settings> {
    let folder = Scratch::new().unwrap();
    let path = folder.write("redis.conf", text).unwrap();
    let printed = ask_redis(&folder, &path, &["config", "get", "*"])?;
    let lines: Vec<&str> = printed.lines().collect();
    let mut settings = Settings::new();
    for pair in lines.chunks_exact(2) {
        // Each run has a folder of its own.
        if !matches!(pair[0], "dir" | "pidfile" | "unixsocket") {
            settings.insert(pair[0].to_owned(), pair[1].to_owned());
        }
    }
    Some(settings)
}

#[test]
#[ignore = "needs Debian's servers"]
fn no_spelling_that_redis_takes_for_a_protected_setting_is_accepted() {
    let mut changes = Vec::new();
    for (name, value) in redis_settings("").unwrap() {
        match value.as_str() {
            // These would have the server listen on a port, or leave its process.
            _ if name.starts_with("cluster-enabled")
                || name.starts_with("tls")
                || name == "daemonize" => {}
            "yes" => changes.push((name, json!("no"))),
            "no" => changes.push((name, json!("yes"))),
            "128" | "512" => changes.push((name, json!("100"))),
            _ => {}
        }
    }
    assert_protection_holds(Dialect::redis(), "", changes, 120, redis_settings);
}

#[test]
#[ignore = "needs Debian's servers"]
fn redis_starts_exactly_if_its_renamed_commands_and_users_are_accepted() {
    for text in [
        "rename-command FLUSHDB \"\"\nrename-command flushdb a\n",
        "rename-command FLUSHDB a\nrename-command a flushdb\nrename-command FLUSHDB b\n",
        "user a on\nuser a off\n",
        "user a on\nuser b off\n",
    ] {
        let is_accepted = written_anew(Dialect::redis(), text).is_some();
        assert_eq!(is_accepted, redis_settings(text).is_some(), "{text}");
    }
}

#[test]
#[ignore = "needs Debian's servers"]
fn mariadb_goes_by_an_override_under_a_short_or_a_whole_name() {
    let authors =
        "[mysqld]\nkey_buffer_size = 1M\nkey_buffer = 2M\nkey_buffer_s = 3M\nskip-name-resolve\n";
    for key in ["key_buffer_size", "key_buffer"] {
        let changes = json!({"set": {"mysqld": {key: "64M", "skip_name_resolve": false}}});
        let text = text_after(file(Dialect::mysql(), authors), changes);
        assert_eq!(mariadb_variable(&text, "key-buffer-size"), "67108864");
        assert_eq!(mariadb_variable(&text, "skip-name-resolve"), "FALSE");
    }
}

/// Stores a stock file in a new folder, once as it is and once as occ writes it, and gives both paths.
fn both_versions(folder: &Scratch, format: Dialect, stock: &Path) -> [String; 2] {
    let original = fs::read_to_string(stock).unwrap();
    let ours = text_after(file(format, &original), json!({}));
    assert_ne!(ours, original);
    [
        folder.write("stock", original).unwrap(),
        folder.write("ours", ours).unwrap(),
    ]
}

fn entries_of(folder: &str) -> Vec<PathBuf> {
    fs::read_dir(folder)
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .collect()
}

#[test]
#[ignore = "needs Debian's servers"]
fn the_stock_files_of_postgresql_mean_the_same() {
    let version = &entries_of("/etc/postgresql")[0];
    let postgres = format!(
        "/usr/lib/postgresql/{}/bin/postgres",
        version.file_name().unwrap().display()
    );
    let folder = Scratch::new().unwrap();
    fs::create_dir(folder.file("conf.d")).unwrap();
    folder
        .write("conf.d/site.conf", "max_connections = 500")
        .unwrap();
    let [stock, ours] = both_versions(
        &folder,
        Dialect::postgresql(),
        &version.join("main/postgresql.conf"),
    );

    assert_eq!(
        setting(&postgres, &folder, &ours, "max_connections").unwrap(),
        "500"
    );
    let described = output_of(Command::new(&postgres).arg("--describe-config")).unwrap();
    let mentioned = fs::read_to_string(&stock).unwrap().to_lowercase();
    let mut compared = 0;
    for name in described.lines().flat_map(|line| line.split('\t').next()) {
        if mentioned.contains(&format!("\n{} ", name.to_lowercase())) {
            let read = |path| setting(&postgres, &folder, path, name).unwrap();
            assert_eq!(read(&ours), read(&stock), "{name}");
            compared += 1;
        }
    }
    assert!(compared > 15, "only {compared} settings were compared");

    let server = Postgres::start().unwrap();
    let database = server.fresh_database().unwrap();
    let [stock, ours] = both_versions(
        &folder,
        Dialect::pg_hba(),
        &version.join("main/pg_hba.conf"),
    )
    .map(|path| hba_rules(&database, &fs::read_to_string(path).unwrap()));
    assert!(stock.lines().count() > 3);
    assert_eq!(ours, stock);
}

#[test]
#[ignore = "needs Debian's servers"]
fn the_stock_files_of_mariadb_mean_the_same() {
    let mut files = entries_of("/etc/mysql/mariadb.conf.d");
    files.push("/etc/mysql/mariadb.cnf".into());
    let folder = Scratch::new().unwrap();
    let mut settings = 0;
    for stock in files {
        let [original, ours] = both_versions(&folder, Dialect::mysql(), &stock).map(|path| {
            let mut server = Command::new(program("mariadbd").unwrap());
            server
                .arg(format!("--defaults-file={path}"))
                .args(["--help", "--verbose"]);
            let help = output_of(&mut server).unwrap();
            help.split_once("Variables (--").unwrap().1.to_owned()
        });
        assert_eq!(ours, original, "{stock:?}");
        let document = Dialect::mysql()
            .parse(&fs::read_to_string(&stock).unwrap())
            .unwrap();
        settings += document["mysqld"]
            .as_object()
            .map_or(0, |group| group.len());
    }
    assert!(settings > 3, "the files set only {settings} options");
}

#[test]
#[ignore = "needs Debian's servers"]
fn the_stock_file_of_redis_means_the_same() {
    let folder = Scratch::new().unwrap();
    let [stock, ours] = both_versions(
        &folder,
        Dialect::redis(),
        Path::new("/etc/redis/redis.conf"),
    )
    .map(|path| {
        let printed = ask_redis(&folder, &path, &["config", "get", "*"]).unwrap();
        let lines: Vec<String> = printed.lines().map(str::to_owned).collect();
        let pairs = lines
            .chunks_exact(2)
            .map(|pair| (pair[0].clone(), pair[1].clone()));
        pairs.collect::<BTreeMap<_, _>>()
    });
    assert_eq!(stock["bind"], "127.0.0.1 -::1");
    assert_eq!(ours, stock);
}
