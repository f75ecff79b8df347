//! The failures that `probe` found.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{excerpt, plural, printable_line};
use crate::reproduce::{Failure, Probing, abbreviate};

const OPERATORS_LISTED: usize = 6;

fn words(failure: &Failure) -> String {
    json!(failure.outcome).as_str().unwrap_or_default().replace('_', " ")
}

/// The failures that no finding explains, one for each cause.
pub fn failures(probing: &Probing) -> String {
    let mut by_cause: BTreeMap<_, Vec<&Failure>> = BTreeMap::new();
    for failure in probing.failures.iter().filter(|it| it.finding.is_none()) {
        by_cause.entry((failure.outcome, &failure.cause)).or_default().push(failure);
    }
    let describe = |all: &Vec<&Failure>| {
        let first = all[0];
        let field = |name: &str, text: &str| format!("      = {name}: {}\n", printable_line(text));
        let mut out =
            printable_line(&format!("{}: `{}` with a bad `{}`", words(first), first.family, first.argument)) + "\n";
        out += &field("result", &abbreviate(&first.message));
        out.extend(first.stack.first().map(|function| field("in", function)));
        let conditions: BTreeSet<&str> = all
            .iter()
            .filter(|it| it.family == first.family)
            .filter_map(|it| Some(&*it.condition.as_ref()?.text))
            .collect();
        out.extend(conditions.iter().map(|condition| field("needs", condition)));
        let others: BTreeSet<&str> = all.iter().map(|it| &*it.family).filter(|it| *it != first.family).collect();
        let listed: Vec<&str> = others.iter().copied().take(OPERATORS_LISTED).collect();
        let more = Some(others.len() - listed.len())
            .filter(|count| *count > 0)
            .map_or(String::new(), |count| format!(", and {count} more"));
        out.extend((!others.is_empty()).then(|| field("also", &(listed.join(", ") + &more))));
        out + &excerpt::diff(&first.code, usize::MAX) + "\n"
    };
    by_cause.values().map(describe).collect()
}

fn causes(probing: &Probing) -> usize {
    probing.failures.iter().map(|it| &it.cause).collect::<BTreeSet<_>>().len()
}

pub fn summary(probing: &Probing, findings: usize) -> String {
    let mut reasons: BTreeMap<&String, usize> = BTreeMap::new();
    probing.left_out.values().for_each(|why| *reasons.entry(why).or_default() += 1);
    let mut out: String = reasons
        .iter()
        .map(|(why, count)| format!("Left out {}: {}.\n", plural(*count, "operator"), printable_line(why)))
        .collect();
    let tried = probing.reached.len() + probing.unreached.len();
    out += &format!(
        "Probed {tried} of {}; {} had a valid call.\n",
        plural(probing.operators.len(), "operator"),
        probing.reached.len()
    );
    let mut kinds: BTreeMap<_, BTreeSet<&String>> = BTreeMap::new();
    probing.failures.iter().for_each(|it| _ = kinds.entry((it.outcome, words(it))).or_default().insert(&it.family));
    let kinds: Vec<String> =
        kinds.iter().map(|((_, kind), all)| format!("{kind} in {}", plural(all.len(), "operator"))).collect();
    let explained = if findings > 0 { format!(" They make {}.", plural(findings, "finding")) } else { String::new() };
    match probing.failures.len() {
        0 => out + "No call failed.\n",
        count => format!(
            "{out}{} with {}: {}.{explained}\n",
            plural(count, "failure"),
            plural(causes(probing), "cause"),
            kinds.join(", ")
        ),
    }
}

pub fn add_json(json: &mut Value, probing: &Probing) {
    let failure = |it: &Failure| {
        let place = it.placement.as_ref().map(|it| json!({"path": it.path, "class": it.class, "patch": it.patch}));
        json!({"operator": it.family, "overload": it.operator, "outcome": it.outcome, "message": it.message, "cause": it.cause,
            "stack": it.stack, "argument": it.argument, "condition": it.condition.as_ref().map(|it| &it.text), "code": it.code,
            "control": it.control, "test": it.test().standalone(), "test_place": place, "finding": it.finding})
    };
    (json["operators"], json["reached"]) = (json!(probing.operators.len()), json!(probing.reached.len()));
    (json["causes"], json["failures"]) = (json!(causes(probing)), probing.failures.iter().map(failure).collect());
    (json["reached_operators"], json["unreached"]) = (json!(probing.reached), json!(probing.unreached));
    (json["untried"], json["left_out"]) = (probing.untried().cloned().collect(), json!(probing.left_out));
}
