//! Converts between offsets and the protocol's positions, which count UTF-16 units.

use lsp_types::{Position, Range};

use crate::base::source::{SourceFile, Span};

pub fn position(file: &SourceFile, offset: usize) -> Position {
    let before = file.line_until(offset);
    Position::new(file.line(offset) as u32 - 1, before.encode_utf16().count() as u32)
}

pub fn range(file: &SourceFile, span: Span) -> Range {
    Range::new(position(file, span.start), position(file, span.end))
}

pub fn offset(file: &SourceFile, position: Position) -> usize {
    file.offset_at(position.line as usize, position.character as usize)
}
