//! The wording that all formats share. Text that a model wrote gets its label here.

use super::{Report, printable_line};
use crate::base::finding::{Finding, Origin, Precedent};
use crate::base::source::Span;

pub fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn labelled(text: &str, by_model: bool) -> String {
    if by_model { format!("{text} (written by a model)") } else { text.to_owned() }
}

pub fn headline(finding: &Finding) -> String {
    let mark = if finding.is_confirmed() { " (confirmed by a test)" } else { "" };
    printable_line(&(labelled(&finding.message, finding.origin == Origin::Model) + mark))
}

/// The cause, the bad input and the notes, each with its label.
pub fn fields(finding: &Finding) -> Vec<(String, String)> {
    let class = format!("{} check; {}; {}", finding.violation, finding.element, finding.symptom).replace('_', " ");
    let cause = (labelled("root cause", finding.root_cause_by_model), finding.root_cause.clone());
    let example = finding.example.iter().map(|example| ("bad input".to_owned(), example.clone()));
    let trial = finding.trial.iter().map(|trial| {
        let operator = trial.operator.as_ref().map_or(String::new(), |operator| format!("{operator}: "));
        (trial.verdict.to_string().replace('_', " "), operator + &trial.detail)
    });
    let since = finding.introduced_by.iter().map(|it| {
        ("since".to_owned(), format!("{:.10} ({}) \"{}\"; {}", it.commit, it.date, it.subject, it.explanation))
    });
    let notes = finding.notes.iter().map(|note| ("note".to_owned(), note.clone()));
    [cause, ("class".to_owned(), class)]
        .into_iter()
        .chain(example)
        .chain(trial)
        .chain(since)
        .chain(notes)
        .map(|(name, text)| (name, printable_line(&text)))
        .collect()
}

/// The headline and the fields as plain lines.
pub fn explanation(finding: &Finding) -> String {
    let needs = finding.condition.iter().map(|condition| format!("\nneeds: {}", printable_line(condition)));
    let fields =
        fields(finding).into_iter().filter(|(name, _)| name != "class").map(|(name, text)| format!("\n{name}: {text}"));
    headline(finding) + &needs.chain(fields).collect::<String>()
}

/// The test that fails, with its label.
pub fn test(finding: &Finding) -> Option<(String, &str)> {
    let trial = finding.trial.as_ref()?;
    Some((labelled("failing test", trial.test_by_model), trial.test.as_ref()?))
}

pub fn patch_state(finding: &Finding, applied: bool) -> Option<(String, &'static str)> {
    let fix = finding.fix.as_ref()?;
    let state = match (fix.checked, applied) {
        (true, true) => "checked and applied",
        (true, false) => "checked; --fix applies it",
        (false, true) => "unchecked, and applied by --unsafe-fixes",
        (false, false) => "unchecked; read it before you apply it",
    };
    Some((labelled("patch", fix.by_model), state))
}

/// A checked fix as whole lines: the first and the last that it replaces, and their new text with its final line ending.
pub fn replacement(finding: &Finding) -> Option<(usize, usize, String)> {
    let (file, edits) = (&finding.at.file, &finding.fix.as_ref().filter(|fix| fix.checked)?.edits);
    let start = edits.iter().map(|edit| edit.span.start).min()?;
    let old =
        file.whole_lines(Span::new(start, edits.iter().map(|edit| edit.span.end.max(edit.span.start + 1)).max()?));
    let text = file.edited_lines(old, edits);
    Some((file.line(old.start), file.line(old.end.saturating_sub(1)), text))
}

pub fn citation(precedent: &Precedent) -> String {
    let origin = match &precedent.commit {
        Some(commit) => format!(
            "{} {commit:.10} ({}), {}",
            precedent.source,
            precedent.date.as_deref().unwrap_or("undated"),
            precedent.path
        ),
        None => "built-in example, not an upstream commit".to_owned(),
    };
    format!("\"{}\"; {origin}; score {:.2}", precedent.subject, precedent.score)
}

/// The result in a few words, for a title.
pub fn outcome(report: &Report) -> String {
    match (report.blocking(), report.open().count()) {
        (0, _) if report.review.is_incomplete() => "the review is incomplete".to_owned(),
        (0, _) if report.review.coverage.files == 0 => "nothing was reviewed".to_owned(),
        (0, 0) => "no findings".to_owned(),
        (0, count) => format!("{}, none blocking", plural(count, "finding")),
        (count, _) => plural(count, "blocking finding"),
    }
}
