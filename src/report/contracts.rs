//! An operator's contract, with a table of which version enforces what.

use serde_json::{Value, json};

use super::escape::printable;
use super::wording::plural;
use crate::base::finding::Location;
use crate::judge::contract::Standing;
use crate::library::operators::contract::{Certainty, Clause, Topic};
use crate::library::operators::native_functions::NativeFunction;
use crate::library::operators::python_text::{PythonText, Style};
use crate::workspace::Comparison;

const KEY: &str = "yes: it enforces the condition. maybe: a call that it makes may. no: it accepts a call that breaks it. ?: undecided.\n";

pub fn render(overloads: &[(&NativeFunction, Option<Comparison>)]) -> (String, Value) {
    let described: Vec<Value> =
        overloads.iter().map(|(function, comparison)| describe(function, comparison.as_ref())).collect();
    let has_table =
        overloads.iter().flat_map(|it| &it.1).any(|it| !it.versions.is_empty() && !it.contract.clauses.is_empty());
    let text: String = described.iter().map(|overload| text(overload) + "\n").collect();
    (printable(&(text + if has_table { KEY } else { "" })), json!({"overloads": described}))
}

fn place(at: &Location) -> Value {
    json!({"path": at.file.path, "line": at.line()})
}

fn describe(function: &NativeFunction, comparison: Option<&Comparison>) -> Value {
    let is_composite = function.dispatch.is_none() && function.structured_delegate.is_none();
    let mut described = json!({"operator": function.schema.path(), "schema": function.schema.signature(), "composite": is_composite, "kernel": null});
    let Some(comparison @ Comparison { contract, versions, .. }) = comparison else { return described };
    let names: Vec<String> = contract.arguments.iter().map(|argument| argument.name.clone()).collect();
    let python = PythonText { arguments: &contract.arguments, names: &names, style: Style::Plain };
    let version = |(at, (version, _)): (usize, &(crate::workspace::Version, _))| {
        let function = version.callable().function;
        json!({"kind": version.kind.words(), "function": function.name, "path": version.unit.file.path, "line": version.unit.file.line(function.span.start),
            "traces": comparison.first == Some(at), "computes": comparison.last == Some(at)})
    };
    let clause = |(at, clause): (usize, &Clause)| {
        let standing = |(_, standings): &(_, Vec<Standing>)| match &standings[at] {
            Standing::Enforced(by) => json!({"verdict": "enforced", "by": by.as_ref().map(place)}),
            Standing::Credited(by) | Standing::Open { unless: by @ Some(_) } => {
                json!({"verdict": "credited", "by": by.as_ref().map(place)})
            }
            Standing::Unknown => json!({"verdict": "unknown", "by": null}),
            Standing::Open { .. } => json!({"verdict": "open", "by": null}),
        };
        json!({"condition": python.condition(&[clause]), "eager": place(&clause.at), "on_every_path": clause.certainty == Certainty::Certain,
            "on_values": clause.topic() == Topic::Values, "versions": versions.iter().map(standing).collect::<Value>(),
            "lost_in": comparison.lapse(at).filter(|(_, it)| it.unless.is_none()).map(|(version, _)| version)})
    };
    (described["kernel"], described["left_out"]) = (place(&contract.kernel), json!(contract.left_out));
    described["versions"] = versions.iter().enumerate().map(version).collect();
    described["conditions"] = contract.clauses.iter().enumerate().map(clause).collect();
    described
}

fn text(overload: &Value) -> String {
    let word = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let at = |place: &Value| format!("{}:{}", word(&place["path"]), place["line"]);
    let mut text = word(&overload["schema"]) + "\n";
    let (Some(versions), Some(conditions)) = (overload["versions"].as_array(), overload["conditions"].as_array())
    else {
        return text
            + match overload["composite"] == true {
                true => "  It is made of other operators. The compiler runs its C++ too, and so keeps its checks.\n",
                false => "  No eager kernel of it could be read. A macro may define it.\n",
            };
    };
    text += &format!("  {:24}{}\n", "eager kernel", at(&overload["kernel"]));
    for version in versions {
        let role = match (version["traces"] == true, version["computes"] == true) {
            (true, true) => "traces and computes",
            (true, false) => "traces",
            (false, true) => "computes",
            (false, false) => "not used by Inductor",
        };
        text += &format!("  {:24}{} ({role})\n", word(&version["kind"]), at(version));
    }
    let headings: Vec<String> = versions
        .iter()
        .map(|it| word(&it["kind"]).replace(" function", "").replace("Inductor decomposition", "Inductor"))
        .collect();
    let row = |cells: Vec<&str>, lost: &str, condition: &str| {
        let cells: String =
            cells.iter().zip(&headings).map(|(cell, heading)| format!("{cell:0$}  ", heading.len().max(5))).collect();
        format!("  {cells}{lost:6}{condition}\n")
    };
    text += &if conditions.is_empty() {
        "  No condition of it was found.\n".into()
    } else {
        format!("\n{}", row(headings.iter().map(String::as_str).collect(), "", "eager mode requires"))
    };
    for condition in conditions {
        let cell = |it: &Value| match it["verdict"].as_str() {
            Some("enforced") => "yes",
            Some("credited") => "maybe",
            Some("open") => "no",
            _ => "?",
        };
        let file = at(&condition["eager"]);
        let paths = if condition["on_every_path"] == true { "" } else { ", on some paths" };
        let stated = format!("{}  ({}{paths})", word(&condition["condition"]), crate::change::tree::file_name(&file));
        let cells = condition["versions"].as_array().into_iter().flatten().map(cell).collect();
        text += &row(cells, if condition["lost_in"].is_null() { "" } else { "lost" }, &stated);
    }
    match overload["left_out"].as_u64() {
        Some(count @ 1..) => format!(
            "{text}  Left out: {} that cannot be stated in the arguments' names.\n",
            plural(count as usize, "condition")
        ),
        _ => text,
    }
}
