//! Writes the missing check in the idiom of the file.

use super::construction::attribute_check;
use super::intent::{as_meant, strictest_first};
use super::layout::Layout;
use super::message::{Message, Operator, argument_name};
use super::missing_return;
use super::objections::NewGuard;
use super::reorder::moved_up;
use crate::base::source::{Edit, Language, glob_matches};
use crate::library::dialect::FixTemplate;
use crate::program::{Callable, Program};
use crate::rules::{Candidate, Placement, Remedy, assertion};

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
    /// The size that it wants to be at least some number in every case, and that number.
    pub floor: Option<(String, i64)>,
    /// What is written instead of `edits`, which are then there only to be proven.
    pub once_proven: Option<Vec<Edit>>,
}

impl Attempt {
    pub fn new(edits: Vec<Edit>) -> Self {
        Self { edits, is_harmless: false, needs_proof: false, caveat: None, floor: None, once_proven: None }
    }
}

/// The habits of one file.
pub struct Writer<'a> {
    program: &'a Program,
    /// The file's findings.
    known: &'a [Candidate],
    templates: Vec<&'a FixTemplate>,
    layout: Layout,
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    let matches = |pattern: &String| {
        glob_matches(pattern, text) || pattern.strip_suffix('*').is_some_and(|head| glob_matches(head, text))
    };
    patterns.iter().any(matches)
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a Program, known: &'a [Candidate]) -> Self {
        let unit = program.target();
        let count = |text: &String| unit.file.text.matches(text).count();
        let is_in_idiom = |template: &&FixTemplate| {
            let rivals = template.rival.iter().zip(&template.file_has);
            template.file_has.iter().all(|text| count(text) > 0)
                && rivals.into_iter().all(|(rival, own)| count(rival) <= count(own))
        };
        Self {
            program,
            known,
            templates: unit.dialect.fixes.iter().filter(is_in_idiom).collect(),
            layout: Layout::of(&unit.file.text, unit.dialect.language),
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
                let edits =
                    vec![Edit::insert(*at, statement.lines().map(|line| self.layout.exploded(indent, line)).collect())];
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
                let placements: Vec<Placement> =
                    strictest_first(&plan.placements).map(|it| as_meant(self.program, callable, it)).collect();
                let constructed = placements.iter().filter_map(|it| self.in_constructor(callable, it));
                let guards = placements.iter().filter_map(|it| self.with_run(callable, it));
                let stop = plan.placements.last().and_then(|it| missing_return::added(callable, it));
                let stop = stop.map(|edit| Attempt { is_harmless: true, ..Attempt::new(vec![edit]) });
                stop.into_iter().chain(moves).chain(constructed).chain(guards).collect()
            }
            Remedy::Rewrite(_) | Remedy::Guard(_) => vec![],
        };
        let mut attempts: Vec<Attempt> = vec![];
        for attempt in candidate.remedies.iter().flat_map(of) {
            match attempts
                .iter_mut()
                .find(|known| (&known.edits, &known.once_proven) == (&attempt.edits, &attempt.once_proven))
            {
                Some(known) => known.needs_proof &= attempt.needs_proof,
                None => attempts.push(attempt),
            }
        }
        attempts
    }

    fn in_constructor(&self, kernel: Callable, placement: &Placement) -> Option<Attempt> {
        let check = attribute_check(self.program, kernel, placement)?;
        let once_proven = Some(self.guard(check.constructor, &check.in_constructor)?.edits);
        Some(Attempt { once_proven, ..self.guard(kernel, &check.at_top)? })
    }

    /// The check with its neighbours. Assertions that follow each other become checks together.
    fn with_run(&self, callable: Callable, placement: &Placement) -> Option<Attempt> {
        let mut attempt = self.guard(callable, placement)?;
        let is_reported = |it: &Placement| self.known.iter().any(|other| it.span.contains(other.finding.at.span));
        for neighbour in assertion::run_around(callable, placement.span).into_iter().filter(|it| !is_reported(it)) {
            let neighbour = Placement { in_lambda: placement.in_lambda, ..neighbour };
            attempt.edits.extend(self.guard(callable, &neighbour).into_iter().flat_map(|it| it.edits));
        }
        attempt.edits.sort_by_key(|edit| edit.span);
        Some(attempt)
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
        let prefix = if operator.is_helper && !placement.span.is_empty() { "" } else { operator.as_spelt_in(callable) };
        let (step, mut message) = (indent_step(callable), Message::new(prefix, language, placement));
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
        let layout = Layout { aligns: self.layout.aligns || template.aligns, ..self.layout };
        let laid_out = |line: &String| layout.indented(&placement.indent, line);
        let guard = NewGuard { program: self.program, callable, placement, operator, done };
        Some(Attempt {
            edits: vec![Edit { span: placement.span, text: lines.iter().map(laid_out).collect() }],
            is_harmless: !placement.span.is_empty(),
            needs_proof: placement.needs_proof,
            caveat: placement.caveat.or_else(|| guard.objection()),
            floor: placement.floor(),
            once_proven: None,
        })
    }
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
