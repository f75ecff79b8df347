//! Writes the missing check in the idiom of the file.

use super::layout::{Layout, line_width};
use super::message::{Message, Operator, argument_name};
use super::objections::NewGuard;
use super::reorder::moved_up;
use crate::base::source::{Edit, Language, glob_matches};
use crate::library::checks::{self, Check};
use crate::library::dialect::FixTemplate;
use crate::program::{Callable, Program};
use crate::rules::{Candidate, Demand, NewCheck, Placement, Quantity, Remedy, Simple};

/// A patch that has not been verified.
#[derive(Clone)]
pub struct Attempt {
    pub edits: Vec<Edit>,
    /// By its nature it refuses no call that worked, so that needs no proof.
    pub is_harmless: bool,
    /// It is not worth suggesting unless it is proven to refuse no such call.
    pub needs_proof: bool,
    /// Why it can only be a suggestion.
    pub caveat: Option<&'static str>,
}

impl Attempt {
    pub fn new(edits: Vec<Edit>) -> Self {
        Self { edits, is_harmless: false, needs_proof: false, caveat: None }
    }
}

/// The habits of one file.
pub struct Writer<'a> {
    program: &'a Program,
    templates: Vec<&'a FixTemplate>,
    width: usize,
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    let matches = |pattern: &String| {
        glob_matches(pattern, text) || pattern.strip_suffix('*').is_some_and(|head| glob_matches(head, text))
    };
    patterns.iter().any(matches)
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a Program) -> Self {
        let unit = program.target();
        let count = |text: &String| unit.file.text.matches(text).count();
        let is_in_idiom = |template: &&FixTemplate| {
            let rivals = template.rival.iter().zip(&template.file_has);
            template.file_has.iter().all(|text| count(text) > 0)
                && rivals.into_iter().all(|(rival, own)| count(rival) <= count(own))
        };
        Self {
            program,
            templates: unit.dialect.fixes.iter().filter(is_in_idiom).collect(),
            width: line_width(&unit.file.text),
        }
    }

    /// Patches to try, best first.
    pub fn attempts(&self, callable: Callable, candidate: &Candidate) -> Vec<Attempt> {
        let is_kernel = |decorator: &String| {
            callable.unit.dialect.names.kernel_decorators.has(decorator.split('(').next().unwrap_or_default())
        };
        let can_raise = !callable.function.on_device && !callable.function.decorators.iter().any(is_kernel);
        let of = |remedy: &Remedy| match remedy {
            Remedy::Harmless(edits) => vec![Attempt { is_harmless: true, ..Attempt::new(edits.clone()) }],
            Remedy::Repeat { at, indent, statement } => {
                let layout = Layout { language: Language::Python, width: self.width, aligns: false };
                let edits =
                    vec![Edit::insert(*at, statement.lines().map(|line| layout.exploded(indent, line)).collect())];
                vec![Attempt { is_harmless: true, ..Attempt::new(edits) }]
            }
            Remedy::Rewrite(edits) if can_raise || edits.iter().all(|edit| !edit.text.contains("raise ")) => {
                vec![Attempt::new(edits.clone())]
            }
            Remedy::Guard(plan) if can_raise => {
                let is_plain = |it: &&Placement| {
                    it.span.is_empty() && it.caveat.is_none() && callable.unit.dialect.language == Language::Cpp
                };
                let moves = plan.placements.iter().filter(is_plain).filter_map(|it| moved_up(callable, it));
                let moves = moves.map(|edits| Attempt { needs_proof: true, ..Attempt::new(edits) });
                let placements = strictest_first(&plan.placements).map(|it| self.as_meant(callable, it));
                moves.chain(placements.filter_map(|it| self.guard(callable, &it))).collect()
            }
            Remedy::Rewrite(_) | Remedy::Guard(_) => vec![],
        };
        let mut attempts: Vec<Attempt> = vec![];
        for attempt in candidate.remedies.iter().flat_map(of) {
            match attempts.iter_mut().find(|known| known.edits == attempt.edits) {
                Some(known) => known.needs_proof &= attempt.needs_proof,
                None => attempts.push(attempt),
            }
        }
        attempts
    }

    /// "At least 2 elements" would misstate an operator that declares exactly 2, although it is all that the code needs.
    fn as_meant(&self, callable: Callable, placement: Placement) -> Placement {
        let exact = || {
            let Simple { subject, quantity: Quantity::Length, demand: Demand::AtLeast(least @ 2..) } =
                placement.check.simple.as_ref()?
            else {
                return None;
            };
            let operator = Operator::of(self.program, callable).name;
            let declared = self.program.registry.as_ref()?.declared_length(operator, subject)?;
            placement.check.with_exactly(declared).filter(|_| declared >= *least)
        };
        // A count that the file's other checks want positive is not merely kept from being zero.
        let is_habit = |check: &NewCheck| {
            let mut functions =
                callable.unit.module.functions.iter().filter(|_| callable.unit.file.text.contains(&check.condition));
            let tests_it = |it: Check| {
                !it.inverted && it.tests.iter().any(|test| callable.unit.file.slice(test.span) == check.condition)
            };
            functions.any(|function| checks::find(self.program.dialect(), function).into_iter().any(tests_it))
        };
        match exact().or_else(|| placement.check.positive().filter(is_habit)) {
            Some(check) => Placement { check, ..placement },
            None => placement,
        }
    }

    fn guard(&self, callable: Callable, placement: &Placement) -> Option<Attempt> {
        let (function, language) = (callable.function, callable.unit.dialect.language);
        let named = || function.params.iter().filter(|param| !param.name.is_empty());
        let (template, context) = self.templates.iter().find_map(|template| {
            let can_leave = template.returns.is_empty()
                || !placement.in_lambda && any_matches(&template.returns, &function.returns);
            let context = named().find(|param| any_matches(&template.context, &param.ty));
            (can_leave && (context.is_some() || template.context.is_empty())).then_some((template, context))
        })?;
        let done = named().find(|param| param.ty.contains("DoneCallback") && template.text.contains("{done}"));
        let operator = Operator::of(self.program, callable);
        let (step, mut message) = (indent_step(callable), Message::new(operator.name, language, placement));
        for param in &function.params {
            message.rename(&param.name, argument_name(self.program, &param.name));
        }
        let value = |name: &str| match name {
            "condition" => Some(with_exemptions(placement, language, true)),
            "negated" => Some(with_exemptions(placement, language, false)),
            "message" => Some(placement.own_message.clone().unwrap_or_else(|| message.written(template.message))),
            "literal" => Some(message.literal()),
            "context" => Some(context.map_or(String::new(), |param| param.name.clone())),
            "indent" => Some(step.clone()),
            "async" => Some(done.map_or("", |_| "_ASYNC").to_owned()),
            "done" => Some(done.map_or(String::new(), |done| format!(", {}", done.name))),
            "last_param" => named().next_back().map(|param| param.name.clone()),
            _ => None,
        };
        let is_one_string = placement.own_message.is_none() && message.written(template.message) == message.literal();
        let text = if is_one_string {
            template.text.replace("absl::StrCat({message})", "{message}")
        } else {
            template.text.clone()
        };
        let mut lines: Vec<String> = text.lines().map(|line| filled(line, value)).collect();
        if let Some(header) = &placement.loop_header {
            let body = lines.iter().map(|line| format!("{step}{line}"));
            lines = [format!("{header} {{")].into_iter().chain(body).chain(["}".to_owned()]).collect();
        }
        let layout = Layout { language, width: self.width, aligns: template.aligns };
        let laid_out = |line: &String| layout.indented(&placement.indent, line);
        let guard = NewGuard { program: self.program, callable, placement, operator, done };
        Some(Attempt {
            edits: vec![Edit { span: placement.span, text: lines.iter().map(laid_out).collect() }],
            is_harmless: !placement.span.is_empty(),
            needs_proof: placement.needs_proof,
            caveat: placement.caveat.or_else(|| guard.objection()),
        })
    }
}

/// The placements, after the forms of the best one that ask for an exact size, or a greater one.
fn strictest_first(placements: &[Placement]) -> impl Iterator<Item = Placement> {
    let best = placements.first().filter(|it| it.span.is_empty() && it.exemptions.is_empty() && it.caveat.is_none());
    let forms = |best: &'_ Placement| {
        let exact = |check| Placement { check, needs_proof: true, ..best.clone() };
        best.check.stricter_forms().into_iter().map(exact).collect::<Vec<_>>()
    };
    best.into_iter().flat_map(forms).chain(placements.iter().cloned())
}

/// The condition under which a call goes on, or the opposite.
fn with_exemptions(placement: &Placement, language: Language, holds: bool) -> String {
    let [or, and] = if language == Language::Python { [" or ", " and "] } else { [" || ", " && "] };
    let (joint, other) = if holds { (or, and) } else { (and, or) };
    let (condition, negated) = match &placement.own_test {
        Some((condition, negated)) => (condition, negated),
        None => (&placement.check.condition, &placement.check.negated),
    };
    let own = if holds { condition } else { negated };
    let is_nested = own.contains(other) && !placement.exemptions.is_empty();
    let cases = placement.exemptions.iter().map(|it| if holds { it.applies.clone() } else { it.negated.clone() });
    cases.chain([if is_nested { format!("({own})") } else { own.clone() }]).collect::<Vec<_>>().join(joint)
}

/// Fills in placeholders in one pass, so that braces in the source text are never taken for one.
fn filled(line: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let mut pieces = line.split('{');
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| {
        let known = piece.split_once('}').and_then(|(name, rest)| Some(value(name)? + rest));
        text + &known.unwrap_or_else(|| format!("{{{piece}"))
    })
}

fn indent_step(callable: Callable) -> String {
    let (file, function) = (&callable.unit.file, callable.function);
    let inner = function.body.last().map_or("", |stmt| file.indent_at(stmt.span.start));
    inner.strip_prefix(file.indent_at(function.span.start)).filter(|step| !step.is_empty()).unwrap_or("  ").to_owned()
}
