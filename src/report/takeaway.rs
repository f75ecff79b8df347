//! The data from which the page makes a patch or a baseline of the findings that a reader ticks.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::base::finding::Finding;
use crate::base::source::{Span, line_edits};
use crate::base::text::Encoding;
use crate::policy::baseline::Baseline;

const CONTEXT_LINES: usize = 3;

/// The changes of whole lines that a finding's patch makes, and the lines around them by their numbers.
fn patch(finding: &Finding) -> Option<Value> {
    let (file, fix) = (&finding.at.file, finding.fix.as_ref()?);
    let offsets = || fix.edits.iter().flat_map(|edit| [edit.span.start, edit.span.end]);
    let window = file.whole_lines(Span::new(offsets().min()?, (offsets().max()? + 1).min(file.text.len())));
    let (mut changes, mut lines) = (vec![], BTreeMap::new());
    for edit in line_edits(file.slice(window), &file.edited_lines(window, &fix.edits)) {
        let span = Span::new(window.start + edit.span.start, window.start + edit.span.end);
        let (first, count) = (file.line(span.start), file.lines(span).count());
        let around = [first.saturating_sub(CONTEXT_LINES + 1), first - 1 + count + CONTEXT_LINES]
            .map(|line| file.offset_at(line, 0));
        lines.extend(file.lines(Span::new(around[0], around[1])).map(|(start, text)| (file.line(start), text)));
        changes.push(json!({"line": first, "count": count, "text": edit.text}));
    }
    // The patch is saved as UTF-8, which must be the file's own bytes.
    let is_exact = file.encoding == Encoding::Utf8
        || file.encoding == Encoding::Latin1 && lines.values().all(|line| line.is_ascii());
    let header: String = fix.diff.split_inclusive('\n').take(2).collect();
    is_exact.then(|| json!({"header": header, "changes": changes, "lines": lines, "checked": fix.checked, "byModel": fix.by_model}))
}

pub fn of_finding(finding: &Finding) -> Value {
    let mut baseline = Baseline::default();
    std::iter::once(finding).chain(&finding.also).for_each(|each| baseline.add(each));
    json!({"patch": patch(finding), "accepted": baseline.entries()})
}
