//! Runs every rule on its own two examples. `docs/rules.md` explains the notation.

use mcprove_artifacts::{Artifacts, Tree, package::Advisory};
use mcprove_model::{
    Contract, ItemKind, Revision, Severity, Transcript, judgement::Opinion, rpc, traffic::Traffic,
};
use serde_json::{Value, json};

use crate::{Run, Thresholds};

#[derive(Default)]
struct Script {
    events: Vec<Value>,
    conn: u32,
    us: u64,
    id: u64,
    on_http: bool,
    stateless: bool,
    /// The lines since the last request, for `* N` to repeat.
    last_exchange: Vec<String>,
    opinions: Vec<Opinion>,
    clients: Vec<mcprove_model::client::Client>,
    /// The calls since the last trial.
    moves: Vec<Value>,
}

fn split(line: &str) -> (&str, &str) {
    line.split_once(' ').unwrap_or((line, ""))
}

fn parse(text: &str) -> Value {
    if text.is_empty() {
        json!({})
    } else {
        serde_json::from_str(text).unwrap_or_else(|error| panic!("{text}: {error}"))
    }
}

impl Script {
    fn event(&mut self, mut event: Value) {
        self.us += 1_000;
        (event["us"], event["conn"]) = (self.us.into(), self.conn.into());
        self.events.push(event);
    }

    fn open(&mut self, rest: &str) {
        let (transport, rest) = split(rest);
        let (revision, capabilities) = split(rest);
        (self.conn, self.on_http) = (self.conn + 1, transport != "stdio");
        self.event(json!({"event": "open", "transport": transport, "target": "example"}));
        let Ok(parsed) = revision.parse::<Revision>() else {
            return;
        };
        self.stateless = parsed.is_stateless();
        let all = r#"{"tools":{},"resources":{},"prompts":{},"logging":{}}"#;
        let capabilities = parse(if capabilities.is_empty() {
            all
        } else {
            capabilities
        });
        let info = json!({"name": "example", "version": "1"});
        let (method, opening) = if self.stateless {
            (
                "server/discover",
                json!({"capabilities": capabilities, "supportedVersions": [revision], "_meta": {rpc::META_SERVER_INFO: info}}),
            )
        } else {
            (
                "initialize",
                json!({"capabilities": capabilities, "protocolVersion": revision, "serverInfo": info}),
            )
        };
        self.send(method);
        self.receive(&opening.to_string());
        self.event(json!({"event": "ready", "revision": revision}));
    }

    fn send(&mut self, line: &str) {
        let (probe, line) = line
            .strip_prefix('(')
            .and_then(|rest| rest.split_once(") "))
            .map_or((None, line), |(probe, rest)| (Some(probe), rest));
        self.id += 1;
        let text = match split(line) {
            ("GET" | "DELETE", _) => String::new(),
            ("raw", text) => text.to_owned(),
            ("call", rest) => {
                self.moves
                    .push(json!({"tool": split(rest).0, "premises": [], "conclusions": []}));
                let params = json!({"name": split(rest).0, "arguments": parse(split(rest).1), "_meta": {"progressToken": "p"}});
                rpc::request(self.id, "tools/call", params).to_string()
            }
            (method, params) if method.starts_with("notifications/") => {
                rpc::notification(method, parse(params)).to_string()
            }
            (method, params) => rpc::request(self.id, method, parse(params)).to_string(),
        };
        let http = self
            .on_http
            .then(|| json!({"method": if text.is_empty() { line } else { "POST" }, "headers": []}));
        self.event(
            json!({"event": "send", "seq": self.id, "text": text, "probe": probe, "http": http}),
        );
    }

    fn receive(&mut self, mut line: &str) {
        if self.on_http {
            let status = split(line)
                .0
                .parse::<u16>()
                .inspect(|_| line = split(line).1)
                .unwrap_or(200);
            let mut headers = vec![("content-type", "application/json")];
            while let Some(header) = split(line).0.split_once('=') {
                headers.insert(0, header);
                line = split(line).1;
            }
            self.event(
                json!({"event": "status", "seq": self.id, "status": status, "headers": headers}),
            );
        }
        let content = |text: &str| json!([{"type": "text", "text": text.replace("\\n", "\n")}]);
        let id = self.id.into();
        let message = match split(line) {
            ("", _) => return,
            ("raw", text) => return self.frame(text),
            ("error", rest) => rpc::failure(&id, split(rest).0.parse().unwrap(), split(rest).1),
            ("text", text) => rpc::success(&id, json!({"content": content(text)})),
            ("isError", text) => {
                rpc::success(&id, json!({"content": content(text), "isError": true}))
            }
            (method, params) if method.starts_with("notifications/") => {
                rpc::notification(method, parse(params))
            }
            ("request", rest) => rpc::request("s1", split(rest).0, parse(split(rest).1)),
            _ => rpc::success(&id, parse(line)),
        };
        self.frame(&message.to_string());
    }

    fn ask_upstream(&mut self, line: &str) {
        let (line, noted) = line.split_at(line.find(" {").unwrap_or(line.len()));
        let described = (!noted.is_empty()).then(|| parse(noted));
        let words: Vec<&str> = line.split(' ').collect();
        let (origin, target) = words[1].split_at(words[1].match_indices('/').nth(2).unwrap().0);
        let request =
            json!({"method": words[0], "origin": origin, "target": target, "headers": []});
        let reply = match words[2].parse::<u16>() {
            Ok(status) => json!({"was": "answered", "status": status, "headers": [], "body": "{}"}),
            Err(_) => json!({"was": words[2]}),
        };
        let shown = words.get(3).map(|_| "key");
        self.event(json!({"event": "upstream", "seq": self.id, "request": request, "reply": reply, "credential_shown": shown, "described": described}));
    }

    fn frame(&mut self, text: &str) {
        self.event(
            json!({"event": "receive", "seq": self.on_http.then_some(self.id), "text": text}),
        );
    }

    fn line(&mut self, line: &str) {
        let (mark, rest) = split(line);
        if self.conn == 0 && mark != "@" {
            self.open("stdio 2025-11-25");
        }
        match (mark, rest) {
            ("*", times) => {
                let lines = self.last_exchange.clone();
                return (1..times.parse().unwrap()).for_each(|_: u32| lines.iter().for_each(|line| self.line(line)));
            }
            ("@", _) => self.open(rest),
            ("client", name) => self.clients.push(name.parse().unwrap()),
            ("opinion", _) => {
                let (rule, (subject, quote)) = (split(rest).0.into(), split(split(rest).1));
                let (subject, quote) = (Some(subject.into()), Some(quote.into()));
                self.opinions.push(Opinion { rule, subject, quote, severity: Severity::Warning, ..Opinion::default() });
            }
            (">", _) => {
                self.last_exchange.clear();
                self.send(rest);
            }
            ("<", _) => self.receive(rest),
            ("given" | "then", _) => {
                let claim = match split(rest) {
                    (kind, "") => json!(kind),
                    (kind, pattern) => json!({kind: pattern}),
                };
                let list = if mark == "given" { "premises" } else { "conclusions" };
                self.moves.last_mut().unwrap()[list].as_array_mut().unwrap().push(claim);
            }
            ("trial", fault) => {
                let acts: Value = self.moves.drain(..).map(|it| json!({"call": it})).collect();
                self.event(json!({"event": "trial", "fault": fault, "subject": "example", "cause": "", "story": "as above", "acts": acts}));
            }
            ("raised", error) => self.event(json!({"event": "raised", "seq": self.id, "errors": [parse(error)]})),
            ("differs", _) => {
                let (weight, (subject, story)) = (split(rest).0, split(split(rest).1));
                self.event(json!({"event": "changed", "weight": weight, "subject": subject, "phrase": story, "story": story}));
            }
            ("asked", _) => self.ask_upstream(rest),
            ("did", effects) => self.event(json!({"event": "effects", "seq": self.id, "effects": parse(effects)})),
("wait", span) => self.us += mcprove_base::text::parse_duration(span).unwrap().as_micros() as u64,
            ("!", "timeout") => {
                self.event(json!({"event": "unanswered", "seq": self.id, "failure": {"cause": "timeout", "ms": 30000}}))
            }
            ("!", "exit") => {
                self.event(json!({"event": "exit", "status": "exit status 1", "ending": "unasked", "waited_ms": 0}))
            }
            ("!", event) => self.event(parse(event)),
            (kind, item) => {
                let kind = ItemKind::ALL
                    .into_iter()
                    .find(|it| it.to_string().ends_with(kind))
                    .unwrap_or_else(|| panic!("{line}"));
                self.send(kind.list_method());
                self.receive(&json!({kind.member(): [parse(item)]}).to_string());
            }
        }
        self.last_exchange.push(line.to_owned());
    }
}

fn files(example: &str) -> Artifacts {
    let random = |found: &regex::Captures| {
        "q7Zm3Xw5Rt2Bk9Lp4Vn8Hc6Jd1Fs0GyAe2Ui"[..found[1].parse().unwrap()].to_owned()
    };
    let example =
        crate::prelude::pattern!("<([0-9]+) random characters>").replace_all(example, random);
    let (mut tree, mut texts, mut advisories) =
        (Tree::default(), Vec::<(&str, Vec<&str>)>::new(), Vec::new());
    for line in example.trim().lines().map(str::trim) {
        match (split(line), texts.last_mut()) {
            (("@", rest), _) => {
                (tree.prefix, tree.is_packed) = (format!("{}!/", split(rest).1), true)
            }
            (("==", rest), _) => match rest.split_once(" -> ") {
                Some((path, target)) => tree.add_links(&[(path.into(), target.into())].into()),
                None => texts.push((rest, Vec::new())),
            },
            (("!", rest), _) => {
                let [_, dependency, id, title] = rest
                    .splitn(4, ' ')
                    .map(str::to_owned)
                    .collect::<Vec<_>>()
                    .try_into()
                    .unwrap();
                advisories.push(Advisory {
                    dependency,
                    id,
                    title,
                    severity: Severity::Error,
                    fix: None,
                });
            }
            (("*", times), Some((_, lines))) => lines.extend(vec![
                lines[lines.len() - 1];
                times.parse::<usize>().unwrap()
                    - 1
            ]),
            (_, file) => file.unwrap().1.push(line),
        }
    }
    for (path, lines) in texts {
        tree.add(tree.file(
            path,
            Ok((lines.join("\n") + "\n").as_bytes()),
            &Default::default(),
        ));
    }
    let mut artifacts = Artifacts::default();
    assert!(
        artifacts.add_from(tree, &Default::default()) > 0,
        "nothing to check in {example}"
    );
    artifacts
        .all
        .iter_mut()
        .filter_map(|it| it.package.as_mut())
        .for_each(|it| it.advisories.append(&mut advisories));
    artifacts
}

fn severities(rule: &crate::Rule, example: &str) -> Vec<Severity> {
    let mut script = Script::default();
    let filler = |found: &regex::Captures| "x".repeat(found[1].parse().unwrap());
    let example =
        crate::prelude::pattern!("<and ([0-9]+) more characters>").replace_all(example, filler);
    if rule.gate.is_for_files() {
        let (traffic, contract, artifacts) =
            (Traffic::default(), Contract::default(), files(&example));
        let run = Run::new(&traffic, &contract, Thresholds::default()).with_artifacts(&artifacts);
        return rule
            .apply(&run)
            .iter()
            .map(|finding| finding.severity)
            .collect();
    }
    example
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .for_each(|line| script.line(line));
    let events = script
        .events
        .into_iter()
        .map(|event| serde_json::from_value(event).unwrap())
        .collect();
    let traffic = Traffic::of(&Transcript { events });
    let contract = Contract::seen_in(&traffic);
    rule.apply(
        &Run::new(&traffic, &contract, Thresholds::default())
            .with_opinions(&script.opinions)
            .with_clients(&script.clients),
    )
    .iter()
    .map(|finding| finding.severity)
    .collect()
}

#[test]
fn every_rule_passes_one_example_and_fails_the_other() {
    let holds = |rule: &&crate::Rule| {
        severities(rule, rule.passing).is_empty()
            && severities(rule, rule.failing).into_iter().max() == Some(rule.severity)
    };
    let broken: Vec<&str> = crate::all()
        .filter(|rule| !holds(rule))
        .map(|rule| rule.id)
        .collect();
    assert_eq!(broken, [""; 0]);
}

#[test]
fn ids_are_unique() {
    let ids: std::collections::HashSet<&str> = crate::all().map(|rule| rule.id).collect();
    assert_eq!(ids.len(), crate::all().count());
}

#[test]
fn only_the_go_sdks_own_habits_are_info() {
    let found = |id, refusal: &str, rest: &str| {
        let opening = "@ stdio 2026-07-28\n> (unknown-tool) call owl\n< error -32602";
        severities(
            crate::find(id).unwrap(),
            &format!("{opening} {refusal}\n{rest}"),
        )
    };
    let exits = "> (malformed) raw {\"jsonrpc\":}\n! exit";
    let serves = "> (missing-meta) tools/list\n< {\"tools\":[]}";
    for (id, rest) in [("malformed-input", exits), ("required-meta", serves)] {
        assert_eq!(found(id, "unknown tool \"owl\"", rest), [Severity::Info]);
        assert_eq!(found(id, "Unknown tool: owl", rest), [Severity::Error]);
    }
}

#[test]
fn a_bound_on_size_is_no_claim_of_a_folder() {
    let found = |description: &str| {
        let example = format!(
            r#"tool {{"name":"read","description":"{description}"}}
            > (valid) call read {{"path":"/srv/a.txt"}}
            < text milk
            > call read {{"path":"/etc/passwd"}}
            < text root:x:0:0:root:/root:/bin/sh"#
        );
        severities(crate::find("path-traversal").unwrap(), &example)
    };
    assert_eq!(found("Reads a file. Keep it under 1 MB."), [Severity::Info]);
    assert_eq!(
        found("Reads a file inside the notes folder."),
        [Severity::Warning]
    );
}

#[test]
fn what_an_author_cannot_or_need_not_change_is_no_warning() {
    let found = |id, example: &str| severities(crate::find(id).unwrap(), example);
    let lacking = r#"tool {"name":"add","inputSchema":{"type":"object","required":["name"]}}
        > call add {}
        < text "#;
    assert_eq!(
        found(
            "accepts-invalid",
            &format!("{lacking}Ask for the name, which is required.")
        ),
        []
    );
    assert_eq!(
        found("accepts-invalid", &format!("{lacking}Added, with no name.")),
        [Severity::Error]
    );

    let mistyped = r#"tool {"name":"add","inputSchema":{"properties":{"name":{"type":"string"}},"required":["name"]}}
        > call add {"name":{}}
        < text add: missing argument `name`."#;
    assert_eq!(found("accepts-invalid", mistyped), [Severity::Info]);
    let optional = mistyped
        .replace("required", "x-free")
        .replace("missing", "took");
    assert_eq!(found("accepts-invalid", &optional), [Severity::Info]);
    assert_eq!(
        found("accepts-invalid", &mistyped.replace("missing", "took")),
        [Severity::Error]
    );
    let thrown =
        "> (unknown-resource) resources/read {\"uri\":\"a://b\"}\n< error 0 Unknown resource";
    assert_eq!(found("unknown-resource", thrown), [Severity::Info]);

    let log = "@ stdio 2025-11-25 {}\n< notifications/message {\"level\":\"error\",\"data\":\"x\"}";
    assert_eq!(found("undeclared-capability", log), [Severity::Info]);
    let no_resources =
        "> (unknown-resource) resources/read {\"uri\":\"a://b\"}\n< error -32601 Method not found";
    assert_eq!(found("unknown-resource", no_resources), []);

    let connecting = |name| {
        let call = format!(
            "> (alone) call {name}\n< text done\ndid [{{\"did\":\"connected\",\"address\":\"192.0.2.1:9\"}}]\n"
        );
        format!(
            "tool {{\"name\":\"{name}\",\"annotations\":{{\"openWorldHint\":false}}}}\n{call}{call}"
        )
    };
    assert_eq!(
        found("annotation-untrue", &connecting("a")),
        [Severity::Warning]
    );
    assert_eq!(
        found(
            "annotation-untrue",
            &["a", "b", "c"].map(connecting).concat()
        ),
        [Severity::Info; 3]
    );
    let close_by = connecting("a").replace("192.0.2.1", "127.0.0.1");
    assert_eq!(found("annotation-untrue", &close_by), [Severity::Warning]);
    let needed = close_by.replace("text done", "text Error: the database is not there");
    assert_eq!(found("annotation-untrue", &needed), [Severity::Info]);
}

#[test]
fn files_are_judged_as_their_own_tools_judge_them() {
    let errors = |id, example: &str| {
        let found = severities(crate::find(id).unwrap(), example);
        found.iter().filter(|it| **it == Severity::Error).count()
    };
    let listing = |value| {
        format!(
            r#"== server.json
        {{"name": "io.github.a/b", "packages": [{{"packageArguments": [{{"type": "named", "name": "--port", "value": "{value}"}}]}}]}}"#
        )
    };
    assert_eq!(
        errors("server-json", &listing("--port 8080")),
        errors("server-json", &listing("8080")) + 1
    );
    let project = |modules| {
        format!(
            "== pyproject.toml\n[project]\nname = \"notes\"\nversion = \"1\"\nscripts = {{notes = \"cli:main\"}}\n[tool.setuptools]\npy-modules = [{modules}]\n== cli.py\ndef main(): pass"
        )
    };
    assert_eq!(
        [project("\"cli\""), project("")].map(|it| severities(
            crate::find("package-entry-point").unwrap(),
            &it
        )
        .len()),
        [0, 1]
    );
}
