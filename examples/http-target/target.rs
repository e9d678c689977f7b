//! The service as a [`Target`].

use std::collections::BTreeMap;

use occ::{
    ErrorKind,
    driver::{Error, SecretStore, Switches, Target, async_trait},
    management::{Revision, Stamp, Version, Write},
    model::SecretValue,
};
use reqwest::{Client, Method, RequestBuilder, Response, Url, header};
use serde::de::DeserializeOwned;

use crate::service::NOTE;

pub(crate) struct HttpTarget {
    client: Client,
    url: Url,
}

impl HttpTarget {
    pub(crate) fn new(url: &str) -> anyhow::Result<Self> {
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
        url.path_segments_mut()
            .into_iter()
            .for_each(|mut segments| _ = segments.clear().extend(path));
        url
    }

    async fn put_document(&self, write: &Write, query: Option<&str>) -> Result<Response, Error> {
        let mut url = self.url_of(&["document"]);
        url.set_query(query);
        let request = self
            .client
            .put(url)
            .header(NOTE, write.stamp().encode())
            .json(write.document());
        let conditional = match write.replaces() {
            Some(version) => request.header(header::IF_MATCH, version.as_str()),
            None => request.header(header::IF_NONE_MATCH, "*"),
        };
        send(conditional, ErrorKind::OutcomeUnknown).await
    }

    async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        body(
            send(self.request(Method::GET, &[path]), ErrorKind::Unavailable).await?,
            ErrorKind::Unavailable,
        )
        .await
    }
}

/// Without a clear answer a read was just unavailable, but a write may have happened.
async fn send(request: RequestBuilder, in_doubt: ErrorKind) -> Result<Response, Error> {
    let response = request
        .send()
        .await
        .map_err(|error| Error::new(in_doubt, "the service cannot be reached").caused_by(error))?;
    let kind = match response.status().as_u16() {
        200..300 => return Ok(response),
        404 => ErrorKind::NotFound,
        412 => ErrorKind::Conflict,
        422 => ErrorKind::Invalid,
        _ => in_doubt,
    };
    Err(Error::new(
        kind,
        format!(
            "the service answered {}: {}",
            response.status(),
            response.text().await.unwrap_or_default()
        ),
    ))
}

async fn body<T: DeserializeOwned>(response: Response, in_doubt: ErrorKind) -> Result<T, Error> {
    response
        .json()
        .await
        .map_err(|_| Error::new(in_doubt, "the service's answer is malformed"))
}

async fn revision(response: Response, in_doubt: ErrorKind) -> Result<Revision, Error> {
    let header = |name: &str| {
        response
            .headers()
            .get(name)
            .and_then(|value| value.to_str().ok())
    };
    let (version, stamp) = (
        Version::new(header("etag").unwrap_or_default()),
        header(NOTE).and_then(Stamp::decode),
    );
    // Each write replaces the note, so a stamp in it vouches for this very revision, masked or not.
    Ok(Revision::new(body(response, in_doubt).await?, version).written_with(stamp))
}

#[async_trait]
impl Target for HttpTarget {
    async fn read(&self) -> Result<Option<Revision>, Error> {
        match send(
            self.request(Method::GET, &["document"]),
            ErrorKind::Unavailable,
        )
        .await
        {
            Err(error) if error.is_not_found() => Ok(None),
            response => revision(response?, ErrorKind::Unavailable).await.map(Some),
        }
    }

    async fn write(&self, write: &Write) -> Result<Revision, Error> {
        revision(
            self.put_document(write, None).await?,
            ErrorKind::OutcomeUnknown,
        )
        .await
    }

    async fn dry_run(&self, write: &Write) -> Result<(), Error> {
        self.put_document(write, Some("dry-run")).await.map(drop)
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
        self.get("secrets").await
    }

    async fn put(&self, name: &str, value: &SecretValue) -> Result<Version, Error> {
        let request = self
            .request(Method::PUT, &["secrets", name])
            .body(value.expose().to_vec());
        body(
            send(request, ErrorKind::OutcomeUnknown).await?,
            ErrorKind::OutcomeUnknown,
        )
        .await
    }

    async fn delete(&self, name: &str) -> Result<(), Error> {
        send(
            self.request(Method::DELETE, &["secrets", name]),
            ErrorKind::OutcomeUnknown,
        )
        .await
        .map(drop)
    }
}

#[async_trait]
impl Switches for HttpTarget {
    async fn states(&self) -> Result<BTreeMap<String, bool>, Error> {
        self.get("pauses").await
    }

    async fn set(&self, name: &str, on: bool) -> Result<(), Error> {
        send(
            self.request(Method::PUT, &["pauses", name]).json(&on),
            ErrorKind::OutcomeUnknown,
        )
        .await
        .map(drop)
    }
}
