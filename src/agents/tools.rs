//! The tools of the detection agent, and what they draw on.

use serde::Deserialize;

use super::briefing::{Briefing, precedent_text};
use super::lookup::lookup;
use crate::base::finding::{Finding, Trial};
use crate::base::source::shorten;
use crate::index::{KnownFixes, Query, Retriever};
use crate::llm::Tool;
use crate::program::{Callable, Program};
use crate::workspace::Snapshot;

const MAX_RESULT_CHARS: usize = 4_000;
const PRECEDENTS_FOUND: usize = 2;

pub const JUDGE: Tool =
    Tool { name: "judge", description: "is a condition enforced before a line? Write `LINE: CONDITION`" };
const LOOKUP: Tool =
    Tool { name: "lookup", description: "the definition of a function, class or macro, and its calls" };
const PRECEDENTS: Tool = Tool { name: "precedents", description: "past fixes that are like a few words" };
const RUN: Tool = Tool { name: "run", description: "how a Python program ends on a build of the library" };

/// A build of the library, which `--python` names.
pub trait Build: Send + Sync {
    /// Whether a model's code can be kept from the rest of the machine.
    fn has_sandbox(&self) -> bool;

    /// How `code` ends.
    fn run(&self, code: &str) -> String;

    /// Runs a model's `call`, if it is a plain call of an operator that leads to `callable`. The error says why not.
    fn try_call(&self, program: &Program, callable: Callable, call: &str) -> Result<Trial, String>;

    /// The compiler's error for the checked patch of `finding`, or the valid call that the patch refuses.
    fn objection(&self, program: &Program, finding: &Finding) -> Option<String>;
}

#[derive(Clone, Copy)]
pub struct Toolbox<'a> {
    pub snapshot: Option<&'a Snapshot>,
    pub retriever: Option<&'a Retriever>,
    pub known_fixes: &'a KnownFixes,
    /// Only fixes from before this time are evidence.
    pub until: Option<i64>,
    pub build: Option<&'a dyn Build>,
}

#[derive(Deserialize)]
pub struct Request {
    pub tool: String,
    pub argument: String,
}

impl<'a> Toolbox<'a> {
    pub fn sandbox(&self) -> Option<&'a dyn Build> {
        self.build.filter(|build| build.has_sandbox())
    }

    pub fn tools(&self) -> Vec<Tool> {
        [JUDGE, LOOKUP, PRECEDENTS].into_iter().chain(self.sandbox().map(|_| RUN)).collect()
    }

    /// The result of any tool but the judge.
    pub fn answer(&self, briefing: &Briefing, Request { tool, argument }: &Request) -> String {
        let result = match (tool.as_str(), self.sandbox()) {
            (name, _) if name == LOOKUP.name => lookup(self.snapshot, briefing, argument),
            (name, _) if name == PRECEDENTS.name => self.precedents(argument),
            (name, Some(build)) if name == RUN.name => build.run(argument),
            _ => "There is no such tool.".to_owned(),
        };
        shorten(&result, MAX_RESULT_CHARS)
    }

    fn precedents(&self, text: &str) -> String {
        let query = Query { before: self.until, ..Query::for_fixes(text.to_owned(), PRECEDENTS_FOUND) };
        match self.retriever.map_or(Ok(vec![]), |retriever| retriever.search(&[query])).map(|found| found.concat()) {
            Err(_) => "The search failed, so there may be some.".to_owned(),
            Ok(all) if all.is_empty() => "None was found.".to_owned(),
            Ok(all) => all.iter().map(precedent_text).collect::<Vec<_>>().join("\n\n"),
        }
    }
}
