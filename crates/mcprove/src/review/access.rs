//! Who may use the dashboard. The listener has checked the Host already.

use hyper::http::{HeaderMap, request::Parts};
use mcprove_base::json;

use crate::token::is_same;

pub struct Access {
    token: String,
    /// What every form must carry. A page of another site cannot read it.
    pub csrf: String,
}

pub enum Visitor {
    /// It came by the link that was printed at start.
    Newcomer,
    Browser,
    /// It sent the token in a header, which no other site can make a browser do.
    Program,
    Stranger,
}

pub fn parameter(encoded: &str, name: &str) -> Option<String> {
    url::form_urlencoded::parse(encoded.as_bytes())
        .find(|(key, _)| key == name)
        .map(|(_, value)| value.into_owned())
}

fn header<'h>(headers: &'h HeaderMap, name: &str) -> &'h str {
    headers
        .get(name)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

/// Another port of this machine is another site too.
pub fn is_from_elsewhere(headers: &HeaderMap) -> bool {
    let origin = header(headers, "origin")
        .split_once("://")
        .map(|(_, host)| host);
    headers.contains_key("origin") && origin != Some(header(headers, "host"))
}

impl Access {
    pub fn new(token: String) -> Self {
        Self {
            csrf: json::sha256(&format!("csrf {token}")),
            token,
        }
    }

    /// Browsers send a cookie to every port of a host, so it is not the token itself, and is no use to a program.
    fn cookie_value(&self) -> String {
        json::sha256(&format!("cookie {}", self.token))
    }

    fn cookie_name(headers: &HeaderMap) -> String {
        format!("mcprove_{}", json::checksum(header(headers, "host")))
    }

    pub fn cookie(&self, headers: &HeaderMap) -> String {
        format!(
            "{}={}; Path=/; HttpOnly; SameSite=Strict",
            Self::cookie_name(headers),
            self.cookie_value()
        )
    }

    pub fn visitor(&self, request: &Parts) -> Visitor {
        let (headers, name) = (&request.headers, Self::cookie_name(&request.headers));
        let mut cookies = header(headers, "cookie")
            .split(';')
            .filter_map(|cookie| cookie.trim().split_once('='));
        let in_link = parameter(request.uri.query().unwrap_or_default(), "token");
        if header(headers, "authorization")
            .strip_prefix("Bearer ")
            .is_some_and(|given| is_same(given, &self.token))
        {
            Visitor::Program
        } else if request.method == "GET"
            && in_link.is_some_and(|given| is_same(&given, &self.token))
        {
            Visitor::Newcomer
        } else if cookies.any(|(key, value)| key == name && is_same(value, &self.cookie_value())) {
            Visitor::Browser
        } else {
            Visitor::Stranger
        }
    }
}
