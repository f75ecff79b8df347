//! Files with some of their patches applied, and how a test of a patch ends.

use std::ops::RangeInclusive;

use crate::base::finding::Finding;
use crate::base::source::{SourceFile, Span};

#[derive(Clone)]
pub enum Ending {
    Passed,
    Failed(String),
    /// The test says nothing about the patch, for this reason.
    Untried(String),
}

/// A finding with a patch, and its position in the review.
pub type Patch<'f> = (usize, &'f Finding);

pub struct PatchedFile<'f> {
    pub before: &'f SourceFile,
    pub after: SourceFile,
    pub patches: Vec<Patch<'f>>,
    /// The lines of `after` that each edit wrote, with the position of its finding.
    pub lines: Vec<(usize, RangeInclusive<usize>)>,
}

/// Each of `patches` is in one of the files. A file comes again for patches that overlap those of its first version.
pub fn patched_files<'f>(patches: &[Patch<'f>]) -> Vec<PatchedFile<'f>> {
    let (mut left, mut files) = (patches.to_vec(), vec![]);
    while let fixes @ [_, ..] = &crate::repair::by_file(left.iter().copied())[..] {
        for fix in fixes {
            let patches: Vec<Patch> = left.extract_if(.., |(at, _)| fix.findings.contains(at)).collect();
            let (after, spans) = fix.file.edited_with_spans(&fix.edits);
            let mut lines = vec![];
            for (edit, span) in fix.edits.iter().zip(spans) {
                let text = after.slice(span);
                let code = Span::new(span.end - text.trim_start().len(), span.start + text.trim_end().len());
                let (first, last) = (after.line(code.start), after.line(code.end.max(code.start)));
                let has_edit = |(_, finding): &&Patch| finding.fix.iter().any(|own| own.edits.contains(edit));
                lines.extend(patches.iter().filter(has_edit).map(|(at, _)| (*at, first..=last)));
            }
            files.push(PatchedFile { before: fix.file, after, patches, lines });
        }
    }
    files
}
