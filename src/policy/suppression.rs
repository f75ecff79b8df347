//! Comments of the form `tensorguard: ignore[RULE, ...] REASON`.

use std::ops::RangeInclusive;

use crate::base::finding::Finding;
use crate::base::source::{Edit, Language, SourceFile, Span, is_word_char};
use crate::rules;
use crate::syntax::blank_literals;

const MARK: &str = "tensorguard:";

pub struct Suppression {
    pub span: Span,
    pub rules: Vec<String>,
    pub reason: String,
    /// The lines that it applies to: its own, and if no code stands there, all down to the next line of code.
    lines: RangeInclusive<usize>,
}

impl Suppression {
    /// What is wrong with the comment itself. Such a comment suppresses nothing.
    pub fn syntax_error(&self) -> Option<String> {
        let unknown = self.rules.iter().find_map(|id| rules::find(id).err());
        let missing_part = match () {
            () if self.rules.is_empty() => Some("it names no rule"),
            () if !self.reason.contains(is_word_char) => Some("it gives no reason"),
            () => None,
        };
        unknown.or(missing_part.map(str::to_owned))
    }

    pub fn covers(&self, finding: &Finding) -> bool {
        let (file, span) = (&finding.at.file, finding.at.span);
        let is_near = *self.lines.start() <= file.line(span.end) && finding.at.line() <= *self.lines.end();
        let is_its_rule = |id: &String| id == finding.rule || rules::former_rules(finding.rule).contains(&id.as_str());
        is_near && self.rules.iter().any(is_its_rule) && self.syntax_error().is_none()
    }
}

/// The edit that suppresses `finding`, with a reason still to be written.
pub fn comment_for(finding: &Finding) -> Option<Edit> {
    let (file, at) = (&finding.at.file, finding.at.span.start);
    let start = at - file.line_until(at).len();
    // A comment after a line that is continued would end the macro or the statement.
    let can_stand = finding.rule != rules::BAD_SUPPRESSION.id && !file.text[..start].trim_end().ends_with('\\');
    let marker = if Language::of(&file.path)? == Language::Python { "#" } else { "//" };
    let comment =
        format!("{}{marker} {MARK} ignore[{}] TODO: say why this is safe\n", file.indent_at(at), finding.rule);
    can_stand.then(|| Edit::insert(start, comment))
}

pub fn find(file: &SourceFile, language: Language) -> Vec<Suppression> {
    if !file.text.contains(MARK) {
        return vec![];
    }
    let code = blank_literals(&file.text, language);
    let is_quote = |byte: &&u8| **byte == b'"' || **byte == b'\'' && language == Language::Python;
    let is_in_comment = |at: usize| code[at] == b' ' && code[..at].iter().filter(is_quote).count() % 2 == 0;
    let read = |(at, _): (usize, &str)| {
        let line = file.whole_lines(Span::new(at, at));
        let text = file.slice(Span::new(at, line.end)).split("*/").next()?.trim_end();
        let rest = text[MARK.len()..].trim_start().strip_prefix("ignore").filter(|_| is_in_comment(at))?;
        let (rules, reason) =
            rest.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']')).unwrap_or(("", rest));
        let next_code = code[line.start..]
            .iter()
            .position(|byte| !byte.is_ascii_whitespace())
            .map_or(at, |offset| line.start + offset);
        Some(Suppression {
            span: Span::new(at, at + text.len()),
            rules: rules.split(',').map(str::trim).filter(|id| !id.is_empty()).map(str::to_owned).collect(),
            reason: reason.trim_start_matches([' ', ':', '-']).to_owned(),
            lines: file.line(at)..=file.line(next_code),
        })
    };
    file.text.match_indices(MARK).filter_map(read).collect()
}
