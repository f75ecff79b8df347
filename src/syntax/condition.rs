//! Parses a condition that stands on its own, as in a claim.

use super::ir::{Expr, ExprKind, StmtKind};
use super::{cpp, python};
use crate::base::source::{Language, one_line};

const MAX_CHARS: usize = 2000;

/// The text that the spans of a parsed condition point into.
pub fn condition_source(text: &str, language: Language) -> String {
    match language {
        Language::Cpp => format!("bool f() {{ return {}\n; }}", one_line(text)),
        Language::Python => format!("def f():\n  return {}\n", one_line(text)),
    }
}

pub fn parse_condition(text: &str, language: Language) -> Result<Expr, String> {
    if text.chars().count() > MAX_CHARS {
        return Err(format!("it is longer than the limit of {MAX_CHARS} characters"));
    }
    let source = condition_source(text, language);
    let (mut module, name) = match language {
        Language::Cpp => (cpp::parse(&source, false), "C++"),
        Language::Python => (python::parse(&source), "Python"),
    };
    let is_sound = module.errors.is_empty() && !module.too_deep && module.functions.len() == 1;
    let body = module
        .functions
        .pop()
        .filter(|function| is_sound && function.first_error.is_none())
        .map(|function| function.body);
    match body.as_deref().unwrap_or_default().iter().map(|stmt| &stmt.kind).collect::<Vec<_>>()[..] {
        [StmtKind::Return(Some(condition))] if condition.any(|part| matches!(part.kind, ExprKind::Assign { .. })) => {
            Err("it assigns a value; to compare two values, write `==`".into())
        }
        [StmtKind::Return(Some(condition))] if !matches!(condition.kind, ExprKind::List(_)) => Ok(condition.clone()),
        _ => Err(format!("it is not one {name} expression")),
    }
}
