//! What a library's functions, methods and fields do, by name.

use rustc_hash::FxHashMap;

use super::patterns::Pattern;
use super::schema::Failure;
use crate::base::source::identifiers;
use crate::syntax::ir::{Expr, StmtKind, unqualified};
use crate::syntax::parse_statements;

/// What a call does, as steps over its parameters. The last step gives its value.
#[derive(Debug)]
pub struct Contract {
    pub pattern: Pattern,
    pub params: Vec<String>,
    variadic: bool,
    pub steps: Vec<Expr>,
    /// Set for a guard, whose value is the condition that it enforces.
    pub failure: Option<Failure>,
}

impl Contract {
    pub fn gives_its_first_argument(&self) -> bool {
        matches!((&self.steps[..], &self.params[..]), ([step], [first, ..]) if step.as_name() == Some(first))
    }
}

#[derive(Debug, Default)]
pub struct Contracts {
    by_name: FxHashMap<String, Vec<Contract>>,
    patterns: Vec<Contract>,
}

impl Contracts {
    pub(super) fn add(&mut self, signatures: &str, body: &str, failure: Option<Failure>) {
        let (names, params) = signatures.split_once('(').unwrap_or((signatures, ""));
        let statements =
            parse_statements(body).unwrap_or_else(|| panic!("the contract of `{signatures}` does not parse"));
        let steps: Vec<Expr> = statements
            .into_iter()
            .filter_map(|stmt| if let StmtKind::Expr(step) = stmt.kind { Some(step) } else { None })
            .collect();
        for pattern in names.split('|').map(str::trim) {
            let contract = Contract {
                pattern: Pattern::new(pattern),
                params: identifiers(params).map(str::to_owned).collect(),
                variadic: failure.is_some() || params.contains('*'),
                steps: steps.clone(),
                failure,
            };
            match unqualified(pattern) {
                name if name.contains('*') => self.patterns.push(contract),
                name => self.by_name.entry(name.to_owned()).or_default().push(contract),
            }
        }
    }

    /// The contract for a call. An exact name beats a pattern, and a dialect the one it extends. A guard takes
    /// further arguments for its message, unless another overload has exactly that many.
    pub fn find(&self, name: &str, arity: usize) -> Option<&Contract> {
        let named = self.by_name.get(unqualified(name)).into_iter().flatten().rev();
        let takes =
            |contract: &&Contract| arity == contract.params.len() || contract.variadic && arity > contract.params.len();
        let overload = named.clone().filter(|contract| contract.failure.is_some() && arity == contract.params.len());
        let matches = Pattern::matching(name);
        overload
            .chain(named)
            .chain(self.patterns.iter().rev())
            .find(|contract| takes(contract) && matches(&contract.pattern))
    }

    pub fn names(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    #[cfg(test)]
    pub fn all(&self) -> impl Iterator<Item = &Contract> {
        self.by_name.values().flatten().chain(&self.patterns)
    }
}
