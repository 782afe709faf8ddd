use crate::prelude::*;

pub const RULE: Rule = Rule {
    id: "output-schema",
    gate: Gate::Behaviour,
    severity: Error,
    revisions: since(Jun2025),
    traits: &[Trait::InOneHandler],
    spec: "server/tools#output-schema",
    explanation: "A tool that declares an `outputSchema` must return `structuredContent` that fits it. The \
        official clients throw the result away otherwise.",
    remedy: "Return `structuredContent` that matches the schema on every successful call, or correct or \
        remove the schema.",
    passing: r#"
        tool {"name":"count","outputSchema":{"type":"object","properties":{"total":{"type":"integer"}}}}
        > call count
        < {"content":[],"structuredContent":{"total":2}}"#,
    failing: r#"
        tool {"name":"count","outputSchema":{"type":"object","properties":{"total":{"type":"integer"}}}}
        > call count
        < {"content":[],"structuredContent":{"total":"2"}}"#,
    judge,
};

fn judge(run: &Run, out: &mut Findings) {
    for (call, tool) in run.calls() {
        let Some((result, schema)) = call.success().zip(tool.output()) else {
            continue;
        };
        // A tool may describe its output differently to clients of another era.
        let listed_first = run
            .traffic
            .connections
            .values()
            .find_map(|first| first.revision);
        let is_of_other_era =
            listed_first.is_some_and(|first| first.is_stateless() != call.is_stateless());
        if is_of_other_era && !is_listed_alike(run, call, tool.value) {
            continue;
        }
        match result
            .get("structuredContent")
            .map(|content| schema.violations(content))
        {
            None => drop(
                out.on(
                    call,
                    "the tool has an outputSchema, but its result has no structuredContent",
                )
                .cause("missing"),
            ),
            Some(_) if schema.has_given_up() => {
                let message = "the outputSchema is too costly to check this result against, so clients may stall on it";
                out.on(call, message).cause("cost").severity(Warning);
            }
            Some(violations) => {
                if let Some(violation) = violations.first() {
                    out.on(
                        call,
                        format!("structuredContent does not fit the outputSchema: {violation}"),
                    );
                }
            }
        }
    }
}

fn is_listed_alike(run: &Run, call: &Exchange, tool: &Value) -> bool {
    let lists = run
        .regular()
        .filter(|call| !call.shows_made_up_data())
        .filter(|it| it.revision == call.revision && it.method() == "tools/list");
    let mut listed = lists
        .filter_map(Exchange::result)
        .flat_map(|it| json::items(&it["tools"]));
    listed.any(|it| it["name"] == tool["name"] && it["outputSchema"] == tool["outputSchema"])
}
