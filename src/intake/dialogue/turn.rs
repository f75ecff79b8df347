//! What one reply works with.

use super::conversation::{Conversation, Step};
use super::walk::Walk;
use crate::base::error::{Error, Result};
use crate::intake::build::Build;
use crate::intake::language::Meaning;
use crate::intake::model::{Model, Subject};
use crate::intake::script::{imports_for, on_cpu};
use crate::reproduce::for_intake::{Replay, Steps};

/// How many cards one message shows.
pub const CARDS: usize = 5;
/// After this many tries at one question, the reporter's words are recorded as typed.
pub const TRIES: usize = 3;

pub struct Turn<'a> {
    pub conversation: &'a mut Conversation,
    pub model: &'a Model,
    pub meaning: &'a Meaning,
    pub build: Option<&'a Build>,
}

impl<'a> Turn<'a> {
    pub fn subject(&self) -> Option<Subject<'a>> {
        self.conversation.subject(self.model)
    }

    pub fn walk(&self, steps: &[Step]) -> Walk {
        Walk::of(self.model, self.subject(), steps)
    }

    /// Counts a try, and says whether it was the last.
    pub fn is_out_of_tries(&mut self, text: &str) -> bool {
        self.conversation.tries.push(text.to_owned());
        self.conversation.tries.len() >= TRIES
    }

    /// Runs the code of `steps` in the sandbox.
    pub fn run(&self, steps: &[Step], shrinks: bool) -> Result<Replay> {
        let no_python =
            || Error::new("this server has no Python with the library", "its maintainer can name one with --library");
        let (library, subject) = (self.model.library(), self.subject());
        let on_cpu: Vec<_> = steps.iter().map(|step| on_cpu(&step.code)).collect();
        let code: Vec<&str> = on_cpu.iter().map(String::as_str).collect();
        let imports = imports_for(library, subject.map_or("", |it| &it.call().imports), &code.join("\n"));
        let operator = subject.map_or("", |it| &it.operator.name);
        self.build.ok_or_else(no_python)?.replay(&Steps { library, imports: &imports, code, operator, shrinks })
    }
}
