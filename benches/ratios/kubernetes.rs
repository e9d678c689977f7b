use anyhow::Result;
use criterion::Criterion;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{Api, Client, Config, config::Kubeconfig};
use occ_driver_k8s::{
    configuration::{KubeConfigurations, Placement},
    occ_driver::configuration::{
        Configuration, ConfigurationDriver, ConfigurationDriverExt, openclaw,
    },
};
use testkit::Cluster;

use crate::{compare, pure::document};

pub(crate) fn measure(criterion: &mut Criterion) -> Result<()> {
    let (cluster, runtime) = (
        Cluster::start()?,
        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?,
    );
    let config = runtime.block_on(Config::from_custom_kubeconfig(
        Kubeconfig::read_from(cluster.kubeconfig())?,
        &Default::default(),
    ))?;
    let client = runtime.block_on(async { Client::try_from(config) })?;
    let driver = KubeConfigurations::new(
        client.clone(),
        openclaw::layout()?,
        Placement::fixed("default".parse()?),
    );
    let create = || -> Result<_> {
        let configuration = Configuration::new(
            driver.layout().new_key("ns_a".parse()?)?,
            "agent".parse()?,
            document(10 << 10),
        );
        Ok(runtime.block_on(driver.create(configuration))?)
    };
    let (mut stored, twin) = (create()?, create()?);
    let (api, name, key) = (
        Api::<ConfigMap>::default_namespaced(client),
        driver.layout().object_name(&twin.metadata().key.id)?,
        stored.metadata().key.clone(),
    );

    // A failed call would be quick, and flatter its side.
    let (mut ours, mut baseline, mut count) = (Ok(()), Ok(()), 0);
    compare(
        criterion,
        "k8s-read",
        || {
            runtime
                .block_on(driver.read(&key))
                .map_err(|error| ours = Err(anyhow::Error::from(error)))
        },
        || {
            runtime
                .block_on(api.get(name.as_str()))
                .map_err(|error| baseline = Err(anyhow::Error::from(error)))
        },
    );
    let mut update = async || -> Result<()> {
        stored = driver
            .update(
                stored.configuration().next(stored.values().clone())?,
                stored.version(),
            )
            .await?;
        Ok(())
    };
    let mut get_and_replace = async || -> Result<ConfigMap> {
        let mut object = api.get(name.as_str()).await?;
        count += 1;
        object
            .metadata
            .annotations
            .get_or_insert_default()
            .insert("count".into(), count.to_string());
        Ok(api
            .replace(name.as_str(), &Default::default(), &object)
            .await?)
    };
    compare(
        criterion,
        "k8s-update",
        || {
            runtime
                .block_on(update())
                .map_err(|error| ours = Err(error))
        },
        || {
            runtime
                .block_on(get_and_replace())
                .map_err(|error| baseline = Err(error))
        },
    );
    ours.and(baseline)
}
