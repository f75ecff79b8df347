//! Finds checker bugs with no model: facts from guards, obligations from uses, and a prover.
//!
//! Nothing here does I/O. What a library's names mean comes from `dialect`.

mod algebra;
mod candidate;
mod encoding;
mod equivalence;
mod gaps;
mod program;
mod prover;
mod registry;
pub mod rules;
mod shapes;
mod solver;
mod term;
mod walk;
pub mod witness;

pub use candidate::{Candidate, GuardPlan, Placement, Remedy};
pub use equivalence::same_checks;
pub use program::{Callable, Program, Reach, Unit};
pub use registry::Registry;
use rustc_hash::{FxHashMap, FxHashSet};
use walk::{Outcome, Site};

use crate::base::finding::{Location, Skipped};
use crate::base::source::Language;

/// How many levels of callers are looked for above a function.
const CALLER_LEVELS: usize = 5;

#[derive(Default)]
pub struct Analysis {
    pub candidates: Vec<Candidate>,
    /// The uses that were reached and proven safe, with their rule.
    pub proven: Vec<(&'static str, Location)>,
    pub skipped: Vec<Skipped>,
    /// Functions that other files may call, and whose callers could clear a finding.
    pub wanted_callers: Vec<String>,
}

/// Analyses the functions of the file under review that `focus` accepts.
pub fn analyse(program: &Program, focus: &dyn Fn(Callable) -> bool) -> Analysis {
    let focused: Vec<Callable> = program.target().callables().filter(|callable| focus(*callable)).collect();
    let (mut analysis, mut sites) = (Analysis::default(), Vec::<Site>::new());
    let (mut walked, mut exhausted) = (FxHashSet::default(), FxHashSet::default());
    let relevant = with_callers(program, &focused);
    let mut callers: FxHashMap<&str, Vec<Callable>> = FxHashMap::default();
    for caller in relevant.iter().filter(|caller| !program.dialect().names.registrars.has(&caller.function.name)) {
        caller.function.mentions.iter().for_each(|name| callers.entry(name).or_default().push(*caller));
    }
    let is_called = |callable: Callable| {
        program
            .call_names(callable.function)
            .into_iter()
            .filter_map(|name| callers.get(name))
            .flatten()
            .any(|caller| !caller.is(callable))
    };
    // Entries go first, and a function that nothing walked into is then walked on its own.
    let mut order: Vec<(Callable, Reach, bool)> =
        relevant.iter().map(|callable| (*callable, program.reach(*callable), is_called(*callable))).collect();
    order.sort_by_key(|(_, reach, called)| (*reach != Reach::Entry, *called));
    for (root, reach, called) in order {
        // Python has no private linkage: users call what other functions call too.
        let is_exposed = reach == Reach::Entry
            || reach == Reach::Public && program.dialect().language == Language::Python && focus(root);
        if !is_exposed && walked.contains(&root.key()) {
            continue;
        }
        let reach = match reach {
            _ if is_exposed => reach,
            _ if is_override(program, root) => {
                let is_given_tensors = root.function.params.iter().any(|param| param.ty.starts_with("const Tensor"));
                if is_given_tensors { Reach::Public } else { Reach::Entry }
            }
            _ if called => Reach::Internal,
            _ => reach,
        };
        let trace = walk::uses_of(program, root, reach);
        let has_gap = trace.sites.iter().any(
            |site| matches!(&site.outcome, Outcome::Open(gap) if gap.views.iter().any(|view| focus(view.callable))),
        );
        if has_gap && reach != Reach::Entry && !is_exposed && !called {
            let names = program.call_names(root.function);
            let is_visible = !root.function.private || names.len() > 1 || root.unit.file.path.ends_with('h');
            analysis.wanted_callers.extend(names.into_iter().filter(|_| is_visible).map(str::to_owned));
        }
        exhausted.extend(trace.exhausted.then_some(root.key()));
        for rule in [&rules::dtype::RULE, &rules::peers::RULE] {
            analysis.proven.extend(trace.credited.iter().map(|at| (rule.id, at.clone())));
        }
        walked.extend(trace.walked);
        sites.extend(trace.sites);
    }
    analysis.candidates = gaps::candidates(&sites);
    analysis
        .candidates
        .retain(|candidate| focused.iter().any(|callable| callable.function.span == candidate.finding.function_span));
    let proven = sites
        .into_iter()
        .filter(|site| matches!(site.outcome, Outcome::Proven))
        .map(|site| (site.hazard.rule.id, site.at));
    analysis.proven.extend(proven);
    for callable in focused {
        analysis.candidates.extend(rules::inspect(program, callable));
        rules::twins::inspect(program, callable, &mut analysis.candidates);
        analysis.skipped.extend(shortfall(callable, exhausted.contains(&callable.key())));
    }
    analysis.candidates.sort_by_key(|candidate| candidate.finding.at.span);
    for index in 0..analysis.candidates.len() {
        let (earlier, rest) = analysis.candidates.split_at_mut(index);
        rest[0].finding.ordinal =
            earlier.iter().filter(|candidate| candidate.finding.is_same_gap(&rest[0].finding)).count();
    }
    analysis
}

/// Whether `caller` names `callee` in a way that can resolve to it.
pub fn calls(program: &Program, caller: Callable, callee: Callable) -> bool {
    program.call_names(callee.function).into_iter().any(|name| caller.mentions(name))
        && !program.dialect().names.registrars.has(&caller.function.name)
}

/// Whether a kernel's base class calls this method, so that no walk can tell which class's version runs.
fn is_override(program: &Program, method: Callable) -> bool {
    let bases = method.function.class.as_ref().map(|class| program.lineage(class)).unwrap_or_default();
    let is_inherited = |caller: &Callable| {
        caller.function.class.as_deref().is_some_and(|class| bases.iter().skip(1).any(|base| *base == class))
    };
    let takes_context = method.function.params.iter().any(|param| program.dialect().is_context(&param.ty));
    takes_context
        && program.target().callables().filter(is_inherited).any(|caller| caller.mentions(&method.function.name))
}

/// `functions`, and those that reach them by calls.
fn with_callers<'p>(program: &'p Program, functions: &[Callable<'p>]) -> Vec<Callable<'p>> {
    let mut found = functions.to_vec();
    let mut known: FxHashSet<usize> = found.iter().map(|callable| callable.key()).collect();
    let mut level = 0..found.len();
    for _ in 0..CALLER_LEVELS {
        // An entry is walked as users call it, so its own callers add nothing.
        let callees = found[level].iter().filter(|callee| program.reach(**callee) != Reach::Entry);
        let (mut local, mut shared) = (FxHashSet::default(), FxHashSet::default());
        for callee in callees {
            let names = program.call_names(callee.function);
            let is_shared = !callee.function.private || names.len() > 1 || callee.unit.file.path.ends_with('h');
            if is_shared {
                shared.extend(names)
            } else {
                local.extend(names.into_iter().map(|name| (callee.unit.file.path.as_str(), name)))
            }
        }
        let is_caller = |caller: &Callable| {
            caller.function.mentions.iter().any(|name| {
                shared.contains(name.as_str()) || local.contains(&(caller.unit.file.path.as_str(), name.as_str()))
            })
        };
        let start = found.len();
        found.extend(
            program
                .units
                .iter()
                .flat_map(|unit| unit.callables())
                .filter(|caller| is_caller(caller) && known.insert(caller.key())),
        );
        level = start..found.len();
    }
    found
}

fn shortfall(callable: Callable, exhausted: bool) -> Option<Skipped> {
    let (file, function) = (&callable.unit.file, callable.function);
    let (offset, why) = match function.first_error {
        Some(error) => (error, "part of it could not be parsed"),
        None if exhausted => (function.span.start, "it is too large to walk to the end"),
        None => return None,
    };
    let reason = format!("`{}` was analysed in part: {why}", function.full_name);
    Some(Skipped { path: file.path.clone(), line: Some(file.line(offset)), reason, incomplete: false })
}

/// Whether some input gets through the function without an error.
pub fn can_return(program: &Program, callable: Callable) -> bool {
    let mut terms = term::Terms::default();
    let facts = walk::guards_of(program, callable, &mut terms, &mut prover::Prover::default()).exit_facts;
    facts.is_some_and(|facts| !matches!(prover::satisfy(&mut terms, &facts), solver::Answer::Unsatisfiable))
}
