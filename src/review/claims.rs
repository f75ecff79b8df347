//! Judges the claims that a user or a program states about the functions of a snapshot.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use crate::base::error::{Error, Result};
use crate::base::settings::suggestion;
use crate::base::source::shorten;
use crate::change::paths::is_source;
use crate::change::tree::confined;
use crate::judge::{ConditionVerdict, Judgement, judge_stated};
use crate::program::{Callable, Unit};
use crate::syntax::parse_condition;
use crate::workspace::{Snapshot, stop_if_cancelled};

#[derive(Deserialize)]
pub struct StatedClaim {
    pub path: String,
    pub function: String,
    pub condition: String,
}

impl StatedClaim {
    fn is_about(&self, callable: Callable) -> bool {
        let function = callable.function;
        [&function.full_name, &function.name].contains(&&self.function)
            || self.function.strip_suffix(&function.full_name).is_some_and(|namespace| namespace.ends_with("::"))
    }

    /// Overloads share a name. The claim is about each one that has the variables of its condition.
    pub fn judge(&self, snapshot: &Snapshot) -> Result<Judgement> {
        let unit = self.unit(snapshot)?;
        let unusable = |why: String| {
            let remedy = "write one expression in the function's language, over its parameters";
            Error::new(format!("the condition `{}` cannot be used: {why}", shorten(&self.condition, 80)), remedy)
        };
        let condition = parse_condition(&self.condition, unit.dialect.language).map_err(unusable)?;
        let found = snapshot.program_with_callers(unit, &|callable| self.is_about(callable))?;
        let (program, mut misfit, mut judgements) = (&found.program, None, vec![]);
        for callable in program.target().callables().filter(|callable| self.is_about(*callable)) {
            match judge_stated(program, callable, &condition, &|callable| !found.incomplete.contains(&callable.key())) {
                Ok(judgement) => judgements.push(judgement),
                Err(why) => misfit = misfit.or(Some(why)),
            }
        }
        stop_if_cancelled(&program.cancel)?;
        let mut needed: Vec<_> = judgements.iter().flat_map(|judgement| judgement.needed.clone()).collect();
        needed.sort();
        needed.dedup();
        match ConditionVerdict::worst(judgements.into_iter().map(|judgement| judgement.verdict)) {
            Some(verdict) => Ok(Judgement { verdict, needed }),
            None => Err(misfit.map_or_else(|| self.no_such_function(program.target()), unusable)),
        }
    }

    fn unit(&self, snapshot: &Snapshot) -> Result<Arc<Unit>> {
        let refuse = |cause: String| Error::new(cause, "give the path of a source file, relative to --repo");
        let path = confined(Path::new(&self.path)).filter(|path| !snapshot.tree().is_escaped_by(path));
        let path = path.ok_or_else(|| refuse(format!("`{}` is outside the repository", self.path)))?;
        match snapshot.unit(&path) {
            Ok(Some(unit)) => Ok(unit),
            Ok(None) if is_source(&path) => Err(refuse(format!("there is no file `{path}`"))),
            Ok(None) => Err(refuse(format!("`{path}` is not C++, CUDA or Python"))),
            Err(why) => Err(refuse(format!("`{path}` cannot be read: {why}"))),
        }
    }

    fn no_such_function(&self, unit: &Unit) -> Error {
        let hint = suggestion(&self.function, unit.module.functions.iter().map(|function| function.full_name.as_str()));
        let cause = format!("`{}` defines no function `{}`{hint}", self.path, shorten(&self.function, 80));
        Error::new(cause, "name the function as a finding does, in the file that holds its body")
    }
}
