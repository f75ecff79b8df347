//! Tells the user about code under review that the parser could not read.

use crate::base::finding::Skipped;
use crate::base::source::{Language, is_included_text};
use crate::program::Unit;
use crate::syntax::MAX_NESTING;

/// Why the parse of a file under review cannot be trusted, if it cannot.
pub fn of_file(unit: &Unit) -> Option<Skipped> {
    let (file, module) = (&unit.file, &unit.module);
    let first = module
        .errors
        .iter()
        .map(|span| span.start)
        .chain(module.functions.iter().filter_map(|function| function.first_error))
        .min();
    let lost: usize = module.errors.iter().map(|span| span.end - span.start).sum();
    let reason = match unit.dialect.language {
        _ if module.too_deep => {
            format!("it nests deeper than the limit of {MAX_NESTING} levels; split the expression or block")
        }
        _ if file.fragment_offset.is_some() => return None,
        // The grammar lags behind Python, so an error within a function makes only that function partial.
        Language::Python
            if !module.errors.is_empty()
                || first.is_some() && module.functions.iter().all(|function| function.first_error.is_some()) =>
        {
            "it has a syntax error; fix that and run again".to_owned()
        }
        // Macros that cannot be expanded leave small errors in most C++ files.
        Language::Cpp if lost * 2 > file.text.len() && module.functions.is_empty() => {
            // It may be valid code that holds only macro calls or Objective-C declarations, or a piece of another file.
            if has_outline_of_cpp(unit) || is_included_text(&file.path) {
                let (line, reason) = (first.map(|offset| file.line(offset)), "most of it could not be parsed".into());
                return Some(Skipped { path: file.path.clone(), line, reason, incomplete: false });
            }
            "no C++ could be recognised in it; fix it, or leave it out with --exclude".to_owned()
        }
        _ => return None,
    };
    let line = first.map(|offset| file.line(offset));
    Some(Skipped { path: file.path.clone(), line, reason: format!("not reviewed in full: {reason}"), incomplete: true })
}

fn has_outline_of_cpp(unit: &Unit) -> bool {
    let opens_line = |line: &str| {
        ["#include", "#import", "#define", "#pragma", "#if", "namespace ", "template", "struct ", "class "]
            .iter()
            .any(|start| line.trim_start().starts_with(start))
    };
    unit.file.text.lines().any(opens_line)
}
