//! Says what is known about the variable under the cursor.

use lsp_types::{Hover, HoverContents, HoverParams, MarkupContent, MarkupKind};

use super::positions::{offset, range};
use super::session::Session;
use crate::base::error::Result;
use crate::base::source::{Span, fenced, is_word_char};
use crate::judge::known_about;
use crate::syntax::ir::{Expr, ExprKind};

pub fn hover(session: &Session, asked: &HoverParams) -> Result<Option<Hover>> {
    let asked = &asked.text_document_position_params;
    let Some(view) = session.view(&asked.text_document.uri)? else { return Ok(None) };
    let Ok(Some(unit)) = view.snapshot.unit(&view.path) else { return Ok(None) };
    let (file, at) = (&unit.file, offset(&unit.file, asked.position));
    let start = file.text[..at].trim_end_matches(is_word_char).len();
    let word = Span::new(start, file.text.len() - file.text[at..].trim_start_matches(is_word_char).len());
    let Some(callable) = unit.callable_at(at).filter(|_| !word.is_empty()) else { return Ok(None) };
    let (program, name) = (view.snapshot.program(unit.clone(), &|it| it.is(callable))?, file.slice(word));
    let known = known_about(&program, callable, &Expr::new(ExprKind::Name(name.to_owned()), word), at);
    Ok(known.map(|facts| {
        let value = match &facts[..] {
            [] => format!("No check in this function limits `{name}` before this statement."),
            _ => format!("Known about `{name}` before this statement:\n\n{}", fenced("", &facts.join("\n"))),
        };
        Hover {
            contents: HoverContents::Markup(MarkupContent { kind: MarkupKind::Markdown, value }),
            range: Some(range(file, word)),
        }
    }))
}
