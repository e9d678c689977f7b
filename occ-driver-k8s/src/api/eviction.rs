//! Evicting a pod. The server refuses that with the code that otherwise asks for a pause, so it has a path of its own.

use http::StatusCode;
use k8s_openapi::api::core::v1::Pod;
use kube::{Resource, ResourceExt, api::PostParams, core::Request};
use occ_driver::{Error, ErrorKind};
use serde_json::json;

use super::{
    Objects, errors,
    transport::{send_once, status_in},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Eviction {
    Begun,
    /// The pod has ended meanwhile, or another has its name.
    PodIsGone,
    /// The text is the server's.
    RefusedByBudget(String),
}

impl Objects<Pod> {
    pub(crate) async fn evict(&self, pod: &Pod) -> Result<Eviction, Error> {
        self.confirm_spec().await?;
        let name = pod.name_any();
        let what = format!("evict {}", self.describe(&name));
        let failed = |error| errors::convert(&what, error, ErrorKind::OutcomeUnknown);
        // The budget is spent before the preconditions are checked, so one that often fails would waste it.
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name},
            "deleteOptions": {"preconditions": {"uid": pod.uid()}},
        });
        let request = Request::new(Pod::url_path(&(), pod.namespace().as_deref()))
            .create_subresource(
                "eviction",
                &name,
                &PostParams::default(),
                eviction.to_string().into(),
            )
            .map_err(|error| failed(kube::Error::BuildRequest(error)))?;

        let exchange = async {
            let response = send_once(&self.server.client, request)
                .await
                .map_err(failed)?;
            let code = response.status();
            let body = response.into_body().collect_bytes().await.map_err(failed)?;
            if code.is_success() {
                return Ok(Eviction::Begun);
            }
            if code == StatusCode::NOT_FOUND || code == StatusCode::CONFLICT {
                return Ok(Eviction::PodIsGone);
            }
            let status = status_in(&body, code);
            let mut causes = status.details.iter().flat_map(|details| &details.causes);
            match causes.find(|cause| cause.reason == "DisruptionBudget") {
                Some(cause) => Ok(Eviction::RefusedByBudget(cause.message.clone())),
                None => Err(errors::from_status(
                    &what,
                    &status,
                    ErrorKind::OutcomeUnknown,
                )),
            }
        };
        self.server.deadline.write(&what, Box::pin(exchange)).await
    }
}
