//! Renders a Nova configuration, stores it, catches a hand edit and undoes it.
//!
//! ```text
//! cargo run --example quickstart [-- MANIFEST]
//! cargo run --example quickstart --features kube -- --kube [MANIFEST]
//! ```

use std::{io::Write as _, process::ExitCode};

use anyhow::{Context, Result, bail};
use occ::{
    driver::{Reconciler, Target},
    format::{Format, FormatExt, utf8},
    management::{Desired, ManagementPolicy, Record, Stamp, Write},
    memory::driver::MemoryTarget,
    model::{Digest, WriterId},
    openstack::{Manifest, Renderer, ServiceConfig},
    oslo::OsloConfig,
};

/// `println!` would panic in a pipe to `head`.
macro_rules! say {
    ($($text:tt)*) => { _ = writeln!(std::io::stdout(), $($text)*) };
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run()
        .await
        .inspect_err(|error| eprintln!("{error:#}"))
        .map_or(ExitCode::from(2), |()| ExitCode::SUCCESS)
}

async fn run() -> Result<()> {
    let (flags, paths): (Vec<_>, Vec<_>) = std::env::args_os()
        .skip(1)
        .partition(|argument| argument.as_encoded_bytes().starts_with(b"-"));
    if flags.iter().any(|flag| flag != "--kube") || paths.len() > 1 {
        bail!("usage: quickstart [--kube] [MANIFEST]");
    }
    let manifest = match paths.first() {
        Some(path) => read(path.as_ref()).with_context(|| path.display().to_string())?,
        None => Manifest::parse(include_str!("nova.yaml"))?,
    };
    let config = manifest.render(&Renderer::new())?;
    show_files(&config);

    let story = async |target: &dyn Target| {
        tell_story(target, &config, &manifest.service().main_file()).await
    };
    if flags.is_empty() {
        story(&MemoryTarget::new()).await
    } else {
        on_cluster(story).await
    }
}

fn read(path: &std::path::Path) -> Result<Manifest> {
    Ok(Manifest::parse(utf8(&std::fs::read(path)?)?)?)
}

fn show_files(config: &ServiceConfig) {
    say!("1. The spec and its overrides are merged over the defaults");
    let files = config.rendered().files();
    for (name, text) in files.public() {
        say!(
            "   {:<38} {} lines",
            config.path_of(name.as_str()),
            text.lines().count()
        );
    }
    for name in files.secret().keys() {
        say!(
            "   {:<38} secret, so never in the target",
            config.path_of(name.as_str())
        );
    }
    for warning in config.rendered().warnings().surprises() {
        say!("   {warning}");
    }
}

async fn tell_story(target: &dyn Target, config: &ServiceConfig, main_file: &str) -> Result<()> {
    let (reconciler, desired) = (
        Reconciler::new(WriterId::new("quickstart")?),
        Desired::from(config.rendered()),
    );
    // An operator keeps the record in its resource's status.
    let mut record = Record::default();
    let mut pass = async |title: &str, policy| {
        let outcome = reconciler
            .reconcile(target, policy, &desired, &record)
            .await;
        record = outcome.record().clone();
        say!("\n{title}\n   {}", outcome.applied());
        let drift = outcome
            .report()
            .into_iter()
            .flat_map(|report| report.drift());
        drift
            .filter(|_| policy == ManagementPolicy::Observe)
            .for_each(|difference| say!("   {difference}"));
        say!(
            "   The pass wrote {}.",
            if outcome.wrote() {
                "the target"
            } else {
                "nothing"
            }
        );
    };

    pass(
        "2. Enforce writes the files to the empty target",
        ManagementPolicy::Enforce,
    )
    .await;
    say!("\n3. Someone changes [DEFAULT] debug in {main_file}");
    edit_by_hand(target, main_file).await?;
    pass(
        "4. Observe names the changed key",
        ManagementPolicy::Observe,
    )
    .await;
    pass("5. Enforce puts it back", ManagementPolicy::Enforce).await;
    pass("6. Enforce finds nothing to do", ManagementPolicy::Enforce).await;
    Ok(())
}

async fn edit_by_hand(target: &dyn Target, file: &str) -> Result<()> {
    let live = target.read().await?.context("the target is empty")?;
    let mut files = live.document().clone();
    let mut options = OsloConfig.parse(files[file].as_str().unwrap_or_default())?;
    options["DEFAULT"]["debug"] = (options["DEFAULT"]["debug"] != "true").into();
    files[file] = OsloConfig.write(&options)?.into();
    let stamp = Stamp::new(WriterId::new("someone")?, "hand-edit", Digest::of(&files));
    target
        .write(&Write::new(files, Some(live.version().clone()), stamp))
        .await?;
    Ok(())
}

#[cfg(not(feature = "kube"))]
async fn on_cluster(_: impl AsyncFn(&dyn Target) -> Result<()>) -> Result<()> {
    bail!("--kube needs a feature: cargo run --example quickstart --features kube -- --kube")
}

/// Tells the story on a ConfigMap in the current cluster, in a namespace that is deleted afterwards.
#[cfg(feature = "kube")]
async fn on_cluster(story: impl AsyncFn(&dyn Target) -> Result<()>) -> Result<()> {
    use k8s_openapi::api::core::v1::Namespace;
    use kube::{Api, Client, ResourceExt};
    use occ::{Occ, Settings};

    let client = Client::try_default()
        .await
        .context("no cluster is set up; scripts/cluster starts a local one")?;
    let (namespaces, mut namespace) = (Api::all(client.clone()), Namespace::default());
    namespace.metadata.generate_name = Some("occ-quickstart-".into());
    let name = namespaces
        .create(&Default::default(), &namespace)
        .await
        .context("cannot create a namespace")?
        .name_any();
    say!("\nThe target is the ConfigMap {name}/config");

    let told = story(
        &Occ::new(client, Settings::new("quickstart")?).target(name.parse()?, "config".parse()?),
    )
    .await;
    namespaces.delete(&name, &Default::default()).await?;
    told
}
