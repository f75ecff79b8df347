//! The branch of `lost-under-compile` that holds TensorFlow's XLA kernels to the checks of its eager ones.

use super::candidate::Candidate;
use super::lost::LOST;
use crate::base::finding::{Confidence, Related};
use crate::base::source::{identifiers, one_line, shorten};
use crate::exec::{Guard, GuardKind, Trace, guards_of};
use crate::library::checks::{as_check, property_of};
use crate::library::operators::tensorflow::Op as Declaration;
use crate::logic::prover::Prover;
use crate::logic::solver::Answer;
use crate::logic::{Id, Op, Role, Terms};
use crate::program::{Callable, EagerKernel, Program};

pub fn inspect(program: &Program, callable: Callable, found: &mut Vec<Candidate>) {
    let function = callable.function;
    let is_own = |eager: &&EagerKernel| function.name == "Compile" && function.class.as_ref() == Some(&eager.xla_class);
    for eager in program.eager_kernels.iter().filter(is_own).filter(|_| function.first_error.is_none()) {
        for new in lost_checks(&Program { reading: eager.program.reading.clone(), ..program.clone() }, callable, eager)
        {
            // One kernel often serves several versions of an operator.
            if !found.iter().any(|known| known.finding.is_same_bug(&new.finding)) {
                found.push(new);
            }
        }
    }
}

fn lost_checks(program: &Program, callable: Callable, eager: &EagerKernel) -> Vec<Candidate> {
    let methods = eager.program.visible(eager.program.target(), "Compute");
    let of_class = |class: &str| methods.iter().copied().find(|it| it.function.class.as_deref() == Some(class));
    let Some(compute) = eager.program.lineage(&eager.class).into_iter().find_map(of_class) else { return vec![] };
    let (mut terms, mut prover, mut found) = (Terms::default(), Prover::default(), vec![]);
    let own = guards_of(program, callable, &mut terms, &mut prover);
    let theirs = guards_of(&eager.program, compute, &mut terms, &mut prover);
    let (Some(mut known), Some(enforced), false) = (own.exit_facts.clone(), &theirs.exit_facts, own.exhausted) else {
        return vec![];
    };
    for guard in theirs.guards.iter().filter(|guard| guard.kind == GuardKind::Rejects) {
        let formula = guard.formula;
        let is_on_every_path = terms.conjuncts(formula).iter().all(|part| enforced.contains(part));
        let Some(names) = argument_names(&terms, formula, &eager.declared).filter(|_| is_on_every_path) else {
            continue;
        };
        if !may_enforce(&terms, &own, formula)
            && matches!(prover.refute(&mut terms, &known, formula), Answer::Satisfied(_))
        {
            found.extend(candidate(callable, &eager.declared, guard, names, &terms));
        }
        known.push(formula);
    }
    found
}

/// `None` unless `formula` is about attributes and the shapes of inputs alone, which are all that the compiler sees.
fn argument_names(terms: &Terms, formula: Id, declared: &Declaration) -> Option<Vec<String>> {
    let is_hidden = |part: &Id| matches!(terms.op(*part), Op::Data(_) | Op::Dtype);
    let name = |input: Id| match (terms.op(input), terms.op(terms.arg(input, 0))) {
        (Op::Input(Role::Attribute | Role::Operand, _), Op::Text(name)) => Some(name.to_owned()),
        (Op::Input(Role::Operand, _), Op::Int(at)) => {
            Some(declared.inputs.get(usize::try_from(at).ok()?)?.name.clone())
        }
        _ => None,
    };
    let names: Vec<String> = terms.inputs(formula).into_iter().map(name).collect::<Option<_>>()?;
    (!names.is_empty() && terms.is_understood(formula) && !terms.subterms(formula).iter().any(is_hidden))
        .then_some(names)
}

/// Whether the XLA kernel tests the same things in its own way, or gets at an input by a way that was not followed.
fn may_enforce(terms: &Terms, own: &Trace, formula: Id) -> bool {
    let tests = own.conditions();
    let tested: Vec<Id> = tests.flat_map(|test| terms.subterms(*test)).collect();
    terms.operands(formula).iter().all(|operand| tested.contains(operand))
        || terms
            .inputs(formula)
            .iter()
            .any(|input| own.maybe_checked.contains(input) || !own.origins.contains_key(input))
}

/// Whether the function that infers the operator's shapes, which runs before either kernel, can refuse anything.
fn can_refuse(shape_function: &str) -> bool {
    const SILENT: [&str; 4] = ["UnknownShape", "UnchangedShape", "ScalarShape", "NoOutputs"];
    match shape_function.contains('{') {
        true => {
            shape_function.contains("RETURN_IF_ERROR")
                || !shape_function.contains("return Ok")
                || shape_function.contains("Invalid")
        }
        false => identifiers(shape_function).last().is_some_and(|name| !SILENT.contains(&name)),
    }
}

fn candidate(
    callable: Callable,
    declared: &Declaration,
    guard: &Guard,
    names: Vec<String>,
    terms: &Terms,
) -> Option<Candidate> {
    let (unit, operator) = (guard.callable.unit, &declared.name);
    let check = as_check(&unit.dialect, guard.stmt)?;
    let (test, verb) = (*check.tests.first()?, if check.inverted { "refuses" } else { "requires" });
    let written = shorten(&one_line(unit.file.slice(test.span)), 100);
    let message = format!("eager `{operator}` {verb} `{written}`, and its XLA kernel does not");
    let root_cause =
        "With `jit_compile=True`, this kernel runs in place of the eager one, and so the check is lost.".into();
    let span = callable.function.params.first().map_or(callable.function.span, |context| context.span);
    let mut candidate = Candidate::new(&LOST, callable, span, message, root_cause);
    let (finding, property) = (&mut candidate.finding, property_of(&unit.dialect, test));
    (finding.property, finding.element) = (property, property.element());
    (finding.subjects, finding.predicate) = (names, terms.canonical(guard.formula));
    finding.related.push(Related { at: guard.location(), note: "eager mode enforces it here".into() });
    let is_operand = |input: &Id| matches!(terms.op(*input), Op::Input(Role::Operand, _));
    if operator.starts_with('_') {
        candidate.cap(Confidence::Low, "only TensorFlow itself makes this operator");
    } else if can_refuse(&declared.shape_function) {
        candidate.cap(Confidence::Low, "the operator's shape function runs first, and may refuse it");
    } else if terms.inputs(guard.formula).iter().any(is_operand) {
        candidate.cap(Confidence::Low, "XLA checks the shapes of its own operations, and may refuse it");
    }
    Some(candidate)
}
