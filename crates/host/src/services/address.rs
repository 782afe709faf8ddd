//! Where a server will look for its database, going by its command, its variables and its `.env`.

use std::{collections::BTreeMap, env, fs};

use percent_encoding::percent_decode_str;
use url::Url;

use super::Setting;
use crate::folders;

type Variables = BTreeMap<String, String>;

/// How clients are told of one kind of database.
pub struct Convention {
    pub schemes: &'static [&'static str],
    pub port: u16,
    /// The variable that usually holds the connection string.
    pub variable: &'static str,
    /// For a server that names none.
    pub usual_url: &'static str,
    /// What stands before HOST, PORT and so on, where each has a variable.
    pub prefixes: &'static [&'static str],
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Address {
    /// Empty where no URL gave it.
    pub scheme: String,
    pub host: Option<String>,
    pub port: u16,
    pub user: Option<String>,
    pub password: Option<String>,
    pub database: Option<String>,
    /// Such as `sslmode`.
    pub options: Variables,
}

impl Convention {
    /// None if the server names none.
    pub(super) fn find(&self, setting: &Setting) -> Result<Option<Address>, String> {
        let server = &setting.server;
        let (own, inherited, in_file) = (&server.env, inherited(setting), dotenv(setting));
        let arguments = server.args.iter().find_map(|word| self.url_in(word));
        let own_url = arguments.or_else(|| self.url_among(own));
        let other_url = self.url_among(&inherited).or(self.url_among(&in_file));
        let url = match own_url {
            None if self.in_parts(own).is_none() => other_url,
            own_url => own_url,
        };
        let mut all = in_file.clone();
        all.extend(inherited.clone().into_iter().chain(own.clone()));
        match url {
            Some(url) => self.parse(url).map(Some),
            None => Ok(self.in_parts(&all)),
        }
    }

    /// The error never repeats the string, which may hold a password.
    pub fn parse(&self, url: &str) -> Result<Address, String> {
        let url = self
            .url_in(url)
            .ok_or_else(|| format!("needs a `url` that starts with {}://", self.schemes[0]))?;
        // With no host a client takes its default, but a URL with a user must have one.
        let url = Url::parse(&url.replacen("@/", "@localhost/", 1))
            .map_err(|error| format!("cannot read the server's connection string: {error}"))?;
        let options: Variables = url.query_pairs().into_owned().collect();
        let part = |option: &str, in_url: Option<&str>| {
            let decoded = in_url.map(|it| percent_decode_str(it).decode_utf8_lossy().into_owned());
            let given = options.get(option).cloned().or(decoded);
            given.filter(|it| !it.is_empty())
        };
        let host = url.host_str().map(|it| it.trim_matches(['[', ']']));
        let port = options.get("port").and_then(|it| it.parse().ok());
        Ok(Address {
            scheme: url.scheme().to_owned(),
            host: part("host", host),
            port: port.or(url.port()).unwrap_or(self.port),
            user: part("user", Some(url.username())),
            password: part("password", url.password()),
            database: part("dbname", url.path().strip_prefix('/')),
            options,
        })
    }

    /// Also after `--url=` or `jdbc:`, and with a driver, as in `postgresql+asyncpg://`.
    fn url_in<'t>(&self, text: &'t str) -> Option<&'t str> {
        let (before, _) = text.split_once("://")?;
        let is_outside_scheme = |c: char| !c.is_ascii_alphanumeric() && c != '+';
        let scheme = before.rsplit(is_outside_scheme).next()?;
        if !self.schemes.contains(&scheme.split('+').next()?) {
            return None;
        }
        let from_scheme = &text[before.len() - scheme.len()..];
        from_scheme.split([' ', '"', '\'']).next()
    }

    fn url_among<'v>(&self, variables: &'v Variables) -> Option<&'v str> {
        let mut values = variables
            .get(self.variable)
            .into_iter()
            .chain(variables.values());
        values.find_map(|value| self.url_in(value))
    }

    fn in_parts(&self, variables: &Variables) -> Option<Address> {
        let part = |endings: &[&str]| {
            let names = self.prefixes.iter().flat_map(|prefix| {
                endings
                    .iter()
                    .map(move |ending| format!("{prefix}{ending}"))
            });
            let mut values = names.filter_map(|name| variables.get(&name));
            values.find(|value| !value.is_empty()).cloned()
        };
        let port = part(&["PORT"]).and_then(|it| it.parse().ok());
        let mode = part(&["SSLMODE"]).map(|mode| ("sslmode".to_owned(), mode));
        let address = Address {
            scheme: String::new(),
            host: part(&["HOST", "HOSTNAME"]),
            port: port.unwrap_or(self.port),
            user: part(&["USER", "USERNAME"]),
            password: part(&["PASSWORD", "PASS", "PWD"]),
            database: part(&["DATABASE", "DB", "DBNAME", "NAME"]),
            options: mode.into_iter().collect(),
        };
        let says_nothing = Address {
            port: self.port,
            ..Address::default()
        };
        (address != says_nothing).then_some(address)
    }
}

fn inherited(setting: &Setting) -> Variables {
    if setting.clean_env {
        return Variables::new();
    }
    let readable = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    readable
        .filter(|(name, _)| !setting.withheld.contains(name))
        .collect()
}

fn dotenv(setting: &Setting) -> Variables {
    let path = folders::working(&setting.server).join(".env");
    // Some password managers put a pipe there, and reading that would wait.
    if !path.is_file() {
        return Variables::new();
    }
    let variable = |line: &str| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let value = value.split(" #").next()?.trim().trim_matches(['"', '\'']);
        Some((name.trim().to_owned(), value.to_owned()))
    };
    let text = fs::read_to_string(path).unwrap_or_default();
    let lines = text.lines().filter(|line| !line.trim().starts_with('#'));
    lines.filter_map(variable).collect()
}
