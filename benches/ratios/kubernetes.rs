//! Reading and updating a stored Configuration, beside the plain calls of kube on the same API server.

use anyhow::Result;
use criterion::Criterion;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::{
    Api, Client, Config, ResourceExt,
    api::PostParams,
    config::{KubeConfigOptions, Kubeconfig},
};
use occ_driver_k8s::{
    configuration::{KubeConfigurations, Placement},
    occ_driver::configuration::{
        Configuration, ConfigurationDriver, ConfigurationDriverExt, openclaw,
    },
};
use testkit::Cluster;
use tokio::runtime::{Builder, Runtime};

use crate::{
    compare,
    pure::{SMALL_BYTES, document},
};

pub(crate) fn measure(criterion: &mut Criterion) -> Result<()> {
    let cluster = Cluster::start()?;
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let client = runtime.block_on(client_of(&cluster))?;
    let placement = Placement::fixed("default".parse()?);
    let driver = KubeConfigurations::new(client.clone(), openclaw::layout()?, placement);

    // Each side works on an object of its own, and both are of the same size.
    let create = || -> Result<_> {
        let key = driver.layout().new_key("ns_a".parse()?)?;
        let configuration = Configuration::new(key, "agent".parse()?, document(SMALL_BYTES));
        Ok(runtime.block_on(driver.create(configuration))?)
    };
    let mut stored = create()?;
    let key = stored.metadata().key.clone();
    let twin = create()?;
    let twin_name = driver.layout().object_name(&twin.metadata().key.id)?;
    let config_maps = Api::<ConfigMap>::default_namespaced(client);

    let read = async || Ok(driver.read(&key).await?);
    let get = async || Ok(config_maps.get(twin_name.as_str()).await?);
    compare_requests(criterion, &runtime, "k8s-read", read, get)?;

    let update = async || {
        let next = stored
            .configuration
            .next(stored.configuration.values.clone())?;
        stored = driver.update(next, stored.version()).await?;
        Ok(())
    };
    let mut count = 0;
    let get_and_replace = async || {
        let mut object = config_maps.get(twin_name.as_str()).await?;
        // The server would skip a write that changes nothing.
        count += 1;
        object
            .annotations_mut()
            .insert("count".into(), count.to_string());
        let params = PostParams::default();
        Ok(config_maps
            .replace(twin_name.as_str(), &params, &object)
            .await?)
    };
    compare_requests(criterion, &runtime, "k8s-update", update, get_and_replace)
}

async fn client_of(cluster: &Cluster) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(cluster.kubeconfig())?;
    let config = Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    Ok(Client::try_from(config)?)
}

/// As [`compare`], and fails if any call has. A failed call would be quick, and flatter its side.
fn compare_requests<A, B>(
    criterion: &mut Criterion,
    runtime: &Runtime,
    name: &str,
    mut ours: impl AsyncFnMut() -> Result<A>,
    mut baseline: impl AsyncFnMut() -> Result<B>,
) -> Result<()> {
    let mut our_result = Ok(());
    let mut baseline_result = Ok(());
    let run_ours = || {
        if let Err(error) = runtime.block_on(ours()) {
            our_result = Err(error);
        }
    };
    let run_baseline = || {
        if let Err(error) = runtime.block_on(baseline()) {
            baseline_result = Err(error);
        }
    };
    compare(criterion, name, run_ours, run_baseline);
    our_result.and(baseline_result)
}
