//! The verdicts of `judge`, as text and as JSON.

use serde_json::{Value, json};

use super::printable_line;
use crate::base::finding::Location;
use crate::judge::{ConditionVerdict, Judgement};
use crate::review::StatedClaim;

pub fn render(judged: &[(StatedClaim, Judgement)]) -> (String, Value) {
    let verdicts: Vec<Value> = judged.iter().map(|(_, judgement)| json(judgement)).collect();
    let text: String = judged.iter().map(|(claim, judgement)| text(claim, judgement)).collect();
    (
        if judged.is_empty() { "There are no claims to judge.\n".into() } else { text },
        json!({"version": 1, "verdicts": verdicts}),
    )
}

fn word(verdict: &ConditionVerdict) -> &'static str {
    match verdict {
        ConditionVerdict::Enforced { .. } => "enforced",
        ConditionVerdict::Open { .. } => "open",
        ConditionVerdict::Unknown(_) => "unknown",
    }
}

pub fn json(Judgement { verdict, needed }: &Judgement) -> Value {
    let place = |at: &Option<Location>| json!(at.as_ref().map(|at| json!({"path": at.file.path, "line": at.line()})));
    let mut json = json!({"verdict": word(verdict), "by": null, "example": null, "caller": null, "reason": null, "needed": needed});
    match verdict {
        ConditionVerdict::Enforced { by } => json["by"] = place(by),
        ConditionVerdict::Open { example, caller } => {
            (json["example"], json["caller"]) = (json!(example), place(caller))
        }
        ConditionVerdict::Unknown(reason) => json["reason"] = json!(reason),
    }
    json
}

fn text(claim: &StatedClaim, Judgement { verdict, needed }: &Judgement) -> String {
    let place = |at: &Location| format!("{}:{}", at.file.path, at.line());
    let mut lines = vec![format!("{}: `{}` in {} ({})", word(verdict), claim.condition, claim.function, claim.path)];
    match verdict {
        ConditionVerdict::Enforced { by } => {
            lines.extend(by.iter().map(|by| format!("  by the check at {}", place(by))))
        }
        ConditionVerdict::Open { example, caller } => {
            lines.extend(example.iter().map(|example| format!("  bad input: {example}")));
            lines.extend(caller.iter().map(|caller| format!("  let through by the call at {}", place(caller))));
        }
        ConditionVerdict::Unknown(reason) => lines.push(format!("  {reason}")),
    }
    let evidence: Vec<String> = needed.iter().map(|evidence| format!("a {evidence}")).collect();
    lines.push(match &evidence[..] {
        [] => "  nothing was found that needs it".into(),
        _ => format!("  needed by {}", evidence.join(" and by ")),
    });
    lines.iter().map(|line| printable_line(line) + "\n").collect()
}
