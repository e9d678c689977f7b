//! The programs of a service, and what an operator needs to run them.

use occ_core::management::ManagementPolicy;

use crate::service::Service;

spec! {
    /// A container image.
    pub struct Image {
        /// The image without its tag.
        pub repository: String,
        /// The tag.
        pub tag: String,
    }
}

impl Image {
    /// The image `repository:tag`.
    pub fn new(repository: impl Into<String>, tag: impl Into<String>) -> Self {
        Self {
            repository: repository.into(),
            tag: tag.into(),
        }
    }
}

impl std::fmt::Display for Image {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.repository, self.tag)
    }
}

/// What an operator needs to know of a spec besides its files.
///
/// ```
/// use occ::openstack::{Deployable, NovaSpec};
///
/// let spec = NovaSpec::default();
/// let names: Vec<String> = spec.components().into_iter().map(|component| component.name).collect();
/// assert_eq!(names, ["api", "scheduler", "conductor"]);
/// ```
pub trait Deployable: Service {
    /// The image of every component.
    fn image(&self) -> &Image;

    /// The programs to run.
    fn components(&self) -> Vec<Component>;

    /// Who owns the stored configuration.
    fn management_policy(&self) -> ManagementPolicy;

    /// The command that brings the service's databases up to date. It is safe to run it again.
    fn migration(&self) -> Option<Vec<String>> {
        None
    }

    /// The PersistentVolumeClaim to mount at `/var/lib/SERVICE`. Without one, an empty folder will do.
    fn volume_claim(&self) -> Option<&str> {
        None
    }
}

/// One program of a service.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Component {
    /// Its name within the service, such as `api`.
    pub name: String,
    /// Its number of pods.
    pub replicas: u16,
    /// The container's command. It finds its files if each is mounted at all its
    /// [paths](crate::ServiceConfig::paths_of).
    pub command: Vec<String>,
    /// Where it serves HTTP, if it does.
    pub api: Option<HttpApi>,
}

/// Where a component serves HTTP.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HttpApi {
    /// The service's usual port.
    pub port: u16,
    /// A path that answers without a token once the service is ready.
    pub probe_path: String,
}

impl HttpApi {
    /// An API with these parts.
    pub fn new(port: u16, probe_path: impl Into<String>) -> Self {
        Self {
            port,
            probe_path: probe_path.into(),
        }
    }
}

impl Component {
    /// A component that runs the image's own command.
    pub fn new(name: impl Into<String>, replicas: u16) -> Self {
        Self {
            name: name.into(),
            replicas,
            command: Vec::new(),
            api: None,
        }
    }

    /// Adds words to the command.
    #[must_use]
    pub fn running(mut self, words: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.command.extend(words.into_iter().map(Into::into));
        self
    }

    /// Runs a WSGI module such as `nova.wsgi.osapi_compute` under uWSGI.
    #[must_use]
    pub fn serving(mut self, module: &str, api: HttpApi, processes: u16) -> Self {
        let port = api.port;
        self.api = Some(api);
        self.running(["uwsgi", "--master", "--enable-threads"])
            .running([
                format!("--http-socket=:{port}"),
                format!("--module={module}:application"),
            ])
            .running([format!("--processes={processes}")])
            // Each process opens its own connections, and the pod ends if the service cannot start.
            .running(["--lazy-apps", "--need-app"])
            // uWSGI would otherwise take the kubelet's SIGTERM as a request to reload.
            .running(["--die-on-term"])
            // Tokens make for long headers.
            .running(["--buffer-size=65535"])
            // uWSGI closes each connection, and a client that was not told so would send its next request on it.
            .running(["--add-header=Connection: close"])
    }
}

/// A component that runs the program `SERVICE-NAME`, and serves no HTTP.
pub(super) fn daemon(service: &str, name: &str, replicas: Option<u16>) -> Component {
    Component::new(name, replicas.unwrap_or(1)).running([format!("{service}-{name}")])
}

/// The words of a command that needs no quoting.
pub(super) fn command(line: &str) -> Vec<String> {
    line.split(' ').map(str::to_owned).collect()
}
