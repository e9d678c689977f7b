//! The ValidatingWebhookConfiguration that leads the API server to the webhook.

use k8s_openapi::{
    ByteString,
    api::admissionregistration::v1::{ValidatingWebhook, ValidatingWebhookConfiguration},
    apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
};
use kube::api::ObjectMeta;
use occ_core::model::OperatorName;
use occ_driver::{Error, ErrorKind};

use super::{Endpoint, Reviewer};
use crate::{
    api::Objects,
    object::marks::{MANAGER_LABEL, label},
};

/// How long the API server waits for an answer.
const TIMEOUT_SECONDS: i32 = 5;
/// The API server gives every namespace this label.
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// Lists the namespaces in the selector that the operator has added itself, to tell that from an administrator's.
const OWN_SELECTOR_ANNOTATION: &str = "occ.dev/namespaces";
/// In a bundle, this stands before the authority that a new one has replaced. Readers of PEM skip it.
const EARLIER_AUTHORITY: &str = "\n# The earlier authority\n";

/// The registration as it was read. Storing it fails if somebody has changed it since.
pub(super) struct Registration {
    objects: Objects<ValidatingWebhookConfiguration>,
    object: ValidatingWebhookConfiguration,
    webhook_name: String,
}

impl Registration {
    pub(super) async fn read(reviewer: &Reviewer, name: &OperatorName) -> Result<Self, Error> {
        let objects = reviewer.occ.server.cluster_wide();
        let operator = reviewer.occ.settings.operator.as_str();
        let stored: Option<ValidatingWebhookConfiguration> = objects.get(name.as_str()).await?;
        let object = stored.unwrap_or_else(|| ValidatingWebhookConfiguration {
            metadata: ObjectMeta {
                name: Some(name.to_string()),
                labels: Some([(MANAGER_LABEL.to_owned(), operator.to_owned())].into()),
                ..ObjectMeta::default()
            },
            webhooks: None,
        });
        if label(&object.metadata, MANAGER_LABEL) != Some(operator) {
            let message = format!(
                "{} is not this operator's; give the webhook another name, or hand it over with the label \
                 {MANAGER_LABEL}={operator}",
                objects.describe(name.as_str())
            );
            return Err(Error::new(ErrorKind::Foreign, message));
        }
        Ok(Self {
            objects,
            object,
            webhook_name: format!("{name}.occ.dev"),
        })
    }

    fn present(&self) -> Option<&ValidatingWebhook> {
        let mut webhooks = self.object.webhooks.iter().flatten();
        webhooks.find(|webhook| webhook.name == self.webhook_name)
    }

    /// The URL that the API server calls, or its path.
    pub(super) fn path(&self) -> Option<&str> {
        let config = &self.present()?.client_config;
        match &config.service {
            Some(service) => service.path.as_deref(),
            None => config.url.as_deref(),
        }
    }

    /// A bundle of this authority and the one before it, whose certificate other replicas may still show.
    pub(super) fn bundle_with_earlier(&self, authority: &str) -> String {
        let present = self.present();
        let Some(bundle) = present.and_then(|webhook| webhook.client_config.ca_bundle.as_ref())
        else {
            return authority.to_owned();
        };
        let bundle = String::from_utf8_lossy(&bundle.0);
        let newest = bundle.split(EARLIER_AUTHORITY).next().unwrap_or_default();
        if newest == authority {
            return bundle.into_owned();
        }
        format!("{authority}{EARLIER_AUTHORITY}{newest}")
    }

    /// Sends no request if the registration is right already.
    pub(super) async fn store(
        mut self,
        reviewer: &Reviewer,
        endpoint: &Endpoint,
        token: &str,
        bundle: String,
    ) -> Result<(), Error> {
        // An administrator may have narrowed the webhook with selectors or conditions, and those stay.
        let mut webhook = self.present().cloned().unwrap_or_default();
        webhook.name = self.webhook_name.clone();
        webhook.client_config =
            endpoint.client_config(reviewer.occ.client().default_namespace(), token);
        webhook.client_config.ca_bundle = Some(ByteString(bundle.into_bytes()));
        webhook.rules = Some(reviewer.rules());
        webhook.admission_review_versions = vec!["v1".to_owned()];
        webhook.failure_policy = Some("Ignore".to_owned());
        webhook.side_effects = "None".to_owned();
        webhook.timeout_seconds = Some(TIMEOUT_SECONDS);
        let selector = webhook.namespace_selector.get_or_insert_default();
        let namespaces = reviewer.fixed_namespaces();
        let listed = namespaces.clone().unwrap_or_default().join(",");
        let annotations = self.object.metadata.annotations.get_or_insert_default();
        let listed_before = annotations.insert(OWN_SELECTOR_ANNOTATION.to_owned(), listed.clone());
        limit_to_namespaces(selector, namespaces, listed_before.as_deref());
        if self.present() == Some(&webhook) && listed_before == Some(listed) {
            return Ok(());
        }

        let webhooks = self.object.webhooks.get_or_insert_default();
        webhooks.retain(|other| other.name != webhook.name);
        webhooks.push(webhook);
        self.objects.save(&self.object).await?;
        Ok(())
    }
}

/// An operator that works in a few namespaces is not sent the objects of the others.
///
/// `listed_before` is what the operator put there last time. If that is not known, a list of names is taken for its own.
fn limit_to_namespaces(
    selector: &mut LabelSelector,
    namespaces: Option<Vec<String>>,
    listed_before: Option<&str>,
) {
    let mut expressions = selector.match_expressions.take().unwrap_or_default();
    let ours = expressions.iter().rposition(|expression| {
        let listed = expression.values.clone().unwrap_or_default().join(",");
        expression.key == NAME_LABEL
            && expression.operator == "In"
            && listed_before.is_none_or(|before| before == listed)
    });
    if let Some(position) = ours {
        expressions.remove(position);
    }
    if namespaces.is_some() {
        expressions.push(LabelSelectorRequirement {
            key: NAME_LABEL.to_owned(),
            operator: "In".to_owned(),
            values: namespaces,
        });
    }
    if !expressions.is_empty() {
        selector.match_expressions = Some(expressions);
    }
}
