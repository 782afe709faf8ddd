//! Builds the HTTP client: TLS roots, proxies and redirects.

use std::{error::Error, path::Path};

use mcprove_model::target;
use reqwest::{Client, ClientBuilder, redirect::Policy};
use url::Url;

pub fn build(url: &Url, ca_cert: Option<&Path>) -> Result<Client, String> {
    builder(url, ca_cert)?
        .build()
        .map_err(|error| explain(&error))
}

/// For talking to one MCP server, whose load balancer may route by a cookie.
pub fn with_cookies(url: &Url, ca_cert: Option<&Path>) -> Result<Client, String> {
    builder(url, ca_cert)?
        .cookie_store(true)
        .build()
        .map_err(|error| explain(&error))
}

fn builder(url: &Url, ca_cert: Option<&Path>) -> Result<ClientBuilder, String> {
    // This fails only where the host program has installed a provider already, which serves as well.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but builds with a C compiler alone"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    let origin = url.origin();
    // Credentials must not travel to another origin, and other redirects would turn a POST into a GET.
    let redirects = Policy::custom(move |attempt| {
        let keeps_method = matches!(attempt.status().as_u16(), 307 | 308);
        if keeps_method && attempt.url().origin() == origin && attempt.previous().len() < 5 {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    let mut builder = Client::builder()
        .user_agent(format!("mcprove/{}", mcprove_model::VERSION))
        .redirect(redirects);
    if target::is_loopback(url) {
        builder = builder.no_proxy();
    }
    Ok(match ca_cert {
        Some(path) => builder.tls_backend_preconfigured(super::trust::config(path)?),
        // Loading the system's roots is slow, and plain HTTP to this machine has no use for them.
        None if url.scheme() == "http" && target::is_loopback(url) => builder.tls_certs_only([]),
        None => builder,
    })
}

/// The innermost cause. The outer ones only repeat the URL, which may hold a secret.
pub fn explain(error: &reqwest::Error) -> String {
    let causes = std::iter::successors(error.source(), |cause| (*cause).source());
    let cause = causes.last().map_or_else(
        || "the request could not be made".to_owned(),
        ToString::to_string,
    );
    if cause.contains("certificate") {
        format!("{cause}; trust a private authority with --ca-cert FILE")
    } else {
        cause
    }
}
