//! Gates 9 and 10: reading resources and getting prompts.

use mcprove_base::json;
use mcprove_model::{Gate, ItemKind, Probe, apps, report::SkipCause};
use mcprove_schema::walk;
use serde_json::{Value, json};

use super::{Callable, Prober, protocol::UNKNOWN_NAME};

/// Of each kind. A server may list every file on a disk.
const MOST_READ: usize = 50;

impl Prober<'_> {
    /// Gate 2 needs these answers as much as gates 9 and 10 do, so whichever comes first gets them.
    pub async fn read_features(&mut self) {
        if std::mem::replace(&mut self.has_read_features, true) {
            return;
        }
        for kind in [ItemKind::Resource, ItemKind::Template, ItemKind::Prompt] {
            let items = self.contract.items(kind);
            if items.len() > MOST_READ {
                self.skip(
                    SkipCause::NotPossible,
                    &format!("{} more {kind}s", items.len() - MOST_READ),
                    &format!("only the first {MOST_READ} are read"),
                    Some("mcprove test"),
                );
            }
            let callables: Vec<Callable> = items
                .iter()
                .take(MOST_READ)
                .map(|item| Callable::new(kind, item))
                .collect();
            for mut callable in callables {
                self.learn_completions(&callable).await;
                self.find_good(&mut callable).await;
                if self.settings.has_gate(Gate::Security) {
                    self.inject(&mut callable).await;
                }
                if callable.is_broken() {
                    self.skip(
                        SkipCause::EarlierFailure,
                        &format!("further {kind}s"),
                        "one of them hung or crashed the server",
                        None,
                    );
                    break;
                }
                let required = walk::required(callable.generator.root())
                    .next()
                    .filter(|_| kind == ItemKind::Prompt);
                if let Some(lacking) =
                    required.map(|name| json::with(&callable.full, &json::child("", name), None))
                {
                    self.call(&mut callable, Probe::MissingPromptArgument, &lacking)
                        .await;
                }
            }
        }
    }

    /// The server's own suggestions are the arguments most likely to work.
    pub async fn learn_completions(&mut self, callable: &Callable) {
        let Some(client) = self
            .caller
            .session
            .client()
            .await
            .filter(|client| client.declares("completions"))
        else {
            return;
        };
        let reference = match callable.kind {
            ItemKind::Tool | ItemKind::Resource => return,
            ItemKind::Prompt => json!({"type": "ref/prompt", "name": callable.id}),
            ItemKind::Template => json!({"type": "ref/resource", "uri": callable.id}),
        };
        for (name, _) in json::members(&callable.generator.root()["properties"]).take(5) {
            let asked = client
                .request(
                    "completion/complete",
                    json!({"ref": reference, "argument": {"name": name, "value": ""}}),
                )
                .await;
            let offered =
                asked.map_or(Value::Null, |result| result["completion"]["values"].clone());
            json::items(&offered)
                .iter()
                .for_each(|value| self.explorer.suggest(name, value));
        }
    }

    pub async fn probe_resources(&mut self) {
        // The pages of MCP Apps need not be listed.
        let pages: Vec<Value> = apps::pages(&self.contract)
            .into_iter()
            .take(MOST_READ)
            .map(|uri| json!({"uri": uri}))
            .collect();
        for page in pages {
            self.try_request(Probe::Valid, "resources/read", page).await;
        }
        if self
            .caller
            .session
            .client()
            .await
            .is_some_and(|client| client.declares("resources"))
        {
            self.read_features().await;
            // A scheme that no template can match, so that the resource cannot exist.
            self.try_request(
                Probe::UnknownResource,
                "resources/read",
                json!({"uri": format!("mcprove://{UNKNOWN_NAME}")}),
            )
            .await;
        }
    }

    pub async fn probe_prompts(&mut self) {
        if self
            .caller
            .session
            .client()
            .await
            .is_some_and(|client| client.declares("prompts"))
        {
            self.read_features().await;
            self.try_request(
                Probe::UnknownPrompt,
                "prompts/get",
                json!({"name": UNKNOWN_NAME}),
            )
            .await;
        }
    }
}
