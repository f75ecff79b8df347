//! The arms of `#if` lines and of tests for debugging, and which of them a release build leaves out.

use super::written::Text;
use crate::base::source::{Language, Span, squeeze};
use crate::syntax::conditionals;

pub struct Arm {
    /// The line that opens it, or the `#if` of an `#else`.
    pub condition: Span,
    pub body: Span,
    /// It does not run in a release build.
    pub is_off: bool,
    /// For a directive: its `#if` line without white space, and the position of the arm.
    pub choice: Option<(String, usize)>,
}

/// All arms of directives, and the arms of `if` statements that are off.
pub fn of(text: &Text) -> Vec<Arm> {
    let (file, code, mut arms) = (&text.unit.file, &text.code, vec![]);
    let is_cpp = text.unit.dialect.language == Language::Cpp;
    for group in if is_cpp { conditionals(&file.text) } else { vec![] } {
        let mut is_taken = false;
        for (position, lines) in group.windows(2).enumerate() {
            let line = file.slice(lines[0]).trim_start_matches(['#', ' ', '\t']);
            let (keyword, rest) = line.split_at(line.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(line.len()));
            let rest = rest.split("//").next().and_then(|rest| rest.split("/*").next()).unwrap_or("");
            let holds = in_release(rest, true).map(|holds| holds != keyword.ends_with("ndef"));
            arms.push(Arm {
                condition: if keyword == "else" { group[0] } else { lines[0] },
                body: Span::new(lines[0].end, lines[1].start),
                is_off: is_taken || holds == Some(false),
                choice: Some((squeeze(file.slice(group[0])), position)),
            });
            is_taken |= holds == Some(true);
        }
    }
    for at in (0..code.len()).filter(|at| code.word(*at, 0) == "if") {
        let test = code.text(at)["if".len()..].trim().trim_start_matches("constexpr").trim_end_matches(':');
        if in_release(test, false) == Some(false) {
            let is_inside = |next: &usize| code.indent(*next) > code.indent(at) || code.line(*next) == code.line(at);
            let last = (at + 1..code.len()).take_while(is_inside).last().unwrap_or(at);
            let (condition, end) = (code.span(at), code.span(last).end);
            arms.push(Arm { condition, body: Span::new(condition.end, end), is_off: true, choice: None });
        }
    }
    arms
}

/// What a condition is in a release build, if that can be told. A build may also have a switch for its checks.
fn in_release(condition: &str, is_directive: bool) -> Option<bool> {
    let condition = condition.replace(" or ", "||").replace(" and ", "&&").replace("not ", "!").replace("defined", "");
    let atom = |text: &str| {
        let text = text.replace(['(', ')', '\\'], "").to_lowercase();
        let name = text.trim_start_matches(|c: char| c == '!' || c.is_whitespace()).trim_end();
        let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let value = match name {
            "0" | "false" | "type_checking" | "typing.type_checking" => false,
            "1" | "true" | "ndebug" => true,
            _ if has(&["==", "<", "disable", "no_", "skip", "ndebug", " "]) && !has(&[" > "]) => return None,
            _ if has(&["debug", "enable_checks"])
                || is_directive && has(&["check", "assert", "sanitiz", "paranoid", "validat"]) =>
            {
                false
            }
            _ => return None,
        };
        Some(value != text.trim_start().starts_with('!'))
    };
    let combined = |parts: Vec<Option<bool>>, decisive: bool| match parts.contains(&Some(decisive)) {
        true => Some(decisive),
        false => (!parts.contains(&None)).then_some(!decisive),
    };
    combined(condition.split("||").map(|all| combined(all.split("&&").map(atom).collect(), false)).collect(), true)
}

#[cfg(test)]
mod tests {
    use super::in_release;

    #[test]
    fn only_a_switch_for_debugging_is_known_to_be_off() {
        for off in ["0", "(false)", "!defined(NDEBUG)", "defined(_DEBUG) && X", "DEBUG_LEVEL > 1", "ENABLE_CHECKS"] {
            assert_eq!(in_release(off, true), Some(false), "{off}");
        }
        for unknown in ["USE_ROCM", "DEBUG || USE_ROCM", "DISABLE_CHECKS", "DEBUG == 0", ""] {
            assert_eq!(in_release(unknown, true), None, "{unknown}");
        }
        assert_eq!([in_release("not debug", false), in_release("check_args", false)], [Some(true), None]);
    }
}
