//! Requests that the API server would never send.

use std::{
    io::Write,
    net::SocketAddr,
    process::{Command, Stdio},
};

use super::shop::Shops;

/// Sends this text over TLS, keeps the connection open, and gives what came back until the server closed it.
fn send(address: SocketAddr, request: &str) -> String {
    let mut openssl = Command::new("openssl")
        .args(["s_client", "-quiet", "-connect", &address.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut input = openssl.stdin.take().unwrap();
    input.write_all(request.as_bytes()).unwrap();
    let output = tokio::task::block_in_place(|| openssl.wait_with_output().unwrap());
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn a_request_that_is_too_large_too_slow_or_malformed_is_refused() {
    let shops = Shops::new().await;
    let webhook = shops.start_webhook().await;
    let query = format!(
        "get validatingwebhookconfiguration {} -o jsonpath={{.webhooks[0].clientConfig.url}}",
        shops.name()
    );
    let url = shops.space.kubectl(&query).unwrap();
    let path = &url[url.find("/validate").unwrap()..];
    let post = |length: usize, body: &str| {
        format!("POST {path} HTTP/1.1\r\nHost: webhook\r\nContent-Length: {length}\r\n\r\n{body}")
    };
    for (request, status) in [
        (post(8 << 20, ""), "413"),
        (post(100, "{"), "408"),
        (post(2, "[]"), "400"),
        (
            format!("GET {path} HTTP/1.1\r\nHost: webhook\r\n\r\n"),
            "405",
        ),
    ] {
        let answer = send(webhook.address, &request);
        assert!(
            answer.starts_with(&format!("HTTP/1.1 {status}")),
            "{answer}"
        );
    }
    assert!(!send(webhook.address, "POST / HTTP/1.1\r\n").contains("200"));
    assert!(shops.is_checked());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs an API server"]
async fn a_caller_that_is_not_the_api_server_is_turned_away() {
    let shops = Shops::new().await;
    let webhook = shops.start_webhook().await;
    for path in [
        "/",
        "/validate",
        "/validate/caller-00000000000000000000000000000000",
    ] {
        let request =
            format!("POST {path} HTTP/1.1\r\nHost: webhook\r\nContent-Length: 2\r\n\r\n{{}}");
        let answer = send(webhook.address, &request);
        assert!(answer.starts_with("HTTP/1.1 403"), "{answer}");
    }
}
