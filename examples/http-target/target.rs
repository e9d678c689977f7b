//! The service as a [`Target`].

use std::collections::BTreeMap;

use occ::{
    ErrorKind,
    driver::{Error, SecretStore, Switches, Target, async_trait},
    management::{Revision, Stamp, Version, Write},
    model::SecretValue,
};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, header};
use serde::de::DeserializeOwned;

use crate::service::NOTE;

pub(crate) struct HttpTarget {
    client: Client,
    url: Url,
}

impl HttpTarget {
    pub(crate) fn new(url: &str) -> anyhow::Result<Self> {
        // This fails only if there is a provider already.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum algorithms, but builds without CMake"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        Ok(Self {
            client: Client::builder().no_proxy().build()?,
            url: url.parse()?,
        })
    }

    pub(crate) fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.client.request(method, self.url_of(path))
    }

    fn url_of(&self, path: &[&str]) -> Url {
        let mut url = self.url.clone();
        // This escapes each segment, so a secret's name cannot lead to another route.
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.clear().extend(path);
        }
        url
    }

    /// A request that stores the document with its stamp, if the service has the version that was read.
    fn conditional_put(&self, url: Url, write: &Write) -> RequestBuilder {
        let request = self
            .client
            .put(url)
            .header(NOTE, write.stamp().encode())
            .json(write.document());
        match write.replaces() {
            Some(version) => request.header(header::IF_MATCH, &version.0),
            None => request.header(header::IF_NONE_MATCH, "*"),
        }
    }

    async fn get(&self, path: &str) -> Result<Answer, Error> {
        send(self.request(Method::GET, &[path]), Access::Read).await
    }
}

#[async_trait]
impl Target for HttpTarget {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        match self.get("document").await {
            Ok(answer) => Ok(Some(answer.into_revision().await?)),
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error),
        }
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        let request = self.conditional_put(self.url_of(&["document"]), write);
        send(request, Access::Write).await?.into_revision().await
    }

    async fn dry_run(&self, write: &Write) -> Result<(), Error> {
        let mut url = self.url_of(&["document"]);
        url.set_query(Some("dry-run"));
        send(self.conditional_put(url, write), Access::Read).await?;
        Ok(())
    }

    fn description(&self) -> Option<String> {
        Some(format!("the service at {}", self.url))
    }

    fn secret_store(&self) -> Option<&dyn SecretStore> {
        Some(self)
    }

    fn switches(&self) -> Option<&dyn Switches> {
        Some(self)
    }
}

#[async_trait]
impl SecretStore for HttpTarget {
    async fn versions(&self) -> Result<BTreeMap<String, Version>, Error> {
        self.get("secrets").await?.json().await
    }

    async fn put(&self, name: &str, value: &SecretValue) -> Result<Version, Error> {
        let request = self.request(Method::PUT, &["secrets", name]);
        let answer = send(request.body(value.expose().to_vec()), Access::Write).await?;
        answer.json().await
    }

    async fn delete(&self, name: &str) -> Result<(), Error> {
        let request = self.request(Method::DELETE, &["secrets", name]);
        send(request, Access::Write).await?;
        Ok(())
    }
}

#[async_trait]
impl Switches for HttpTarget {
    async fn states(&self) -> Result<BTreeMap<String, bool>, Error> {
        self.get("pauses").await?.json().await
    }

    async fn set(&self, name: &str, on: bool) -> Result<(), Error> {
        let request = self.request(Method::PUT, &["pauses", name]).json(&on);
        send(request, Access::Write).await?;
        Ok(())
    }
}

/// Whether a request may change something.
#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
}

impl Access {
    /// Without a clear answer, a read has simply failed. A write may have happened all the same.
    fn kind_in_doubt(self) -> ErrorKind {
        match self {
            Self::Read => ErrorKind::Unavailable,
            Self::Write => ErrorKind::OutcomeUnknown,
        }
    }
}

async fn send(request: RequestBuilder, access: Access) -> Result<Answer, Error> {
    let response = request.send().await.map_err(|error| {
        let message = "the service cannot be reached; check that it runs";
        Error::new(access.kind_in_doubt(), message).caused_by(error)
    })?;
    let status = response.status();
    if status.is_success() {
        return Ok(Answer { response, access });
    }
    let kind = match status {
        StatusCode::NOT_FOUND => ErrorKind::NotFound,
        StatusCode::PRECONDITION_FAILED => ErrorKind::Conflict,
        StatusCode::UNPROCESSABLE_ENTITY => ErrorKind::Invalid,
        _ => access.kind_in_doubt(),
    };
    // This service's errors never quote a value. If yours may, leave its text out.
    let text = response.text().await.unwrap_or_default();
    Err(Error::new(
        kind,
        format!("the service answered {status}: {text}"),
    ))
}

/// A successful response, whose body has not been read yet.
struct Answer {
    response: Response,
    access: Access,
}

impl Answer {
    fn header(&self, name: &str) -> Option<&str> {
        self.response.headers().get(name)?.to_str().ok()
    }

    async fn json<T: DeserializeOwned>(self) -> Result<T, Error> {
        let kind = self.access.kind_in_doubt();
        // The parser's own error may quote a value, so it is not passed on.
        let body = self.response.json().await;
        body.map_err(|_| Error::new(kind, "the service's answer is malformed; see its log"))
    }

    async fn into_revision(self) -> Result<Revision, Error> {
        let version = Version::new(self.header("etag").unwrap_or_default());
        // Each write replaces the note, so a stamp in it belongs to this very revision, masked or not.
        let stamp = self.header(NOTE).and_then(Stamp::decode);
        Ok(Revision::new(self.json().await?, version).written_with(stamp))
    }
}
