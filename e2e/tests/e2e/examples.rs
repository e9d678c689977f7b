//! The example programs, built as the tests are so that nothing is compiled twice.

use std::{
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};

use serde_json::Value;

pub(crate) fn project_file(path: &str) -> String {
    format!("{}/../{path}", env!("CARGO_MANIFEST_DIR"))
}

static BUILT: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch these, so inheriting this test's would rebuild their crates.
    std::env::vars()
        .filter(|(name, _)| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        .for_each(|(name, _)| _ = cargo.env_remove(name));
    let built = cargo
        .args([
            "build",
            "--workspace",
            "--all-features",
            "--examples",
            "--message-format=json",
        ])
        .output()
        .unwrap();
    assert!(
        built.status.success(),
        "{}",
        String::from_utf8_lossy(&built.stderr)
    );
    let messages = serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<Value>()
        .map(Result::unwrap);
    messages
        .filter_map(|message| message["executable"].as_str().map(PathBuf::from))
        .collect()
});

pub(crate) fn example(name: &str) -> &'static Path {
    BUILT.iter().find(|path| path.ends_with(name)).unwrap()
}

/// The exit status, the output and the errors.
pub(crate) fn run(command: &mut Command) -> (i32, String, String) {
    let Output {
        status,
        stdout,
        stderr,
    } = command.output().unwrap();
    (
        status.code().unwrap(),
        String::from_utf8(stdout).unwrap(),
        String::from_utf8(stderr).unwrap(),
    )
}

pub(crate) fn assert_quickstart_story(command: &mut Command) {
    let (status, output, errors) = run(command);
    assert_eq!(status, 0, "{errors}");
    let writes: Vec<_> = output
        .lines()
        .filter_map(|line| line.trim().strip_prefix("The pass wrote "))
        .collect();
    assert_eq!(
        writes,
        ["the target.", "nothing.", "the target.", "nothing."]
    );
    assert!(
        output.contains("/nova.conf/DEFAULT/debug: desired absent") && !output.contains("example-"),
        "{output}"
    );
}

#[test]
fn the_quickstart_tells_its_story_in_memory() {
    assert_quickstart_story(&mut Command::new(example("quickstart")));
    assert_quickstart_story(
        Command::new(example("quickstart")).arg(project_file("examples/quickstart/nova.yaml")),
    );
}
