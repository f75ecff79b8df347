//! Writes a call of an operator as Python.

use super::signature::Operator;
use crate::judge::witness::Value;

const KEYWORDS: &str = "and as assert async await break class continue def del elif else except finally for from global if import in is lambda nonlocal not or pass raise return try while with yield";
const LINE_WIDTH: usize = 80;

/// Statements that make the tensors, and the call on them.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Call {
    pub setup: String,
    pub call: String,
}

impl Operator {
    pub fn call(&self, values: &[Value]) -> Call {
        let (mut setup, mut arguments, mut by_name) = (String::new(), vec![], false);
        for (parameter, value) in self.parameters.iter().zip(values) {
            by_name |= parameter.by_name || parameter.default.is_some();
            if parameter.default.as_ref() == Some(value) {
                continue;
            }
            let is_keyword = KEYWORDS.split(' ').any(|keyword| keyword == parameter.name);
            let name = format!("{}{}", parameter.name, if is_keyword { "_" } else { "" });
            let mut text = self.library.value(value);
            if value.holds_tensors() {
                let is_taken = ["self", self.library.alias()].contains(&name.as_str());
                let variable = if is_taken { format!("{name}_") } else { name.clone() };
                setup += &format!("{variable} = {}\n", std::mem::replace(&mut text, variable.clone()));
            }
            arguments.push(if by_name { format!("{name}={text}") } else { text });
        }
        let mut lines = vec![format!("{}(", self.callee)];
        for (at, argument) in arguments.iter().enumerate() {
            let last = lines.len() - 1;
            lines[last] += if at > 0 { ", " } else { "" };
            if lines[last].len() + argument.len() > LINE_WIDTH {
                lines.push(format!("    {argument}"));
            } else {
                lines[last] += argument;
            }
        }
        Call { setup, call: lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n") + ")" }
    }

    pub fn imports(&self) -> String {
        let (module, alias) = (self.library.module(), self.library.alias());
        let own = if module == alias { format!("import {module}\n") } else { format!("import {module} as {alias}\n") };
        own + &self.import.as_ref().map_or(String::new(), |import| format!("{import}\n"))
    }
}
