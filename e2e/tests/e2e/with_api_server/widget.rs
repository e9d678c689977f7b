//! A resource to own things, and an operator that keeps it one pass at a time.

use k8s_openapi::api::core::v1::ConfigMap;
use kube::{CustomResource, CustomResourceExt};
use occ_driver_k8s::{
    Active, Occ, Pass, Settings,
    occ_core::{
        Findings,
        drift::Rule,
        files::{ConfigOverrides, File, Files, Rendered},
        management::ManagementPolicy,
    },
    rbac,
    status::ReadyStatus,
};
use occ_render::Yaml;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::space::Space;

#[derive(
    CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema,
)]
#[kube(
    group = "test.occ.dev",
    version = "v1",
    kind = "Widget",
    namespaced,
    status = "ReadyStatus"
)]
#[serde(default)]
pub(crate) struct WidgetSpec {
    pub(crate) policy: ManagementPolicy,
    pub(crate) overrides: ConfigOverrides,
    pub(crate) rules: Vec<Rule>,
}

pub(crate) fn settings() -> Settings {
    Settings::new("widgets").unwrap()
}

pub(crate) fn files(widget: &Widget) -> Result<Rendered, Findings> {
    let file = File::new("app.yaml", Yaml)
        .layer("defaults", &json!({"workers": 2, "data": "/data"}))
        .protect(["/data"]);
    Files::new()
        .file(file)
        .overrides("overrides", &widget.spec.overrides)
        .drift_rules(widget.spec.rules.clone())
        .render()
}

pub(crate) struct Widgets {
    pub(crate) space: Space,
    pub(crate) occ: Occ,
}

impl Widgets {
    /// An operator with exactly the published rules, and a widget named `w`.
    pub(crate) async fn new(settings: Settings, spec: Value) -> Self {
        let space = Space::new().await;
        space.apply(Widget::crd());
        let client = space
            .client(
                "operator",
                rbac::merge([settings.rules::<Widget>(), settings.home_rules()]),
            )
            .await;
        space.create::<Widget>("w", json!({"spec": spec})).await;
        Self {
            occ: Occ::new(client, settings),
            space,
        }
    }

    pub(crate) async fn widget(&self) -> Widget {
        self.space.get("w").await.unwrap()
    }

    pub(crate) async fn pass_with(
        &self,
        policy: ManagementPolicy,
        work: impl AsyncFnOnce(&mut Pass),
    ) {
        let widget = self.widget().await;
        let passed = self.occ.reconcile(&widget, policy, async |pass| {
            work(pass).await;
            Ok(())
        });
        let _ = Box::pin(passed).await.unwrap();
    }

    pub(crate) async fn pass(&self) -> Option<Active> {
        let widget = self.widget().await;
        let mut active = None;
        self.pass_with(widget.spec.policy, async |pass| {
            active = pass.sync("config", files(&widget)).await.unwrap();
        })
        .await;
        active
    }

    /// Changes the spec, makes a pass, and gives `ConfigApplied`.
    pub(crate) async fn change(&self, spec: Value) -> String {
        self.space
            .patch::<Widget>("w", json!({"spec": spec}))
            .await
            .unwrap();
        self.pass().await;
        self.condition("ConfigApplied").await
    }

    /// A condition as `Status Reason`.
    pub(crate) async fn condition(&self, kind: &str) -> String {
        let conditions = self.widget().await.status.unwrap().conditions;
        let found = conditions
            .iter()
            .find(|condition| condition.type_ == kind)
            .unwrap();
        format!("{} {}", found.status, found.reason)
    }

    pub(crate) async fn edit(&self, text: &str) -> kube::Result<ConfigMap> {
        self.space
            .patch("w-config", json!({"data": {"app.yaml": text}}))
            .await
    }

    pub(crate) async fn text_in(&self, config_map: &str) -> String {
        self.space
            .get::<ConfigMap>(config_map)
            .await
            .unwrap()
            .data
            .unwrap()
            .remove("app.yaml")
            .unwrap()
    }
}
