//! Makes a hunk parseable without its file, by giving it the function that it lacks.

use super::patch_reader::Hunk;
use crate::base::source::{Language, SourceFile};

/// The name of the function supplied where the hunk's heading names none.
const UNKNOWN_FUNCTION: &str = "unknown_function";

/// The hunk's text before and after.
pub fn rebuild(path: &str, hunk: &Hunk, language: Language) -> (SourceFile, SourceFile) {
    let side = |lines: &[String], start: usize| {
        let (opening, closing) = enclosure(lines, &hunk.heading, language);
        let mut file = SourceFile::new(path, format!("{opening}{}\n{closing}", lines.join("\n")));
        file.fragment_offset = Some(start as isize - 1 - opening.matches('\n').count() as isize);
        file
    };
    (side(&hunk.old, hunk.old_start), side(&hunk.new, hunk.new_start))
}

/// What goes before and after `lines` to make them a file.
pub fn enclosure(lines: &[String], heading: &str, language: Language) -> (String, String) {
    match language {
        Language::Cpp => enclose_cpp(lines, heading),
        Language::Python => (enclose_python(lines, heading), String::new()),
    }
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches([' ', '\t']).len()
}

fn code_lines(lines: &[String]) -> impl Iterator<Item = &str> {
    let is_code = |line: &&str| {
        !line.trim().is_empty() && !["#", "//", "/*", "*"].iter().any(|start| line.trim_start().starts_with(start))
    };
    lines.iter().map(String::as_str).filter(is_code)
}

/// A signature from the heading, which git may have cut in the middle of a parameter.
fn signature(heading: &str) -> Option<String> {
    let (head, params) = heading.split_once('(')?;
    let params = params.rsplit_once(')').or_else(|| params.rsplit_once(',')).map_or("", |(whole, _)| whole);
    let is_balanced = params.matches(['(', '[', '<']).count() == params.matches([')', ']', '>']).count();
    Some(format!("{}({})", head.trim(), if is_balanced { params } else { "" }))
}

fn enclose_cpp(lines: &[String], heading: &str) -> (String, String) {
    let (mut unopened, mut unclosed) = (Vec::new(), Vec::new());
    // How many brackets are closed before the function's own, which stands in the first column.
    let mut within_function = None;
    for line in lines {
        if line.starts_with('}') && unclosed.is_empty() {
            within_function.get_or_insert(unopened.len());
        }
        for byte in line.split("//").next().unwrap_or("").split('"').step_by(2).flat_map(str::bytes) {
            match byte {
                b'{' => unclosed.push("}"),
                b'(' => unclosed.push(");"),
                b'}' if unclosed.pop().is_none() => unopened.push("{"),
                b')' if unclosed.pop().is_none() => unopened.push("_("),
                _ => {}
            }
        }
    }
    let mut closing: String = unclosed.into_iter().rev().collect();
    let first = code_lines(lines).next().unwrap_or("");
    let opens_function = first.trim_end().ends_with('{')
        && first.split_once('(').is_some_and(|(head, _)| {
            head.split_whitespace().count() > 1 && !head.contains(['=', '}']) && !head.contains("else")
        });
    if (indent(first) == 0 && !first.starts_with('}')) || opens_function {
        return (String::new(), closing);
    }
    let head =
        signature(heading).filter(|_| !heading.ends_with(';')).unwrap_or_else(|| format!("void {UNKNOWN_FUNCTION}()"));
    let mut outer = String::new();
    match within_function {
        Some(count) => outer = "namespace { ".repeat(unopened.drain(count..).skip(1).filter(|it| *it == "{").count()),
        None => closing.push('}'),
    }
    let mut inner: String = unopened.into_iter().rev().collect();
    if lines.iter().any(|line| line.contains(") {"))
        && inner == "_("
        && !first.contains(';')
        && heading.trim_end().ends_with([',', '('])
    {
        // The hunk begins among the function's own parameters.
        closing.pop();
        return (format!("{}\n", heading.trim()), closing);
    }
    inner.push('\n');
    (format!("{outer}{head} {{{inner}"), closing)
}

fn enclose_python(lines: &[String], heading: &str) -> String {
    let Some(first) = code_lines(lines).next().filter(|first| indent(first) > 0) else { return String::new() };
    let head = signature(heading)
        .filter(|head| head.starts_with("def "))
        .unwrap_or_else(|| format!("def {UNKNOWN_FUNCTION}()"));
    // Each shallower level that the hunk returns to needs a block of its own to return from.
    let mut levels = vec![first];
    for line in code_lines(lines).take_while(|line| indent(line) > 0) {
        if levels.last().is_some_and(|last| indent(line) < indent(last)) {
            levels.push(line);
        }
    }
    let continues_branch = first.trim_start().starts_with("elif ") || first.trim_start().starts_with("else:");
    let blocks = levels.iter().skip(1).rev().map(|line| format!("{}if unknown:\n", &line[..indent(line)]));
    let branch = continues_branch.then(|| format!("{}if unknown: pass\n", &first[..indent(first)]));
    std::iter::once(format!("{head}:\n")).chain(blocks).chain(branch).collect()
}
