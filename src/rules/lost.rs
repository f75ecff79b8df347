//! `lost-under-compile`.

use super::candidate::Candidate;
use super::remedy::Remedy;
use super::rule::{Hazard, Rule};
use crate::base::finding::{Confidence, EagerCheck, Evidence, Property, Related, Symptom};
use crate::base::source::{mentions, shorten};
use crate::library::checks;
use crate::library::dtypes::Dtypes;
use crate::library::operators::contract::{Certainty, Clause, Source, Term, Topic};
use crate::library::operators::python_text::{PythonText, Style};
use crate::library::operators::versions::VersionKind;
use crate::logic::Op;
use crate::program::{Callable, Duty, Lapse, Program};
use crate::syntax::ir::walk_exprs;

pub static RULE: Rule = Rule {
    id: "lost-under-compile",
    summary: "Eager mode refuses an input, and the operator's Python version that `torch.compile` runs accepts it.",
    page: "\
A PyTorch operator has an eager kernel in C++, and may have a meta function, a decomposition, a
reference and an Inductor lowering in Python. The compiler runs those in place of the kernel, so a
check that they lack is lost.

Reported, where the kernel has `TORCH_CHECK(width > 0, ...)`:

    @register_decomposition(aten.soften)
    def soften(x, width):
        return x / (x.abs() + width)

Instead:

    @register_decomposition(aten.soften)
    def soften(x, width):
        torch._check(width > 0, lambda: f\"soften: expected width > 0, but got {width}\")
        return x / (x.abs() + width)

The meta function that runs first counts, and so does any call that may refuse the same arguments.
An extension's `register_fake` function is compared with its kernel in the same way, and so is a
TensorFlow operator's XLA kernel with its eager one.
`tensorguard explain OPERATOR --repo DIR` shows which version enforces what.",
};

pub(super) static LOST: Hazard = Hazard {
    symptom: Symptom::UnexpectedBehavior,
    has_proof: false,
    evidence: &[Evidence::Peer],
    ..Hazard::missing(&RULE, Property::Other, Confidence::Medium)
};

/// The clauses of one eager check that a function leaves open.
pub struct LostCheck<'a> {
    pub callable: Callable<'a>,
    pub duty: &'a Duty,
    /// There is at least one.
    pub lapses: Vec<Lapse>,
    /// The function's name for each argument of the schema.
    pub names: Vec<String>,
}

impl LostCheck<'_> {
    fn clauses(&self) -> Vec<&Clause> {
        self.lapses.iter().map(|lapse| &self.duty.contract.clauses[lapse.clause]).collect()
    }

    fn first(&self) -> &Clause {
        self.clauses()[0]
    }

    fn text(&self, style: Style) -> PythonText<'_> {
        PythonText { arguments: &self.duty.contract.arguments, names: &self.names, style }
    }

    pub fn condition(&self) -> String {
        self.text(Style::Plain).condition(&self.clauses())
    }

    fn arguments(&self) -> Vec<usize> {
        Term::Apply(Op::And, self.clauses().iter().map(|clause| clause.requirement.clone()).collect()).arguments()
    }

    fn subjects(&self) -> Vec<String> {
        self.arguments().into_iter().map(|at| self.names[at].clone()).collect()
    }

    pub fn parameters_read(&self) -> Vec<String> {
        self.clauses()
            .into_iter()
            .flat_map(Clause::terms)
            .flat_map(Term::arguments)
            .map(|at| self.names[at].clone())
            .collect()
    }

    pub fn is_like(&self, other: &Self) -> bool {
        let key = |it: &Self| (it.first().at.file.path.clone(), it.first().at.span, it.subjects());
        self.condition() == other.condition() || !std::ptr::eq(self.duty, other.duty) && key(self) == key(other)
    }

    /// `overloads` counts those of the function that need the same check. A new check can go at `place`.
    pub fn candidate(&self, program: &Program, overloads: usize, place: Option<usize>) -> Candidate {
        let (contract, function, first) = (&self.duty.contract, self.callable.function, self.first());
        let (operator, condition, subjects) = (contract.schema.path(), self.condition(), self.subjects());
        let (version, computes) = (self.duty.kind.words(), self.lapses[0].computes);
        let message = format!("eager `{operator}` requires `{}`, and its {version} does not", shorten(&condition, 120));
        let outcome = match computes {
            true => "A compiled model accepts such a call, and computes a result from it.",
            false => {
                "Tracing and export accept such a call and give it a shape, and it fails only if the eager kernel is run."
            }
        };
        let root_cause =
            format!("`torch.compile` runs `{}` in place of the eager kernel's checks. {outcome}", function.name);
        let span = function
            .params
            .iter()
            .find(|param| Some(&param.name) == subjects.first())
            .map_or(function.span, |it| it.span);
        let mut candidate = Candidate::new(&LOST, self.callable, span, message, root_cause);
        let names: Vec<String> = contract.arguments.iter().map(|argument| argument.name.clone()).collect();
        let in_schema = PythonText { names: &names, ..self.text(Style::Plain) }.condition(&self.clauses());
        let finding = &mut candidate.finding;
        (finding.property, finding.element) = (first.property(), first.property().element());
        (finding.subjects, finding.condition, finding.predicate) = (subjects, Some(condition), in_schema.clone());
        finding.related.push(Related { at: first.at.clone(), note: "eager mode enforces it here".into() });
        finding
            .related
            .extend(self.lapses[0].unless.clone().map(|at| Related { at, note: "this call may enforce it".into() }));
        finding.eager_check = Some(Box::new(EagerCheck {
            operator,
            condition: in_schema,
            arguments: self.arguments().into_iter().map(|at| names[at].clone()).collect(),
            opening: first.opening.clone(),
            computes,
            is_about_values: first.topic() == Topic::Values,
        }));
        if let Some(why) = self.doubt(program) {
            candidate.cap(Confidence::Low, why);
        }
        match self.obstacle(program) {
            Some(why) => candidate.finding.notes.push(why.into()),
            None => candidate.remedies.extend(place.map(|at| self.remedy(at, overloads))),
        }
        candidate.caveat = self.caveat(program, overloads);
        candidate
    }

    fn doubt(&self, program: &Program) -> Option<&'static str> {
        Some(match () {
            () if self.first().certainty == Certainty::OneBranch => {
                "only one branch of the eager kernel is known to have the check"
            }
            () if self.lapses[0].unless.is_some() => "a call on the way gets these arguments, and may refuse them",
            () if self.duty.kind == VersionKind::Fake
                && checks::find(program.dialect(), self.callable.function).is_empty() =>
            {
                "this fake function checks nothing, and the kernel still runs after it"
            }
            () => return None,
        })
    }

    fn converter<'p>(&'p self, program: &Program) -> Option<&'p str> {
        let names = &program.duties.as_ref()?.reading.dialect.names;
        let mut decorators = self.callable.function.decorators.iter().map(String::as_str);
        decorators.find(|it| {
            let promotes = self.duty.kind == VersionKind::Lowering
                && it.starts_with("register_lowering")
                && !it.contains("type_promotion_kind=None");
            promotes || names.converters.has(it.split('(').next().unwrap_or(it))
        })
    }

    /// Why no check inside the function can do the job.
    fn obstacle(&self, program: &Program) -> Option<&'static str> {
        let first = self.first();
        let keeps_class = |converter: &str| {
            let is_class = |it: &Dtypes| it.includes(Dtypes::FLOATING);
            !converter.contains("INT_TO_FLOAT")
                && !converter.contains("int_to_real")
                && !converter.contains("bool")
                && self
                    .clauses()
                    .iter()
                    .all(|it| matches!(&it.requirement, Term::DtypeIn(_, accepted) if is_class(accepted)))
        };
        let is_symbolic = |term: &Term| self.text(Style::Plain).is_symbolic(term);
        Some(match () {
            () if first.topic() == Topic::Dtype && self.converter(program).is_some_and(|it| !keeps_class(it)) => {
                "a decorator converts the dtypes before the function sees them, so the check has to go around it"
            }
            () if self.duty.kind == VersionKind::Lowering
                && self.clauses().into_iter().flat_map(Clause::terms).any(is_symbolic) =>
            {
                "a lowering has no sizes or values that `torch._check` can test, so the check belongs in the meta function"
            }
            () => return None,
        })
    }

    fn remedy(&self, at: usize, overloads: usize) -> Remedy {
        let (contract, first, file) = (&self.duty.contract, self.first(), &self.callable.unit.file);
        let text = self.text(if self.duty.kind == VersionKind::Lowering { Style::Lowering } else { Style::Symbolic });
        let (mut condition, values) = (text.condition(&self.clauses()), text.values(first));
        let need = format!("{}: expected {}", contract.schema.name(), self.condition());
        let message = match (&first.message, first.topic()) {
            (Some(own), _) => quoted(own),
            (None, Topic::Values) => quoted(&need),
            (None, _) if values.is_empty() => quoted(&need),
            (None, _) => {
                let got: Vec<String> = values.iter().map(|value| format!("{{{value}}}")).collect();
                format!(
                    "f{}",
                    quoted(&format!("{}, but got {}", need.replace('{', "{{").replace('}', "}}"), got.join(" and ")))
                )
            }
        };
        let tensors = self.arguments().into_iter().filter(|at| contract.arguments[*at].ty == "Tensor");
        let others: Vec<String> = tensors
            .filter(|at| overloads < self.duty.overloads && self.may_be_number(*at))
            .map(|at| self.names[at].clone())
            .collect();
        let is_tensor = |name: &String| format!("isinstance({name}, torch.Tensor)");
        let statement = match (first.topic(), &others[..]) {
            (Topic::Values, _) => {
                let (exemptions, all) = condition
                    .rsplit_once(" or (")
                    .filter(|_| !first.premises.is_empty())
                    .map_or((None, condition.clone()), |(before, all)| (Some(before), format!("({all}")));
                let tests: Vec<String> =
                    others.iter().map(is_tensor).chain(exemptions.map(|it| format!("not ({it})"))).collect();
                let assertion = format!("torch._assert_async({all}, {message})");
                if tests.is_empty() { assertion } else { format!("if {}:\n    {assertion}", tests.join(" and ")) }
            }
            (_, others) => {
                others.iter().for_each(|name| condition = format!("not {} or {condition}", is_tensor(name)));
                format!("torch.{}({condition}, lambda: {message})", first.raiser)
            }
        };
        let indent = self.callable.function.body.first().map_or("", |stmt| file.indent_at(stmt.span.start));
        Remedy::Repeat { at, indent: indent.to_owned(), statement }
    }

    /// Whether the function is written to take a Python number for this tensor too.
    fn may_be_number(&self, argument: usize) -> bool {
        let (name, function) = (&self.names[argument], self.callable.function);
        let mut is_tested = false;
        walk_exprs(&function.body, &mut |expr| {
            is_tested |= expr.as_call().is_some_and(|call| {
                call.name() == "isinstance" && call.args.first().and_then(|it| it.as_name()) == Some(name)
            });
        });
        is_tested
            || function.params.iter().any(|param| {
                param.name == *name
                    && ["Union", "Number", "TensorOrNumberLikeType", "NumberType"]
                        .iter()
                        .any(|word| mentions(&param.ty, word))
            })
    }

    /// Why the patch might refuse a call that works, or let a bad one through.
    fn caveat(&self, program: &Program, overloads: usize) -> Option<&'static str> {
        let (first, contract, function) = (self.first(), &self.duty.contract, self.callable.function);
        let has = |ops: &[Op]| self.clauses().into_iter().flat_map(Clause::terms).any(|term| term.has(ops));
        let is_called = |other: Callable| {
            let mut calls = false;
            walk_exprs(&other.function.body, &mut |expr| calls |= expr.as_name() == Some(&function.name));
            calls && !other.is(self.callable)
        };
        let tensors = contract.arguments.iter().filter(|argument| argument.base_type == "Tensor").count();
        Some(match () {
            () if first.topic() == Topic::Values => {
                "it is an asynchronous assert, which costs a pass over the tensor, and which Inductor may drop"
            }
            () if first.certainty < Certainty::Certain => {
                "the eager kernel is not proven to have the check on every path"
            }
            () if first.source == Source::Call && first.topic() == Topic::Dtype => {
                "the eager kernel refuses it only because it reads the memory as one type"
            }
            () if !self.lapses.iter().all(|lapse| lapse.is_shared) => {
                "the CUDA kernel may accept what the CPU kernel refuses"
            }
            () if overloads < self.duty.overloads => {
                "the function also serves overloads that are not known to have the check"
            }
            () if self.duty.is_building_block
                || self.callable.unit.callables().filter(|other| other.mentions(&function.name)).any(is_called) =>
            {
                "other Python code calls the function, perhaps with arguments that the operator refuses"
            }
            () if self
                .arguments()
                .into_iter()
                .any(|at| contract.arguments[at].base_type == "Tensor" && self.may_be_number(at)) =>
            {
                "the function may be given a Python number in place of a tensor"
            }
            () if has(&[Op::Dtype]) | (first.topic() == Topic::Dtype)
                && self.converter(program).is_some()
                && self.arguments().len() < tensors =>
            {
                "a decorator promotes all tensors to one dtype first, so the check misses calls with mixed dtypes"
            }
            () if has(&[Op::Div, Op::Mod, Op::Ite]) => {
                "it rounds or branches on sizes, which may differ from C++ and makes the compiler guard on them"
            }
            () if !mentions(&self.callable.unit.file.text, "torch") => "the file may not import `torch`",
            () => return None,
        })
    }
}

fn quoted(text: &str) -> String {
    serde_json::json!(text).to_string()
}
