//! Requests to OpenStack's APIs, through curl.

use std::process::Command;

use serde_json::Value;

pub(super) struct Request(Command);

#[derive(Debug)]
pub(super) struct Answer {
    /// It is 0 if no server answered.
    pub(super) status: u16,
    /// The token that Keystone issued.
    pub(super) token: String,
    pub(super) body: String,
}

impl Request {
    pub(super) fn new(method: &str, url: &str) -> Self {
        let mut curl = Command::new("curl");
        curl.args([
            "--silent",
            "--noproxy",
            "*",
            "--max-time",
            "60",
            "--request",
            method,
            url,
        ]);
        curl.args([
            "--write-out",
            "%{stderr}%{http_code} %header{x-subject-token}",
        ]);
        Self(curl)
    }

    pub(super) fn get(url: &str) -> Self {
        Self::new("GET", url)
    }

    pub(super) fn post(url: &str, body: Value) -> Self {
        Self::new("POST", url).body("application/json", &body.to_string())
    }

    pub(super) fn body(mut self, content_type: &str, body: &str) -> Self {
        self.0.args(["--data-binary", body]);
        self.header(&format!("Content-Type: {content_type}"))
    }

    pub(super) fn header(mut self, header: &str) -> Self {
        self.0.args(["--header", header]);
        self
    }

    pub(super) fn token(self, token: &str) -> Self {
        self.header(&format!("X-Auth-Token: {token}"))
    }

    pub(super) fn send(mut self) -> Answer {
        let output = self.0.output().unwrap();
        let summary = String::from_utf8(output.stderr).unwrap();
        let (status, token) = summary.split_once(' ').unwrap();
        Answer {
            status: status.parse().unwrap(),
            token: token.to_owned(),
            body: String::from_utf8(output.stdout).unwrap(),
        }
    }

    /// Sends it, checks the status, and gives the body as JSON, or null.
    #[track_caller]
    pub(super) fn expect(self, status: u16) -> Value {
        let answer = self.send();
        assert_eq!(answer.status, status, "{}", answer.body);
        serde_json::from_str(&answer.body).unwrap_or_default()
    }
}
