//! What ten times the input costs. Each line is `NAME TIME_RATIO MEMORY_RATIO`.
//!
//! Every size runs in a process of its own, whose peak memory Linux reports.

use std::{hint::black_box, process::Command, time::Instant};

use anyhow::{Context, Result, bail, ensure};
use occ_openstack::oslo::{
    OsloConfig, OsloPolicy,
    policy::{PolicyChecker, PolicyRules},
};
use occ_render::{
    Ini, Properties, Toml, Yaml, formats,
    occ_core::{
        drift::{Differ, Rule},
        files::{ConfigOverrides, File, FileOverride, Files},
        format::{Format, FormatExt, Formats, Json},
        merge::Layer,
    },
    olm::Bundle,
};
use serde_json::{Value, json};

const SMALL: usize = 10_000;
const NAMES: [&str; 32] = [
    "json",
    "yaml",
    "ini",
    "oslo",
    "toml",
    "properties",
    "postgresql",
    "pg-hba",
    "mysql",
    "redis",
    "env",
    "hadoop-xml",
    "rabbitmq",
    "xml",
    "xml-repeated",
    "yaml-documents",
    "ini-python",
    "ini-go",
    "oslo-policy",
    "olm",
    "merge",
    "diff-keyed",
    "diff-ordered",
    "diff-unordered",
    "diff-unordered-subset",
    "policy-chain",
    "merge-overrides",
    "merge-protected-layers",
    "diff-selectors",
    "diff-repetitive-secret",
    "long-name",
    "yaml-brackets",
];

/// The work to time. It says whether it ended as it should.
type Work = Box<dyn Fn() -> bool>;

/// What one process has measured.
struct Cost {
    /// The best of five times.
    seconds: f64,
    /// The memory for the input and the work.
    kibibytes: f64,
}

/// Makes the input of this size, and gives the work on it.
fn work(name: &str, size: usize) -> Result<Work> {
    match name {
        "json" => parse(&Json, &nested(size, "a")),
        "yaml" => parse(&Yaml, &nested(size, "a")),
        "ini" => parse(&Ini, &nested(size, "a")),
        "oslo" => parse(&OsloConfig, &nested(size, "a")),
        "toml" => parse(&Toml, &nested(size, "a")),
        "properties" => parse(&Properties, &flat(size, "a")),
        "oslo-policy" => parse(&OsloPolicy, &flat(size, "a")),
        "postgresql" | "redis" | "env" | "hadoop-xml" | "rabbitmq" => {
            render_text(name, &flat(size, "a"))
        }
        "mysql" | "ini-python" | "ini-go" | "xml" => render_text(name, &nested(size, "a")),
        "xml-repeated" => {
            let items: Value = (0..size).map(|id| json!({"@id": id})).collect();
            render_text("xml", &json!({"section": {"item": items}}))
        }
        "yaml-documents" => render_text(name, &(0..size).map(plain_item).collect()),
        "pg-hba" => {
            let rule = |number| format!("host all user{number} all md5");
            let rules: Value = (0..size).map(rule).collect();
            render_text(name, &json!({"rules": rules}))
        }
        "olm" => Ok(read_bundles(size)),
        "merge" => Ok(two_layers(size)),
        "merge-overrides" => Ok(many_layers(size / 10, &[])),
        "merge-protected-layers" => Ok(many_layers(size / 10, &["/**/password"])),
        "diff-keyed" => diff_shuffled(size, vec![Rule::keyed("", ["id"])], plain_item),
        "diff-ordered" => diff_shuffled(size, vec![Rule::keyed_in_order("", ["id"])], plain_item),
        "diff-unordered" => diff_shuffled(size, vec![Rule::unordered("")], plain_item),
        "diff-unordered-subset" => {
            let rules = vec![Rule::unordered(""), Rule::subset("")];
            diff_shuffled(size, rules, defaulted_item)
        }
        "diff-selectors" => {
            let rule = |id| Rule::ignore(format!("/[id={id}]/defaulted"));
            let mut rules: Vec<Rule> = (0..size).map(rule).collect();
            rules.push(Rule::keyed("", ["id"]));
            diff_shuffled(size, rules, defaulted_item)
        }
        "diff-repetitive-secret" => diff_repetitive_secret(size),
        "long-name" => refuse_long_name(size),
        "yaml-brackets" => refuse_open_brackets(size),
        "policy-chain" => Ok(check_policy_chain(size)),
        _ => bail!("there is no benchmark {name}"),
    }
}

/// A map with this many keys.
fn flat(size: usize, value: &str) -> Value {
    (0..size)
        .map(|key| (format!("key{key}"), format!("role:{value}")))
        .collect()
}

fn nested(size: usize, value: &str) -> Value {
    json!({"section": flat(size, value)})
}

fn parse(format: &'static dyn Format, document: &Value) -> Result<Work> {
    let text = format.print(document)?;
    Ok(Box::new(move || format.parse(&text).is_ok()))
}

fn read_bundles(count: usize) -> Work {
    let properties = json!([{"type": "olm.csv.metadata", "value": {}}]);
    let bundle = json!({"schema": "olm.bundle", "name": "a", "properties": properties});
    let text = bundle.to_string().repeat(count);
    Box::new(move || Bundle::read_all(text.as_bytes(), &Default::default()).is_ok())
}

fn two_layers(size: usize) -> Work {
    let lower = nested(size, "a");
    let higher = nested(size, "b");
    Box::new(move || {
        File::new("app", Json)
            .layer("a", &lower)
            .protect(["/*/url"])
            .layer("b", &higher)
            .merge()
            .is_ok_and(|merged| merged.explain().len() == size)
    })
}

fn plain_item(id: usize) -> Value {
    json!({"id": id})
}

fn defaulted_item(id: usize) -> Value {
    json!({"id": id, "defaulted": true})
}

/// Compares a list with one that has the same ids in another order.
fn diff_shuffled(size: usize, rules: Vec<Rule>, live_item: fn(usize) -> Value) -> Result<Work> {
    // It has no factor in common with a size, so its multiples reach every id once.
    const PRIME: usize = 7919;
    let desired: Value = (0..size).map(plain_item).collect();
    let live: Value = (0..size).map(|at| live_item(at * PRIME % size)).collect();
    let differ = Differ::new(rules, &Formats::default())?;
    Ok(Box::new(move || {
        differ.diff(&desired, &live).patch().is_ok()
    }))
}

/// The note almost holds the secret at every other position, which is the worst case of a plain search.
fn diff_repetitive_secret(size: usize) -> Result<Work> {
    let differ = Differ::new([Rule::secret("/password")], &Formats::default())?;
    let desired = json!({"password": "ab".repeat(size), "note": "a"});
    let live = json!({"password": "b".repeat(size), "note": "ab".repeat(size - 1)});
    Ok(Box::new(move || {
        !differ.diff(&desired, &live).report.is_in_sync()
    }))
}

/// The path of every key repeats the long name of its section.
fn refuse_long_name(size: usize) -> Result<Work> {
    let text = OsloConfig.print(&nested(size, "a"))?;
    let text = text.replace("section", &"n".repeat(3 * size));
    Ok(Box::new(move || {
        let layer = Layer::text("user", &text).overriding();
        File::new("app", OsloConfig).push(layer).merge().is_err()
    }))
}

fn refuse_open_brackets(size: usize) -> Result<Work> {
    let keys = Yaml.print(&flat(size, "a"))?;
    let text = format!("{keys}a: [x 'y, {}", "[".repeat(20 * size));
    Ok(Box::new(move || Yaml.parse(&text).is_err()))
}

/// Each rule refers to the next.
fn check_policy_chain(length: usize) -> Work {
    let chain: PolicyRules = (0..length)
        .map(|link| (link.to_string(), format!("rule:{}", link + 1)))
        .collect();
    Box::new(move || PolicyChecker::new().check(&chain).into_warnings().is_ok())
}

/// A user's text takes the whole way: it is read, checked against protection, written, and read back.
fn render_text(format: &str, document: &Value) -> Result<Work> {
    let format = formats()
        .by_name
        .get(format)
        .context("no such format")?
        .clone();
    let replacement = FileOverride::new().replace(format.print(document)?);
    let overrides = ConfigOverrides::new().with("file", replacement);
    Ok(Box::new(move || {
        let file = File::new("file", format.clone()).protect(["/section/port", "/port"]);
        Files::new()
            .file(file)
            .overrides("user", &overrides)
            .render()
            .is_ok()
    }))
}

/// Overrides that each change a shared key, and add one of their own.
fn many_layers(count: usize, protected: &'static [&'static str]) -> Work {
    Box::new(move || {
        let mut layers = File::new("app", Json)
            .layer("defaults", &json!({"section": {"shared": 0}}))
            .protect(protected);
        for number in 1..count {
            let values = json!({"section": {"shared": number, format!("key{number}"): 1}});
            layers = layers.push(Layer::new("user", &values).overriding());
        }
        layers.merge().is_ok()
    })
}

fn peak_kib() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .context("no VmHWM")?;
    Ok(line.trim_end_matches("kB").trim().parse()?)
}

fn measure(name: &str, size: usize) -> Result<Cost> {
    let peak_before = peak_kib()?;
    let work = work(name, size)?;
    let mut seconds = f64::MAX;
    for _ in 0..5 {
        let start = Instant::now();
        ensure!(black_box(work()), "{name} failed");
        seconds = seconds.min(start.elapsed().as_secs_f64());
    }
    let kibibytes = peak_kib()? - peak_before;
    Ok(Cost { seconds, kibibytes })
}

/// Runs this program again as `growth NAME SIZE`, since a process's peak memory never goes down.
fn measure_in_child(name: &str, size: usize) -> Result<Cost> {
    let output = Command::new(std::env::current_exe()?)
        .args([name, &size.to_string()])
        .output()?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let [seconds, kibibytes] = serde_json::from_slice(&output.stdout)?;
    Ok(Cost { seconds, kibibytes })
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if let [name, size] = arguments.as_slice() {
        let cost = measure(name, size.parse()?)?;
        println!("{}", json!([cost.seconds, cost.kibibytes]));
        return Ok(());
    }
    for name in NAMES {
        let small = measure_in_child(name, SMALL)?;
        let large = measure_in_child(name, 10 * SMALL)?;
        let time_ratio = large.seconds / small.seconds;
        let memory_ratio = large.kibibytes / small.kibibytes;
        println!("{name} {time_ratio:.1} {memory_ratio:.1}");
    }
    Ok(())
}
