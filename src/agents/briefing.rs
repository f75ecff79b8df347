//! What an agent is told about one function.

use serde_json::{Value, json};

use crate::base::finding::{Finding, Precedent};
use crate::base::source::{Span, shorten};
use crate::program::{Callable, Program};

/// The agent can look up the others.
const MAX_HELPERS: usize = 3;
const HELPER_CHARS: usize = 2_000;
const MESSAGE_CHARS: usize = 1_000;

pub struct Briefing<'a> {
    pub program: &'a Program,
    pub previous: Option<&'a Program>,
    pub callable: Callable<'a>,
    pub message: Option<&'a str>,
    /// True if a change is under review, and false if a whole file is.
    pub is_change: bool,
}

fn whole_text(callable: Callable) -> String {
    callable.unit.file.slice(callable.unit.file.whole_lines(callable.function.span)).replace("\r\n", "\n")
}

impl<'a> Briefing<'a> {
    /// The function as it was before the change, unless it is new.
    pub fn old(&self) -> Option<(&'a Program, Callable<'a>)> {
        let (previous, function) = (self.previous?, self.callable.function);
        let namesakes = previous.target().callables().filter(|old| old.function.full_name == function.full_name);
        Some((previous, namesakes.min_by_key(|old| old.function.span.start.abs_diff(function.span.start))?))
    }

    /// The code on a line that a model names.
    pub fn code_on(&self, line: usize) -> Result<Span, String> {
        let file = &self.callable.unit.file;
        let mut lines = file.lines(file.whole_lines(self.callable.function.span));
        let found = line.checked_sub(self.first_line()).and_then(|index| lines.nth(index));
        found
            .map(|(start, _)| file.code_line(start))
            .ok_or_else(|| format!("it names line {line}, which is outside the function"))
    }

    /// The diff of the function, if the change under review touched it.
    fn change(&self) -> Option<String> {
        let (old, new) = (self.old().map(|(_, old)| whole_text(old)).unwrap_or_default(), whole_text(self.callable));
        if self.is_change && old.is_empty() {
            return Some("The whole function is new.".into());
        }
        (self.is_change && old != new).then(|| crate::base::source::hunks(&old, &new, 3))
    }

    pub fn change_or_text(&self) -> String {
        self.old().and_then(|_| self.change()).unwrap_or_else(|| whole_text(self.callable))
    }

    pub fn first_line(&self) -> usize {
        self.callable.unit.file.line(self.callable.function.span.start)
    }

    /// The code that runs before the function, and the functions that it calls. Those that look like checks come first.
    fn helpers(&self) -> Vec<Value> {
        let (program, callable) = (self.program, self.callable);
        let defined = |name: &String| {
            program.visible(callable.unit, name).into_iter().next().filter(|_| !program.dialect().has_contract(name))
        };
        let mut called: Vec<Callable> =
            callable.function.mentions.iter().filter_map(defined).filter(|helper| !helper.is(callable)).collect();
        called.sort_by_key(|helper| {
            (!program.dialect().names.checkers.has(&helper.function.name), !program.is_target(helper.unit))
        });
        let describe = |helper: Callable| json!({"text": shorten(&whole_text(helper), HELPER_CHARS)});
        program.prelude(callable).into_iter().chain(called).take(MAX_HELPERS).map(describe).collect()
    }

    /// The data that every template has, with `more` added.
    pub fn data(&self, more: Value) -> Value {
        let number = |(index, line)| format!("{:>5} | {line}\n", self.first_line() + index);
        let mut data = json!({
            "path": self.callable.unit.file.path,
            "numbered": whole_text(self.callable).lines().enumerate().map(number).collect::<String>(),
            "change": self.change(),
            "message": self.message.map(|message| shorten(message, MESSAGE_CHARS)),
            "is_fragment": self.callable.unit.file.fragment_offset.is_some(),
            "helpers": self.helpers(),
        });
        more.as_object().into_iter().flatten().for_each(|(key, value)| data[key] = value.clone());
        data
    }
}

pub fn finding_data(finding: &Finding) -> Value {
    let related = finding
        .related
        .iter()
        .map(|related| format!("\n{}:{}: {}", related.at.file.path, related.at.line(), related.note));
    let needed = finding.condition.iter().map(|condition| format!("\nIt must hold that: {condition}"));
    let text = format!(
        "line {}: {}\n{}{}",
        finding.at.line(),
        finding.message,
        finding.root_cause,
        needed.chain(related).collect::<String>()
    );
    json!({"text": text, "rule": finding.rule, "confidence": finding.confidence})
}

pub fn precedent_text(precedent: &Precedent) -> String {
    format!("{}\n\n{}", precedent.subject, shorten(&precedent.diff, HELPER_CHARS))
}

pub fn precedent_data(precedents: &[Precedent]) -> Value {
    precedents.iter().map(precedent_text).collect()
}
