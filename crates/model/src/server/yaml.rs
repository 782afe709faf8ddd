//! A `ServerSpec` as it is written in suites and in `mcprove.yaml`.

use std::{collections::BTreeMap, path::Path};

use mcprove_base::{files, json, redact, secrets};
use mcprove_doc::{Fields, Node, Parsed};
use serde_json::{Map, Value, json};

use super::{ClientCapabilities, Identity, SandboxMode, ServerSpec, Service};
use crate::target::{expand_variables, is_url, split_command};

pub const KEYS: [&str; 16] = [
    "command",
    "args",
    "start",
    "env",
    "cwd",
    "transport",
    "url",
    "headers",
    "identities",
    "docker",
    "sandbox",
    "services",
    "disposable",
    "reset",
    "openapi",
    "client_capabilities",
];

impl ServerSpec {
    /// A map of settings, or just a command line or URL.
    pub fn read(node: &Node) -> Parsed<Self> {
        match node.str() {
            Ok(line) if is_url(line) => Ok(Self::default().with_url(Some(line.to_owned()))),
            Ok(_) => node.parse(Self::parse),
            Err(_) => Self::from_fields(node.fields(&KEYS)?),
        }
    }

    pub fn from_fields(fields: Fields) -> Parsed<Self> {
        let spec = Self {
            command: fields.read("command", Node::string)?,
            args: fields.read_or_default("args", Node::strings)?,
            start: fields.read_or_default("start", read_command)?,
            env: fields.read_or_default("env", read_expanded)?,
            cwd: fields.read("cwd", Node::string)?,
            transport: fields.read("transport", |name| name.parse(str::parse))?,
            headers: fields
                .read_or_default("headers", read_expanded)?
                .into_iter()
                .collect(),
            identities: fields
                .read_or_default("identities", |all| Identity::read_all(all, read_expanded))?,
            docker: fields
                .read("docker", Node::string)?
                .filter(|image| !image.is_empty()),
            sandbox: fields.read("sandbox", |mode| mode.parse(str::parse))?,
            services: fields.read_or_default("services", |list| list.each(Service::read))?,
            disposable: fields.read_or_default("disposable", Node::boolean)?,
            reset: fields.read_or_default("reset", read_command)?,
            openapi: fields.read("openapi", |path| Ok(path.string()?.into()))?,
            client_capabilities: fields
                .read_or_default("client_capabilities", read_capabilities)?,
            ..Self::default()
        };
        Ok(spec.with_url(fields.read("url", Node::string)?))
    }

    /// Looks for the description beside the file that names it, before the working folder.
    pub fn find_openapi_beside(&mut self, file: &Path) {
        let beside = self.openapi.as_ref().zip(file.parent());
        let beside = beside.map(|(path, folder)| folder.join(path));
        self.openapi = beside.filter(|path| path.exists()).or(self.openapi.take());
    }

    /// Takes a URL as a file has it, unless there is one already. Only `${NAME}` is a variable here,
    /// since a bare `$` is at home in a URL.
    pub fn with_url(mut self, written: Option<String>) -> Self {
        let expand = |url: String| {
            if url.contains("${") {
                expand_variables(&url)
            } else {
                url
            }
        };
        self.url = self.url.or(written.map(expand));
        self
    }

    /// The `server` of a test that we write. Its secrets are left to the environment.
    pub fn written(&self) -> Value {
        let variable = |(name, value): (&String, &String)| written_variable("", name, value);
        let header = |(name, value): &(String, String)| written_header("", name, value);
        let mut server = if self.is_over_http() {
            json!({
                "start": redact::words(&self.start),
                "url": self.url.as_deref().map(written_url),
                "transport": self.transport,
                "headers": self.headers.iter().map(header).collect::<Value>(),
            })
        } else {
            json!({"command": self.command, "args": redact::words(&self.args)})
        };
        if self.is_ours_to_start() {
            server["env"] = self.env.iter().map(variable).collect();
            server["cwd"] = json!(self.cwd);
            server["openapi"] = json!(self.openapi.as_deref().map(files::portable));
            server["docker"] = json!(self.docker);
            server["sandbox"] = json!(self.sandbox.filter(|mode| *mode == SandboxMode::Require));
        }
        server["services"] = self.services.iter().map(Service::written).collect();
        server["reset"] = redact::words(&self.reset).into();
        server["identities"] = self
            .identities
            .iter()
            .map(written_identity)
            .collect::<Map<_, _>>()
            .into();
        server["client_capabilities"] = written_capabilities(&self.client_capabilities);
        if let Some(members) = server.as_object_mut() {
            members.retain(|_, value| ![json!(null), json!([]), json!({})].contains(value));
        }
        redact::value(&server)
    }
}

pub(super) fn written_url(url: &str) -> String {
    with_variables("", url).unwrap_or_else(|| url.to_owned())
}

/// `user` is the name of an identity, or empty.
fn from_environment(user: &str, name: &str) -> String {
    let name = format!("{user}_{name}").to_uppercase();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    match name.strip_prefix('_') {
        Some(rest) => format!("${{{rest}}}"),
        None if name.starts_with(char::is_numeric) => format!("${{_{name}}}"),
        None => format!("${{{name}}}"),
    }
}

fn written_variable(user: &str, name: &str, value: &str) -> (String, String) {
    let written = if redact::hides_variable(name, value) {
        with_variables(name, value).unwrap_or_else(|| from_environment(user, name))
    } else {
        value.to_owned()
    };
    (name.to_owned(), written)
}

fn written_header(user: &str, name: &str, value: &str) -> (String, String) {
    let written = match with_variables(name, value) {
        Some(written) => written,
        None if name.eq_ignore_ascii_case("authorization") => {
            let variable = if user.is_empty() {
                "MCPROVE_AUTH"
            } else {
                "TOKEN"
            };
            format!("Bearer {}", from_environment(user, variable))
        }
        None if secrets::is_secret_name(name) || redact::hides_variable(name, value) => {
            from_environment(user, name)
        }
        None => value.to_owned(),
    };
    (name.to_owned(), written)
}

fn written_identity(identity: &Identity) -> (String, Value) {
    let (user, headers, env) = (&identity.name, &identity.headers, &identity.env);
    let mut written = json!({});
    if !headers.is_empty() {
        let all = headers
            .iter()
            .map(|(name, value)| written_header(user, name, value));
        written["headers"] = all.collect();
    }
    if !env.is_empty() {
        let all = env
            .iter()
            .map(|(name, value)| written_variable(user, name, value));
        written["env"] = all.collect();
    }
    (user.clone(), written)
}

/// The value with `${NAME}` in place of each secret, if our environment holds them all. That is how
/// the user gave them, in a file or through a shell, and so how a later run will find them.
fn with_variables(key: &str, value: &str) -> Option<String> {
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    let credential = value.rsplit(' ').next().unwrap_or_default();
    let mut held: Vec<(String, String)> = std::env::vars_os()
        .filter_map(|(name, held)| Some((name.into_string().ok()?, held.into_string().ok()?)))
        .filter(|(name, held)| {
            let is_named = secrets::is_secret_name(name) && secrets::is_secret_name(key);
            let is_secret = redact::text(held) != *held || (is_named && held == credential);
            is_name(name) && !held.is_empty() && value.contains(held) && is_secret
        })
        .collect();
    held.sort_by_key(|(name, held)| (std::cmp::Reverse(held.len()), name != key, name.clone()));
    let written = held.iter().fold(value.to_owned(), |written, (name, held)| {
        written.replace(held, &format!("${{{name}}}"))
    });
    (written != value && redact::text(&written) == written).then_some(written)
}

/// A list of words, or a line that is split as a shell would split it.
pub fn read_command(node: &Node) -> Parsed<Vec<String>> {
    let words = if node.list().is_ok() {
        node.strings()?
    } else {
        node.parse(split_command)?
    };
    if words.is_empty() {
        return Err(node.problem("the command is empty"));
    }
    Ok(words)
}

fn read_expanded(node: &Node) -> Parsed<BTreeMap<String, String>> {
    let mut map = node.string_map()?;
    for value in map.values_mut() {
        *value = expand_variables(value);
    }
    Ok(map)
}

fn read_capabilities(node: &Node) -> Parsed<ClientCapabilities> {
    let fields = node.fields(&["roots", "sampling", "elicitation", "apps"])?;
    Ok(ClientCapabilities {
        roots: fields.read("roots", Node::strings)?,
        sampling: fields.read("sampling", read_sampling)?,
        elicitation: fields.read("elicitation", read_elicitation)?,
        apps: fields.read_or_default("apps", Node::boolean)?,
    })
}

fn read_sampling(node: &Node) -> Parsed<Value> {
    let fields = node.fields(&["text", "model", "stop_reason"])?;
    let read = |key| fields.read(key, Node::string);
    Ok(ClientCapabilities::sampled(
        read("text")?,
        read("model")?,
        read("stop_reason")?,
    ))
}

/// The form's content stands under `content`, or else beside `action`.
fn read_elicitation(node: &Node) -> Parsed<Value> {
    let given = node.object()?;
    let action = given["action"]
        .as_str()
        .filter(|it| ["decline", "cancel"].contains(it))
        .unwrap_or("accept");
    let content = match &given["content"] {
        content @ Value::Object(_) => content.clone(),
        _ => json::with(&given, "/action", None),
    };
    Ok(json!({"action": action, "content": content}))
}

fn written_capabilities(offered: &ClientCapabilities) -> Value {
    let mut written = json!({});
    if let Some(roots) = &offered.roots {
        written["roots"] = json!(roots);
    }
    if let Some(result) = &offered.sampling {
        written["sampling"] = json!({
            "text": result["content"]["text"],
            "model": result["model"],
            "stop_reason": result["stopReason"],
        });
    }
    if let Some(result) = &offered.elicitation {
        written["elicitation"] = result.clone();
    }
    if offered.apps {
        written["apps"] = true.into();
    }
    written
}
