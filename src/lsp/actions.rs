//! Code actions: a finding's checked patch, and a comment that suppresses it.

use std::collections::HashMap;

use lsp_types::{CodeAction, CodeActionKind, CodeActionParams, TextEdit, WorkspaceEdit};

use super::positions::range;
use super::session::Session;
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::base::source::{Edit, shorten};
use crate::policy::suppression;

pub fn actions(session: &Session, asked: &CodeActionParams) -> Result<Vec<CodeAction>> {
    let Some(view) = session.view(&asked.text_document.uri)? else { return Ok(vec![]) };
    let (first, last) = (asked.range.start.line as usize + 1, asked.range.end.line as usize + 1);
    let action = |finding: &Finding, title: String, edits: &[Edit], is_preferred: bool| {
        let file = &finding.at.file;
        let edits = edits.iter().map(|edit| TextEdit::new(range(file, edit.span), file.inserted_text(edit))).collect();
        CodeAction {
            title,
            kind: Some(CodeActionKind::QUICKFIX),
            diagnostics: Some(vec![view.diagnostic(finding)]),
            edit: Some(WorkspaceEdit::new(HashMap::from([(view.uri.clone(), edits)]))),
            is_preferred: Some(is_preferred),
            ..Default::default()
        }
    };
    let is_asked = |finding: &&Finding| {
        let at = &finding.at;
        at.file.path == view.path && at.line() <= last && first <= at.file.line(at.span.end)
    };
    let mut actions = vec![];
    for finding in view.review(Some(first..=last), true)?.findings.iter().filter(is_asked) {
        let title = format!("Fix: {}", shorten(&finding.message, 80));
        actions.extend(
            finding.fix.iter().filter(|fix| fix.checked).map(|fix| action(finding, title.clone(), &fix.edits, true)),
        );
        let title = format!("Suppress {} here", finding.rule);
        actions.extend(suppression::comment_for(finding).map(|edit| action(finding, title, &[edit], false)));
    }
    Ok(actions)
}
