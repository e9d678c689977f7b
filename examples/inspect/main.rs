//! Tries occ on your own files: `cargo run --example inspect -- --help`.

mod diff;
mod file;
mod input;
mod olm;
mod plan;
mod render;

use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
};

use clap::Parser;
use occ::{
    Findings,
    format::{FormatExt, Json},
    oslo::{
        OsloConfig, OsloPolicy, likely_mistakes,
        policy::{PolicyChecker, PolicyRules},
    },
};
use serde_json::Value;

/// Findings go to standard error. Exit status: 0 fine, 1 drift, 2 refused input.
#[derive(Parser)]
#[command(name = "inspect")]
enum Command {
    /// Print an oslo.config file as JSON, as oslo.config's parser holds it
    Ini { file: PathBuf },
    /// Check an oslo.policy file, and print it as policy.yaml
    Policy { file: PathBuf },
    /// Render one file in any format, from the author's text, overrides and secrets
    File(file::Arguments),
    /// Compare two JSON or YAML documents
    Diff(diff::Arguments),
    /// Print the install modes of each bundle in a CSV or in the output of `opm render`
    Modes { file: PathBuf },
    /// Print the namespaces that OLM v1 would have a bundle watch
    Scope(olm::ScopeArguments),
    /// Write the files of an OpenStack service's manifest
    Render {
        #[command(flatten)]
        source: render::Source,
        /// The folder that stands for the pod's root
        #[arg(long)]
        out: PathBuf,
    },
    /// Say what replacing one manifest of an OpenStack service with another does to its files and pods
    Plan(plan::Arguments),
    /// Say which layer set each option of a manifest, and what it replaced
    Explain {
        #[command(flatten)]
        source: render::Source,
        /// Only this option, as SECTION.KEY
        option: Option<String>,
    },
}

/// What a command that accepted its input has to say.
#[derive(Default)]
struct Answer {
    text: String,
    warnings: Findings,
    found_drift: bool,
}

impl Answer {
    fn json(value: &Value) -> Result<Self, Findings> {
        Ok(Self {
            text: Json.print(value)?,
            ..Self::default()
        })
    }
}

/// The exit status for input that was refused.
const REFUSED: u8 = 2;

fn main() -> ExitCode {
    let answer = match run(Command::parse()) {
        Ok(answer) => answer,
        Err(findings) => {
            print_findings(&findings);
            return ExitCode::from(REFUSED);
        }
    };
    print_findings(&answer.warnings);
    // A reader such as `head` may leave early, which is no failure.
    if let Err(error) = io::stdout().write_all(answer.text.as_bytes())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        let _ = writeln!(io::stderr(), "cannot write the output: {error}");
        return ExitCode::from(REFUSED);
    }
    if answer.found_drift {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }
}

fn run(command: Command) -> Result<Answer, Findings> {
    match command {
        Command::Ini { file } => input::read(&file, ini),
        Command::Policy { file } => input::read(&file, policy),
        Command::File(arguments) => file::run(&arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Modes { file } => olm::modes(&file),
        Command::Scope(arguments) => olm::scope(&arguments),
        Command::Render { source, out } => render::write(&source, &out),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Explain { source, option } => render::explain(&source, option.as_deref()),
    }
}

fn print_findings(findings: &Findings) {
    for finding in findings.iter() {
        // If standard error is closed, there is nobody left to tell.
        let _ = writeln!(io::stderr(), "{finding}");
    }
}

fn ini(text: &str) -> Result<Answer, Findings> {
    let mut document = OsloConfig.parse(text)?;
    if let Some(sections) = document.as_object_mut() {
        for options in sections.values_mut().filter_map(Value::as_object_mut) {
            // oslo.config's parser holds every option as a list of values.
            for option in options.values_mut() {
                if option.is_string() {
                    *option = Value::Array(vec![option.take()]);
                }
            }
        }
    }
    Ok(Answer {
        warnings: likely_mistakes(text),
        ..Answer::json(&document)?
    })
}

fn policy(text: &str) -> Result<Answer, Findings> {
    let rules = PolicyRules::parse(text)?;
    let warnings = PolicyChecker::new()
        .check(&rules)
        .on_lines(&OsloPolicy.key_lines(text))
        .into_warnings()?;
    Ok(Answer {
        text: OsloPolicy.print(&serde_json::json!(rules))?,
        warnings,
        found_drift: false,
    })
}
