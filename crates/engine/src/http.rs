//! The HTTP client behind WebFetch and the log's export. It follows no redirect.

use std::error::Error;
use std::io;
use std::time::Duration;

use reqwest::{Client, ClientBuilder, Url, redirect};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A client that can reach this address.
#[expect(
    clippy::disallowed_methods,
    reason = "a tool's request goes only to addresses that the gate has given"
)]
pub(crate) fn client_builder(url: &Url) -> ClientBuilder {
    // It fails only if a provider has been chosen already.
    #[expect(
        deprecated,
        reason = "the provider with post-quantum key exchange adds a large C library to every build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let client = Client::builder()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("pinfold/", env!("CARGO_PKG_VERSION")));
    // Plain HTTP has no need of the host's certificates, which are slow to load and may be missing.
    if url.scheme() == "http" {
        client.tls_certs_only([])
    } else {
        client
    }
}

/// The innermost cause is the one that says something.
pub(crate) fn explained(error: reqwest::Error) -> io::Error {
    let causes = std::iter::successors(Some(&error as &dyn Error), |&it| it.source());
    io::Error::other(causes.last().map(ToString::to_string).unwrap_or_default())
}
