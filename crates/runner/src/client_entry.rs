//! `FILE#NAME`: one server of a client's configuration, with its variables filled in as that client would.

use std::{
    collections::BTreeMap,
    env,
    path::{MAIN_SEPARATOR_STR, Path, PathBuf},
    sync::LazyLock,
};

use mcprove_artifacts::clients::{URL_KEYS, server_maps};
use mcprove_base::{Limits, credentials, json};
use mcprove_doc::{DocError, Problem, Source};
use mcprove_model::{ServerSpec, Transport};
use regex::{Captures, Regex};
use serde_json::Value;

/// How a client writes a variable.
#[derive(Clone, Copy, PartialEq)]
enum Notation {
    /// Claude Desktop, Codex and Zed.
    None,
    /// Claude Code, VS Code and Cursor: `${NAME}`, `${env:NAME}` and the editors' own.
    Braces,
    /// Gemini, and a file of no known client: `$NAME` as well.
    Shell,
    /// `{env:NAME}` and `{file:PATH}`.
    Opencode,
}

struct Reader<'r> {
    notation: Notation,
    /// The file's own folder.
    folder: PathBuf,
    /// The project that the file belongs to.
    workspace: PathBuf,
    inputs: &'r [Value],
}

pub fn read(path: &Path, name: &str, limits: &Limits) -> Result<ServerSpec, DocError> {
    let mut source = Source::read(path, limits)?;
    let root = if path.extension().is_some_and(|it| it == "toml") {
        source.toml().map_err(|problem| source.error(problem))?
    } else {
        source = source.without_json_comments();
        source.document()?
    };
    let file = root.json().map_err(|problem| source.error(problem))?;
    let refuse = |pointer: &str, message| {
        source.error(Problem {
            at: root.locate(pointer),
            message,
        })
    };
    let map = map_with(&file, name).map_err(|message| refuse("", message))?;
    let pointer = json::child(&map, name);
    let entry = file.pointer(&pointer).unwrap_or(&Value::Null);
    let reader = Reader::of(path, &map, entry, &file);
    let spec = reader
        .spec(entry)
        .and_then(|spec| spec.endpoint(None).map(|_| spec));
    let mut spec = spec.map_err(|message| refuse(&pointer, message))?;
    // Our own keys may stand in an entry too.
    let node =
        json::segments(&pointer).try_fold(&root, |node, key| node.open_fields().ok()?.get(&key));
    if let Some(Ok(own)) = node.map(|it| it.open_fields().and_then(ServerSpec::from_fields)) {
        spec.transport = own.transport.or(spec.transport);
        (spec.docker, spec.sandbox) = (own.docker, own.sandbox);
        (spec.services, spec.disposable, spec.reset) = (own.services, own.disposable, own.reset);
        spec.client_capabilities = own.client_capabilities;
    }
    Ok(spec)
}

/// Claude Code keeps servers by project too, and those of the current one win.
fn map_with(file: &Value, name: &str) -> Result<String, String> {
    let maps = server_maps(file, true);
    let entries = |map: &String| json::members(file.pointer(map).unwrap_or(&Value::Null));
    let mut holders: Vec<&String> = maps
        .iter()
        .filter(|map| entries(map).any(|(key, it)| key == name && it.is_object()))
        .collect();
    let here = env::current_dir().unwrap_or_default();
    let project = |map: &str| json::segments(map.strip_prefix("/projects")?).next();
    if holders.len() > 1 {
        holders.retain(|map| project(map).is_none_or(|folder| here.starts_with(folder)));
        if holders.is_empty() {
            return Err(format!(
                "several projects have a server called `{name}`; run this in the folder of one"
            ));
        }
        holders.sort_by_key(|map| std::cmp::Reverse(project(map).map(|it| it.len())));
    }
    holders.first().map(|map| (*map).clone()).ok_or_else(|| {
        let all = maps
            .iter()
            .flat_map(entries)
            .filter(|(_, it)| it.is_object());
        let names: Vec<&str> = all.map(|(key, _)| key.as_str()).collect();
        match names.is_empty() {
            true => "there is no `mcpServers` or `servers` here".to_owned(),
            false => format!("no server called `{name}`; there are: {}", names.join(", ")),
        }
    })
}

impl<'r> Reader<'r> {
    fn of(path: &Path, map: &str, entry: &Value, file: &'r Value) -> Self {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let folder = path.parent().unwrap_or(&path).to_owned();
        let is_in = |names: &[&str]| names.iter().any(|name| folder.ends_with(name));
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let notation = match map {
            "/mcp_servers" | "/context_servers" => Notation::None,
            _ if name == "claude_desktop_config.json" => Notation::None,
            _ if map == "/mcp" || name.starts_with("opencode.") || entry["command"].is_array() => {
                Notation::Opencode
            }
            _ if is_in(&[".vscode", ".cursor"])
                || [".mcp.json", ".claude.json"].contains(&&*name) =>
            {
                Notation::Braces
            }
            _ => Notation::Shell,
        };
        let is_nested = is_in(&[
            ".vscode",
            ".cursor",
            ".gemini",
            ".claude",
            ".claude-plugin",
            ".zed",
            ".codex",
        ]);
        Self {
            notation,
            workspace: folder
                .parent()
                .filter(|_| is_nested)
                .unwrap_or(&folder)
                .to_owned(),
            folder,
            inputs: json::items(file.get("inputs").unwrap_or(&file["mcp"]["inputs"])),
        }
    }

    fn spec(&self, entry: &Value) -> Result<ServerSpec, String> {
        // Zed once nested the command, and opencode lists it with its arguments.
        let launch = if entry["command"].is_object() {
            &entry["command"]
        } else {
            entry
        };
        let mut words = match launch
            .get("path")
            .filter(|_| entry["command"].is_object())
            .or(launch.get("command"))
        {
            Some(Value::Array(words)) => words.clone(),
            Some(Value::Null) | None => Vec::new(),
            Some(program) => vec![program.clone()],
        };
        match &launch["args"] {
            Value::Array(args) if !words.is_empty() => words.extend(args.clone()),
            Value::Array(_) | Value::Null => {}
            _ => return Err("`args` must be a list".into()),
        }
        let mut words = words.iter().map(|word| self.fill(word));
        let url = URL_KEYS.iter().find_map(|key| entry.get(key));
        let mut spec = ServerSpec {
            command: words.next().transpose()?,
            args: words.collect::<Result<_, _>>()?,
            cwd: entry.get("cwd").map(|it| self.fill(it)).transpose()?,
            url: url.map(|it| self.fill(it)).transpose()?,
            transport: match json::text(&entry["type"]) {
                "" | "remote" => entry.get("httpUrl").map(|_| Transport::Http),
                "local" => Some(Transport::Stdio),
                kind => Some(kind.parse()?),
            },
            ..ServerSpec::default()
        };
        if let Some(file) = entry.get("envFile") {
            spec.env = env_file(&self.workspace.join(self.fill(file)?))?;
        }
        for (name, value) in
            json::members(&launch["env"]).chain(json::members(&entry["environment"]))
        {
            if !value.is_null() {
                spec.env.insert(name.clone(), self.fill(value)?);
            }
        }
        for (name, value) in
            json::members(&entry["headers"]).chain(json::members(&entry["http_headers"]))
        {
            spec.headers.push((name.clone(), self.fill(value)?));
        }
        for (name, source) in json::members(&entry["env_http_headers"]) {
            spec.headers
                .push((name.clone(), variable(json::text(source))?));
        }
        if let Some(source) = entry["bearer_token_env_var"].as_str() {
            spec.headers.push((
                "Authorization".into(),
                format!("Bearer {}", variable(source)?),
            ));
        }
        if self.folder.ends_with(".vscode") && spec.command.is_some() {
            self.start_as_vs_code(&mut spec);
        }
        Ok(spec)
    }

    /// It expands `~`, starts in the workspace, and adds to the PATH that it has.
    fn start_as_vs_code(&self, spec: &mut ServerSpec) {
        let home = env::home_dir().unwrap_or_default();
        let words = spec.command.iter_mut().chain(&mut spec.args);
        for word in words.chain(&mut spec.cwd) {
            if word == "~" || word.starts_with("~/") {
                word.replace_range(..1, &home.to_string_lossy());
            }
        }
        let folder = match &spec.cwd {
            Some(given) => self.workspace.join(given),
            None => self.workspace.clone(),
        };
        spec.cwd = Some(folder.to_string_lossy().into_owned());
        if let (Some(added), Ok(own)) = (spec.env.get_mut("PATH"), env::var("PATH")) {
            let separator = if cfg!(windows) { ';' } else { ':' };
            *added = format!("{own}{separator}{added}");
        }
    }

    fn fill(&self, written: &Value) -> Result<String, String> {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\$\{([^{}]+)\}|\$([A-Z_][A-Z0-9_]*)|\{((?:env|file):[^{}]+)\}")
                .expect("a valid pattern")
        });
        if written.is_object() || written.is_array() {
            return Err(format!("expected text, found {written}"));
        }
        let mut failure = None;
        let written = json::plain(written);
        let filled = VARIABLE.replace_all(&written, |found: &Captures| {
            let value = match (self.notation, found.get(1), found.get(2), found.get(3)) {
                (Notation::Braces | Notation::Shell, Some(name), ..) => {
                    self.value_of(name.as_str())
                }
                // A password may hold a dollar sign, so one that names nothing stays.
                (Notation::Shell, _, Some(name), _) => {
                    variable(name.as_str()).or_else(|_| Ok(found[0].to_owned()))
                }
                (Notation::Opencode, .., Some(name)) => self.value_of(name.as_str()),
                _ => Ok(found[0].to_owned()),
            };
            value.unwrap_or_else(|why| failure.insert(why).clone())
        });
        let filled = filled.into_owned();
        failure.map_or(Ok(filled), Err)
    }

    fn value_of(&self, name: &str) -> Result<String, String> {
        let shown = |path: &Path| Ok(path.to_string_lossy().into_owned());
        let home = || env::home_dir().ok_or("there is no home folder");
        if let Some((name, default)) = name.split_once(":-") {
            let value = self.value_of(name).ok().filter(|it| !it.is_empty());
            return Ok(value.unwrap_or_else(|| default.to_owned()));
        }
        match name.split_once(':').unwrap_or(("", name)) {
            ("", "workspaceFolder" | "workspaceRoot" | "workspacePath" | "extensionPath") => {
                shown(&self.workspace)
            }
            ("", "CLAUDE_PLUGIN_ROOT" | "CLAUDE_PROJECT_DIR") => {
                variable(name).or_else(|_| shown(&self.workspace))
            }
            ("", "workspaceFolderBasename") => {
                shown(self.workspace.file_name().unwrap_or_default().as_ref())
            }
            ("", "userHome") => shown(&home()?),
            ("", "pathSeparator" | "/") => Ok(MAIN_SEPARATOR_STR.to_owned()),
            ("" | "env", name) => variable(name),
            ("input", id) => self.input(id),
            ("file", path) => {
                let path = match path.strip_prefix("~/") {
                    Some(rest) => home()?.join(rest),
                    None => self.folder.join(path),
                };
                Ok(read_text(&path)?.trim().to_owned())
            }
            _ => Err(format!("only the client itself knows `${{{name}}}`")),
        }
    }

    /// What VS Code would ask its user for.
    fn input(&self, id: &str) -> Result<String, String> {
        let plain = id.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = format!("MCPROVE_INPUT_{}", plain.to_uppercase());
        let declared = self
            .inputs
            .iter()
            .find(|it| it["id"] == id)
            .unwrap_or(&Value::Null);
        let value = env::var(&name)
            .ok()
            .or(declared["default"].as_str().map(str::to_owned));
        let value = value.ok_or_else(|| {
            format!("the input `{id}` has no value; give it in the variable {name}")
        })?;
        if declared["password"] == true {
            credentials::in_variable("password", &value);
        }
        Ok(value)
    }
}

fn variable(name: &str) -> Result<String, String> {
    env::var(name).map_err(|_| format!("the variable {name} is not set"))
}

fn read_text(path: &Path) -> Result<String, String> {
    let source = Source::read(path, &Limits::default()).map_err(|error| error.to_string())?;
    Ok(source.text)
}

fn env_file(path: &Path) -> Result<BTreeMap<String, String>, String> {
    adotenv::parse_values(&read_text(path)?)
        .map_err(|flaw| format!("{}:{}: {}", path.display(), flaw.line(), flaw.message()))
}
