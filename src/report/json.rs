//! JSON version 1. Fields may be added; none may be renamed or removed.

use serde_json::{Value, json};

use super::Report;
use crate::base::finding::{Confidence, Evidence, Finding, Precedent};

pub fn render(report: &Report) -> Value {
    let (review, coverage) = (&report.review, report.review.coverage);
    let findings =
        review.findings.iter().enumerate().map(|(index, each)| finding(each, report.applied.contains(&index)));
    let skipped = review
        .skipped
        .iter()
        .map(|it| json!({"path": it.path, "line": it.line, "reason": it.reason, "incomplete": it.incomplete}));
    let suppressed = review
        .suppressed
        .iter()
        .map(|it| json!({"rule": it.rule, "path": it.path, "line": it.line, "reason": it.reason}));
    let [by_rule, by_folder] = report.counts().map(Value::from_iter);
    let mut json = json!({
        "version": 1,
        "findings": findings.collect::<Vec<_>>(),
        "skipped": skipped.collect::<Vec<_>>(),
        "suppressed": suppressed.collect::<Vec<_>>(),
        "dropped_claims": review.dropped_claims,
        "summary": {
            "subject": report.subject,
            "changes": coverage.changes,
            "files": coverage.files,
            "functions": coverage.functions,
            "files_left_out": coverage.left_out,
            "files_not_source": coverage.not_source,
            "high": report.count(Confidence::High),
            "medium": report.count(Confidence::Medium),
            "low": report.count(Confidence::Low),
            "hidden": review.hidden,
            "undecided": review.undecided,
            "baselined": review.baselined,
            "blocking": report.blocking(),
            "fixes_applied": report.applied.len(),
            "complete": !review.is_incomplete(),
            "notes": review.notes,
            "model_usage": report.usage,
            "functions_without_input": review.unasked,
            "by_rule": by_rule,
            "by_folder": by_folder,
        },
    });
    report.reproduction.iter().for_each(|reproduction| super::reproduction::add_json(&mut json, report, reproduction));
    json
}

pub fn finding(finding: &Finding, applied: bool) -> Value {
    let related = finding
        .related
        .iter()
        .map(|related| json!({"path": related.at.file.path, "line": related.at.line(), "note": related.note}));
    json!({
        "rule": finding.rule,
        "path": finding.at.file.path,
        "line": finding.at.line(),
        "function": finding.function,
        "subjects": finding.subjects,
        "property": finding.property,
        "violation": finding.violation,
        "element": finding.element,
        "symptom": finding.symptom,
        "confidence": finding.confidence,
        "doubted_from": finding.doubted_from,
        "status": finding.status,
        "commit": finding.commit,
        "origin": finding.origin,
        "evidence": finding.evidence.iter().copied().chain(finding.is_confirmed().then_some(Evidence::Run)).collect::<Vec<_>>(),
        "message": finding.message,
        "root_cause": finding.root_cause,
        "root_cause_by_model": finding.root_cause_by_model,
        "condition": finding.condition,
        "example": finding.example,
        "notes": finding.notes,
        "related": related.collect::<Vec<_>>(),
        "precedents": finding.precedents.iter().map(precedent).collect::<Vec<_>>(),
        "fix": finding.fix.as_ref().map(|fix| json!({"diff": fix.diff, "checked": fix.checked, "verified": fix.verified, "caveat": fix.caveat, "by_model": fix.by_model, "applied": applied})),
        "introduced_by": finding.introduced_by,
        "confirmed": finding.is_confirmed(),
        "trial": finding.trial,
        "eager_check": finding.eager_check,
        "fingerprint": finding.fingerprint(),
        "also": finding.also.iter().map(|other| self::finding(other, applied)).collect::<Vec<_>>(),
    })
}

pub fn precedent(precedent: &Precedent) -> Value {
    json!({
        "source": precedent.source,
        "commit": precedent.commit,
        "path": precedent.path,
        "score": (f64::from(precedent.score) * 1e4).round() / 1e4,
        "diff": precedent.diff,
        "subject": precedent.subject,
        "date": precedent.date,
        "checker_fix": precedent.checker_fix,
    })
}
