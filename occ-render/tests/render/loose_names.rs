//! Names that a program may take for a protected or a secret one.

use occ_render::{
    Dialect, Properties, Toml, Yaml,
    occ_core::{drift::Rule, files::Files, format::Format},
};
use serde_json::{Value, json};

use crate::one_file::{NAME, file, refusal, render};

#[track_caller]
fn assert_protects(format: impl Format, path: &str, refused: &[Value], accepted: &[Value]) {
    let file = file(format, "").protect([path]);
    for values in refused {
        assert_eq!(
            refusal(file.clone(), json!({"set": values})),
            "protected-key"
        );
    }
    for values in accepted {
        render(file.clone(), json!({"set": values})).unwrap();
    }
}

#[test]
fn case_and_separators_do_not_get_past_protection() {
    let refused = [
        json!({"Store": {"data-dir": 1}}),
        json!({"store": {"dataDir": 1}}),
        json!({"STORE.DATA_DIR": 1}),
        json!({"store[data-dir]": 1}),
        json!({"store": {"data-dir[0]": 1}}),
    ];
    let accepted = [json!({"store": {"data-dirs": 1}}), json!({"data-dir": 1})];
    assert_protects(Yaml, "/store/data-dir", &refused, &accepted);
    let with_brackets = [json!({"app[hosts]": "a"}), json!({"app.hosts[0]": "a"})];
    assert_protects(Properties, "/app.hosts", &with_brackets, &[]);
    assert_protects(Toml, "/store/data-dir", &refused, &accepted);
    assert_protects(
        Properties,
        "/server.*",
        &[json!({"Server.1": "a"})],
        &[json!({"serverCnxnFactory": "a"})],
    );
    assert_protects(
        Dialect::redis(),
        "/server-cpulist",
        &[json!({"server_cpulist": "0"})],
        &[],
    );
}

#[test]
fn another_case_within_a_list_item_is_refused() {
    let jobs = file(Yaml, "jobs: [{name: a, run-as: app}]\n").protect(["/jobs/[name=a]/run-as"]);
    let with = |key: &str| json!({"set": {"jobs": [{"name": "a", "run-as": "app", key: "root"}]}});
    assert_eq!(refusal(jobs.clone(), with("RunAs")), "protected-key");
    render(jobs, with("note")).unwrap();
}

#[test]
fn no_name_that_mariadb_or_mysql_takes_for_a_protected_option_passes() {
    let other = [json!({"mysqld": {"hot.key_buffer_size": "1M", "port": 1}})];
    for (protected, group, key) in [
        ("skip_grant_tables", "mysqld", "x.skip_grant_tables"),
        ("*_priv", "mysqld", "secure_file"),
        ("secure_*", "mysqld", "x.secure_file_priv"),
        ("init_replica", "mysqld", "init_slave"),
        (
            "slave_parallel_workers",
            "mysqld",
            "replica_parallel_workers",
        ),
        ("sync_master_info", "mysqld", "sync_source_info"),
        ("local_infile", "mysql_cluster", "local_infile"),
    ] {
        let refused = [json!({group: {key: 1}})];
        assert_protects(
            Dialect::mysql(),
            &format!("/mysqld/{protected}"),
            &refused,
            &other,
        );
    }
}

#[test]
fn only_the_author_may_have_a_server_run_code_or_read_a_file() {
    let authors = "[mysqld]\nplugin_load_add = audit\n";
    let mysql = file(Dialect::mysql(), authors);
    for key in [
        "init_file",
        "loose-init-fi",
        "x.init_file",
        "initialize",
        "plugin-load-add",
    ] {
        assert_eq!(
            refusal(mysql.clone(), json!({"set": {"mysqld": {key: "/mine"}}})),
            "directive"
        );
    }
    render(mysql, json!({"replace": format!("{authors}port = 1\n")})).unwrap();

    let grafana = json!({"set": {"server": {"domain": "$__file{/etc/secret}"}}});
    assert_eq!(refusal(file(Dialect::go_ini(), ""), grafana), "directive");
}

#[test]
fn a_variable_that_bash_evaluates_takes_only_digits() {
    let variables = file(Dialect::shell_env(), "");
    render(variables.clone(), json!({"set": {"OPTIND": 1}})).unwrap();
    for changes in [
        json!({"set": {"OPTIND": "a[$(id)]"}}),
        json!({"replace": "RANDOM='a[$(id)]'\n"}),
    ] {
        let findings = render(variables.clone(), changes).unwrap_err().to_string();
        assert!(findings.contains("arithmetic"), "{findings}");
    }
}

#[test]
fn a_secret_rule_hides_a_value_under_each_of_its_names() {
    for (dialect, rule, line) in [
        (Dialect::python_ini(), "db/Password", "[db]\nPassword = "),
        (
            Dialect::mysql(),
            "mysqld/report-password",
            "[server]\nloose-report_password = ",
        ),
        (
            Dialect::mysql(),
            "mysqld/report-password",
            "[mysqld]\nreport_pass = ",
        ),
        (Dialect::redis(), "masterauth", "primaryauth "),
        (Dialect::redis(), "primaryauth", "masterauth "),
    ] {
        let render = |value: &str| {
            let files = Files::new().file(file(dialect.clone(), &format!("{line}{value}\n")));
            let rules = [Rule::secret(format!("/{NAME}/{rule}"))];
            files.drift_rules(rules).render().unwrap()
        };
        let change = render("new").change_from(render("old").files());
        assert!(
            !change.keys[0].shows_values && change.keys[0].new.is_none(),
            "{rule}"
        );
    }
}
