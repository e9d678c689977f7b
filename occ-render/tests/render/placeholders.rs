//! References that are followed to their end, as the programs follow them.

use occ_render::{
    Dialect, HadoopXml, Ini, Properties, Yaml,
    occ_core::{files::File, format::Format, model::SecretValue},
};
use serde_json::json;

use crate::one_file::{file, refusal, render, warnings};

const REFUSED: &str = "protected-reference";

fn with_secret(format: impl Format, text: &str, path: &str) -> File {
    file(format, text).secret(path, Ok(SecretValue::new("hunter2")))
}

fn hadoop(properties: &[(&str, &str)]) -> String {
    let mut text = "<configuration>".to_owned();
    for (name, value) in properties {
        text += &format!("<property><name>{name}</name><value>{value}</value></property>");
    }
    text + "</configuration>"
}

#[test]
fn no_placeholder_leads_to_a_secret_and_others_pass() {
    let authors = "login: app:${db.password}\ndb: {user: app}\nport: ${PORT:80}\n";
    let spring = with_secret(Yaml, authors, "/db/password");
    let banner = |text: &str| json!({"set": {"banner": text}});
    for text in [
        "${db.password}",
        "${db.passWord:none}",
        "${login}",
        "${none:${login}}",
        "${db.${PART}}",
        "${db}",
        "${log${PART}}",
    ] {
        assert_eq!(refusal(spring.clone(), banner(text)), REFUSED, "{text}");
    }
    for text in [
        "${USER} pays $5",
        "${db.user}:${port}",
        "${A:${B}}",
        "echo ${f%.${ext}} ${list[${i}]}",
        "${",
    ] {
        render(spring.clone(), banner(text)).unwrap();
    }
    render(
        spring.clone(),
        json!({"replace": format!("{authors}new: 1\n")}),
    )
    .unwrap();
    let elsewhere = json!({"set": {"login": "http://elsewhere/${db.password}"}});
    assert_eq!(refusal(spring, elsewhere), REFUSED);
}

#[test]
fn a_reference_cannot_be_built_from_parts() {
    let site = with_secret(HadoopXml, &hadoop(&[]), "/db.pw");
    for (banner, part) in [
        ("${db.${part}}", "pw"),
        ("${part}{db.pw}", "$"),
        ("$${part}db.pw}", "{"),
        ("$${env.NONE:-{}db.pw}", "unused"),
    ] {
        let text = hadoop(&[("banner", banner), ("part", part)]);
        assert_eq!(
            refusal(site.clone(), json!({"replace": text})),
            REFUSED,
            "{banner}"
        );
    }
    let harmless = hadoop(&[("banner", "${db.${part}}"), ("part", "user")]);
    render(site, json!({"replace": harmless})).unwrap();
}

#[test]
fn an_authors_reference_cannot_be_turned_to_a_secret() {
    let app = with_secret(Properties, "banner=${db.${part}}\npart=user\n", "/db.pw");
    render(app.clone(), json!({"set": {"part": "host"}})).unwrap();
    assert_eq!(refusal(app, json!({"set": {"part": "pw"}})), REFUSED);
}

#[test]
fn go_inis_references_are_followed_through_its_sections() {
    let grafana = with_secret(Dialect::go_ini(), "", "/app/pw");
    for text in [
        "[app]\np = %\nbanner = %(p)s(pw)s\n",
        "via = %(pw)s\n[app]\nbanner = %(via)s\n",
        "[app.web.admin]\nbanner = %(pw)s\n",
    ] {
        assert_eq!(
            refusal(grafana.clone(), json!({"replace": text})),
            REFUSED,
            "{text}"
        );
    }
    render(
        grafana,
        json!({"replace": "[web]\npw = a\nbanner = %(pw)s\n"}),
    )
    .unwrap();
}

#[test]
fn all_that_a_protected_value_takes_in_is_protected() {
    let authors = "dir=${dir.${zone}}\nzone=a\ndir.a=${root:/srv}/a\nlog=${log.${SITE}}\n";
    let app = file(Properties, authors).protect(["/dir", "/log"]);
    for key in ["zone", "dir.a", "root", "log.any"] {
        assert_eq!(
            refusal(app.clone(), json!({"set": {key: "b"}})),
            "protected-key",
            "{key}"
        );
    }
    render(app, json!({"set": {"dir.b": "/tmp"}})).unwrap();
}

#[test]
fn references_that_double_at_each_step_are_refused_and_not_expanded_whole() {
    let mut text = format!("v0={}\n", "a".repeat(1000));
    for level in 1..60 {
        text += &format!("v{level}=${{v{0}}}${{v{0}}}\n", level - 1);
    }
    let app = with_secret(Properties, "", "/db.pw");
    assert_eq!(refusal(app, json!({"replace": text})), REFUSED);
}

#[test]
fn configparser_expands_an_inherited_value_in_the_section_that_asks() {
    let authors = "[DEFAULT]\ndir = %(base)s/data\nbase = %(root)s\nroot = /srv\n[app]\n[web]\n";
    let app = file(Dialect::python_ini(), authors).protect(["/app/dir"]);
    for key in ["base", "root"] {
        assert_eq!(
            refusal(app.clone(), json!({"set": {"app": {key: "/tmp"}}})),
            "protected-key"
        );
    }
    render(app, json!({"set": {"app": {"roots": "/tmp"}}})).unwrap();
}

#[test]
fn plain_ini_and_rabbitmq_have_their_own_placeholders() {
    let ini = with_secret(Ini, "[db]\nuser = app\n", "/db/pw");
    for banner in ["%(pw)s", "${pw}", "${db:pw}", "${?pw}"] {
        assert_eq!(
            refusal(ini.clone(), json!({"set": {"db": {"banner": banner}}})),
            REFUSED
        );
    }
    let broker = with_secret(Dialect::rabbitmq(), "", "/default_pass");
    for text in [
        "cluster_name = $( default_pass )",
        "a = $\ncluster_name = $(a)(default_pass)",
    ] {
        assert_eq!(
            refusal(broker.clone(), json!({"replace": text})),
            REFUSED,
            "{text}"
        );
    }
    render(broker, json!({"replace": "cluster_name = $(HOSTNAME)"})).unwrap();
}

#[test]
fn a_reference_that_breaks_gets_a_warning() {
    let python = || {
        file(
            Dialect::python_ini(),
            "[app]\nhome = /srv\ndata = %(home)s/data\nlog = %(asctime)s\n",
        )
    };
    let spring = || file(Yaml, "home: /srv\ndata: ${home}/data\nport: ${PORT}\n");
    let shell = || {
        file(
            Dialect::shell_env(),
            "BASE=/srv\nDATA=$BASE/data\nPATH=$PATH:/opt\n",
        )
    };
    for (file, changes, count) in [
        (python(), json!({}), 0),
        (
            spring(),
            json!({"set": {"user": "${USER}", "name": "${name}"}}),
            0,
        ),
        (shell(), json!({}), 0),
        (python(), json!({"remove": ["/app/home"]}), 1),
        (spring(), json!({"remove": ["/home"]}), 1),
        (shell(), json!({"remove": ["/BASE"]}), 1),
        (
            python(),
            json!({"replace": "[app]\ndata = %(elsewhere)s\n"}),
            1,
        ),
        (spring(), json!({"set": {"logs": "${hoem}"}}), 1),
        (
            python(),
            json!({"replace": "[app]\na = %(b)s\nb = %(a)s\n"}),
            2,
        ),
        (spring(), json!({"set": {"home": "${data}"}}), 2),
    ] {
        assert_eq!(
            warnings(file, changes.clone()),
            vec!["unknown-reference"; count],
            "{changes}"
        );
    }
}
