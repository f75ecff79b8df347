//! Writes terms back as source text, in the words of one function.

use super::frame::Frame;
use super::state::{Place, State};
use crate::base::source::{Language, Span, one_line};
use crate::library::dialect::Dialect;
use crate::logic::algebra::Linear;
use crate::logic::{Id, Kind, Op, Terms};
use crate::syntax::ir::{Expr, ExprKind, UnaryOp};

/// Which of the ways to write a value a new check uses.
#[derive(Clone, Copy, PartialEq)]
pub enum Wording {
    /// `input.size(1)`, which can stand before the variable that holds it.
    Arguments,
    /// `channels`.
    Locals,
}

pub struct Renderer<'a, 'p> {
    terms: &'a Terms<'p>,
    frame: &'a Frame<'p>,
    dialect: &'p Dialect,
    /// The variables in scope, parameters and early declarations first.
    variables: Vec<(&'p str, Id)>,
    /// Those of them that some path has not bound.
    maybe_unbound: Vec<Place<'p>>,
    /// Set where the text is to be run, and not only read.
    wording: Option<Wording>,
}

impl<'a, 'p> Renderer<'a, 'p> {
    pub(super) fn new(terms: &'a Terms<'p>, dialect: &'p Dialect, frame: &'a Frame<'p>, state: &State<'p>) -> Self {
        let in_scope = |(place, value): (&Place<'p>, &Id)| match *place {
            Place::Variable(number, name) if number == frame.number && frame.declared.contains_key(name) => {
                Some((name, *value))
            }
            Place::Field(object, name) if Some(object) == frame.this && dialect.language == Language::Cpp => {
                Some((name, *value))
            }
            _ => None,
        };
        let mut variables: Vec<(&str, Id)> = state.values.iter().filter_map(in_scope).collect();
        variables.sort_by_key(|(name, _)| (frame.declared.get(name).map_or(usize::MAX, |(_, span)| span.start), *name));
        Self { terms, frame, dialect, variables, maybe_unbound: state.maybe_unbound.clone(), wording: None }
    }

    /// The same for the code of a new check, which can use only the variables that are `kept`.
    pub fn for_check(mut self, wording: Wording, is_kept: impl Fn(&str, Id) -> bool) -> Self {
        self.variables.retain(|(name, value)| is_kept(name, *value));
        let is_python = self.dialect.language == Language::Python;
        if is_python {
            self.variables.retain(|(name, _)| !self.maybe_unbound.contains(&Place::Variable(self.frame.number, name)));
            // After `array = asarray(items)` both are one value here, but only the later has an array's members.
            self.variables.reverse();
        }
        // A plain accessor throws on a size that is symbolic.
        let keeps_locals =
            is_python || self.frame.callable.function.mentions.iter().any(|name| name.starts_with("sym_"));
        Self { wording: Some(if keeps_locals { Wording::Locals } else { wording }), ..self }
    }

    pub fn source(&self, expr: &Expr) -> String {
        one_line(self.frame.callable.unit.file.slice(expr.span))
    }

    /// The variables that hold `id`.
    pub fn names(&self, id: Id) -> impl Iterator<Item = &'p str> {
        self.variables.iter().filter(move |(_, value)| *value == id).map(|(name, _)| *name)
    }

    /// The variables that hold a shape, a view or a pointer of `id`, and then those that do so on some paths.
    pub fn holders(&self, id: Id) -> Vec<&'p str> {
        let views = self
            .variables
            .iter()
            .filter(|(_, value)| *value != id && self.terms.owner(*value) == id)
            .map(|(name, _)| *name);
        let is_view = |value: &Id| *value != id && self.terms.owner(*value) == id;
        let mut written: Vec<&Expr> =
            self.frame.written.iter().filter(|(value, _)| is_view(value)).map(|(_, expr)| *expr).collect();
        written.sort_by_key(|expr| expr.span);
        let may_hold = |value: Id| {
            let arms = self.terms.arms(self.terms.owner(value));
            arms.len() > 1 && arms.into_iter().any(|arm| self.terms.owner(arm) == id)
        };
        let choices = self.variables.iter().filter(|(_, value)| may_hold(*value)).map(|(name, _)| *name);
        views.chain(written.into_iter().filter_map(|expr| expr.variables().first().copied())).chain(choices).collect()
    }

    /// How the function wrote `id`, if every variable in that text is still in scope.
    pub fn written(&self, id: Id) -> Option<&'p Expr> {
        let is_current = |name: &&str| {
            !self.frame.declared.contains_key(name) || self.variables.iter().any(|(known, _)| known == name)
        };
        self.frame.written.get(&id).copied().filter(|expr| {
            expr.as_name().is_none_or(|name| !self.frame.declared.contains_key(name))
                && expr.variables().iter().all(is_current)
        })
    }

    fn operand_text(&self, expr: &Expr) -> String {
        let needs_parentheses = !expr.parenthesised
            && matches!(
                expr.kind,
                ExprKind::Binary(..) | ExprKind::Choice { .. } | ExprKind::Unary(..) | ExprKind::Cast(..)
            );
        let text = self.source(expr);
        if needs_parentheses && !text.contains("_cast<") { format!("({text})") } else { text }
    }

    /// `id` as an operand that binds tighter than any operator.
    pub fn value(&self, id: Id) -> Option<String> {
        let terms = self.terms;
        if let Op::Int(value) = terms.op(id) {
            return Some(value.to_string());
        }
        let is_accessor = match terms.op(id) {
            Op::Rank | Op::Dim | Op::Numel | Op::Len | Op::Element => {
                matches!(terms.op(terms.arg(id, 0)), Op::Input(..)) && self.names(terms.arg(id, 0)).next().is_some()
            }
            _ => false,
        };
        if is_accessor
            && self.wording == Some(Wording::Arguments)
            && let Some(text) = self.composed(id)
        {
            return Some(text);
        }
        let nullable =
            self.variables.iter().find(|(_, value)| terms.op(*value) == Op::Nullable && terms.arg(*value, 0) == id);
        if let Some(name) = self.names(id).next().or(nullable.map(|(name, _)| *name)) {
            return Some(name.to_owned());
        }
        self.written(id).map(|expr| self.operand_text(expr)).or_else(|| self.composed(id))
    }

    /// `id` in an expression that is compared with signed numbers.
    pub fn signed(&self, id: Id) -> Option<String> {
        self.sum(&self.terms.linear(id), true)
    }

    /// `id`, built from the text of its parts.
    fn composed(&self, id: Id) -> Option<String> {
        let terms = self.terms;
        let infix = |operator: &str| {
            Some(format!("({} {operator} {})", self.value(terms.arg(id, 0))?, self.value(terms.arg(id, 1))?))
        };
        match terms.op(id) {
            Op::Const(name) => Some(name.to_owned()),
            Op::Rank => self.rank(id),
            Op::Dim => self.template("dim", id),
            Op::Numel => self.template("numel", id),
            Op::Len => self.template("len", id),
            Op::Dtype => self.template("dtype", id),
            Op::Device => self.template("device", id),
            Op::Property("dtype_of") => self.template("dtype_of", id),
            Op::Element if !matches!(terms.op(terms.arg(id, 0)), Op::Data(_)) => {
                Some(format!("{}[{}]", self.value(terms.arg(id, 0))?, self.value(terms.arg(id, 1))?))
            }
            Op::Sum(_) => Some(format!("({})", self.sum(&terms.linear(id), false)?)),
            Op::Mul => infix("*"),
            Op::Div => infix(if self.dialect.language == Language::Python { "//" } else { "/" }),
            Op::Mod => infix("%"),
            _ => None,
        }
    }

    fn rank(&self, rank: Id) -> Option<String> {
        let is_shape =
            |value: &Id| self.terms.op(*value) == Op::Shape && self.terms.arg(*value, 0) == self.terms.arg(rank, 0);
        if self.dialect.language != Language::Python {
            return self.template("rank", rank);
        }
        let named = self.variables.iter().find(|(_, value)| is_shape(value)).map(|(shape, _)| (*shape).to_owned());
        // Many objects have a shape and no other member of an array.
        let is_array = self
            .names(self.terms.arg(rank, 0))
            .next()
            .and_then(|name| self.frame.declared.get(name))
            .is_some_and(|(ty, _)| self.dialect.type_of(ty).kind == Kind::Tensor && !ty.ends_with("Like"));
        let written = || {
            let shape = self.frame.written.keys().find(|value| is_shape(value))?;
            self.written(*shape).filter(|_| self.wording.is_some() && !is_array).map(|expr| self.source(expr))
        };
        named.or_else(written).map(|shape| format!("len({shape})")).or_else(|| self.template("rank", rank))
    }

    /// Fills the dialect's template for an accessor: `{0}` is the object, `{0.}` the object with `.` or `->`.
    pub fn template(&self, name: &str, id: Id) -> Option<String> {
        let (template, args) = (self.dialect.templates.get(name)?, self.terms.args(id));
        let object = args[0];
        let taken = |(value, receiver): (&Id, &(&'p Expr, bool))| {
            (*value == object || self.terms.op(*value) == Op::Nullable && self.terms.arg(*value, 0) == object)
                .then_some(*receiver)
        };
        let receiver = self.frame.receivers.iter().filter_map(taken).min_by_key(|(expr, _)| expr.span);
        let text = self.value(object).or_else(|| receiver.map(|(expr, _)| self.operand_text(expr)))?;
        let is_pointer = match (receiver, self.frame.declared.get(text.as_str())) {
            (_, Some((ty, _))) if self.dialect.type_of(ty).optional => name != "present",
            (Some((expr, arrow)), _) if self.source(expr) == text => arrow,
            (_, declared) => declared.is_some_and(|(ty, _)| ty.contains('*')),
        };
        let access = if is_pointer && self.dialect.language == Language::Cpp { "->" } else { "." };
        let index = args.get(1).map_or(Some(String::new()), |index| self.axis(object, *index))?;
        Some(template.replace("{0.}", &format!("{text}{access}")).replace("{0}", &text).replace("{1}", &index))
    }

    pub fn axis(&self, tensor: Id, index: Id) -> Option<String> {
        let linear = self.terms.linear(index);
        let from_end = matches!(linear.parts[..], [(atom, 1)] if self.terms.op(atom) == Op::Rank && self.terms.arg(atom, 0) == tensor);
        match self.dialect.templates.get("axis_from_end").filter(|_| from_end && linear.constant < 0) {
            Some(template) => Some(template.replace("{0}", &linear.constant.unsigned_abs().to_string())),
            None => self.sum(&linear, false),
        }
    }

    /// With `signed`, lengths are cast so that they compare safely with signed values.
    fn sum(&self, linear: &Linear, signed: bool) -> Option<String> {
        let mut text = String::new();
        let (positive, negative): (Vec<_>, Vec<_>) = linear.parts.iter().partition(|part| part.1 > 0);
        for &(atom, coefficient) in positive.into_iter().chain(negative) {
            let cast = (signed && self.terms.op(atom) == Op::Len && self.names(atom).next().is_none())
                .then(|| self.template("signed_len", atom));
            let operand = cast.flatten().or_else(|| self.value(atom))?;
            text += match (text.is_empty(), coefficient > 0) {
                (true, true) => "",
                (true, false) => "-",
                (false, true) => " + ",
                (false, false) => " - ",
            };
            text += &if coefficient.abs() == 1 { operand } else { format!("{} * {operand}", coefficient.abs()) };
        }
        Some(match linear.constant {
            constant if text.is_empty() => constant.to_string(),
            0 => text,
            constant => format!("{text} {} {}", if constant > 0 { '+' } else { '-' }, constant.abs()),
        })
    }

    /// `formula`, or with `holds` false its negation.
    pub fn formula(&self, formula: Id, holds: bool) -> Option<String> {
        let (terms, python) = (self.terms, self.dialect.language == Language::Python);
        match terms.op(formula) {
            Op::Not => self.formula(terms.arg(formula, 0), !holds),
            op @ (Op::And | Op::Or) => {
                let part = |part: &Id| {
                    let text = self.formula(*part, holds)?;
                    Some(if matches!(terms.op(*part), Op::And | Op::Or) { format!("({text})") } else { text })
                };
                Some(
                    terms
                        .args(formula)
                        .iter()
                        .map(part)
                        .collect::<Option<Vec<_>>>()?
                        .join(self.connective((op == Op::And) == holds)),
                )
            }
            Op::AtMostZero | Op::IsZero => self.comparison(formula, holds),
            Op::Present => {
                let subject = terms.arg(formula, 0);
                let text = match terms.op(subject) {
                    Op::Property("dense") => self.template("dense", subject)?,
                    // A test such as `is_sparse()`, or a flag, is its own truth value.
                    Op::Property(name) if name.starts_with("is_") || name == "defined" => self.value(subject)?,
                    Op::Input(_, ty) if ty.kind == Kind::Truth && !ty.optional => self.value(subject)?,
                    Op::Nullable if self.dialect.language == Language::Cpp => self.template("non_null", formula)?,
                    _ if self
                        .names(subject)
                        .any(|name| self.frame.declared.get(name).is_some_and(|(ty, _)| ty.contains('*'))) =>
                    {
                        self.template("non_null", formula)?
                    }
                    _ => self.template("present", formula)?,
                };
                Some(match () {
                    () if holds => text,
                    () if python && text.contains(" is not ") => text.replace(" is not ", " is "),
                    () if python => format!("not {text}"),
                    () if text.contains(" != ") => text.replace(" != ", " == "),
                    () => format!("!{text}"),
                })
            }
            _ => None,
        }
    }

    pub fn connective(&self, conjunction: bool) -> &'static str {
        match (self.dialect.language, conjunction) {
            (Language::Python, true) => " and ",
            (Language::Python, false) => " or ",
            (Language::Cpp, true) => " && ",
            (Language::Cpp, false) => " || ",
        }
    }

    /// A test from the source, or its negation, as an operand of `and` or `or`.
    pub fn test(&self, test: &Expr, holds: bool) -> String {
        let bare = |expr: &Expr| match &expr.kind {
            ExprKind::Binary(op, ..) if op.is_comparison() => self.source(expr),
            ExprKind::Unary(UnaryOp::Not, _) => self.source(expr),
            _ => self.operand_text(expr),
        };
        let opposite = |left: &Expr, right: &Expr| {
            let between = self.frame.callable.unit.file.slice(Span::new(left.span.end, right.span.start));
            let pairs = [("==", "!="), ("!=", "=="), ("is", "is not"), ("is not", "is")];
            let (_, operator) = pairs.into_iter().find(|(own, _)| *own == between.trim())?;
            Some(format!("{} {operator} {}", self.source(left), self.source(right)))
        };
        match (holds, self.dialect.language, &test.kind) {
            (true, ..) => bare(test),
            (false, _, ExprKind::Unary(UnaryOp::Not, inner)) => bare(inner),
            (false, _, ExprKind::Binary(_, left, right)) if let Some(text) = opposite(left, right) => text,
            (false, Language::Python, _) => format!("not {}", self.operand_text(test)),
            (false, Language::Cpp, _) => format!("!{}", self.operand_text(test)),
        }
    }

    fn comparison(&self, formula: Id, holds: bool) -> Option<String> {
        let terms = self.terms;
        let linear = terms.linear(terms.arg(formula, 0));
        let side = |sign: i64| Linear {
            parts: linear.parts.iter().filter(|part| part.1 * sign > 0).map(|(atom, k)| (*atom, k * sign)).collect(),
            constant: 0,
        };
        let (mut left, mut right) = (side(1), Linear { constant: -linear.constant, ..side(-1) });
        // Each operator, then its negation and its mirror image.
        const OPERATORS: [(&str, &str, &str); 6] = [
            ("<=", ">", ">="),
            ("<", ">=", ">"),
            (">=", "<", "<="),
            (">", "<=", "<"),
            ("==", "!=", "=="),
            ("!=", "==", "!="),
        ];
        let entry = |operator| OPERATORS.iter().find(|entry| entry.0 == operator).unwrap_or(&OPERATORS[0]);
        let mut operator = if terms.op(formula) == Op::IsZero { "==" } else { "<=" };
        if operator == "<=" && right.constant == -1 {
            (operator, right.constant) = ("<", 0);
        }
        let names_value = |side: &Linear| {
            side.parts.iter().any(|part| !terms.is_extent(part.0) && !matches!(terms.op(part.0), Op::Const(_)))
        };
        if left.parts.is_empty() && names_value(&right) {
            // `-n <= axis`, not `0 <= n + axis`.
            (left.parts, right.parts) = right.parts.iter().copied().partition(|part| terms.is_extent(part.0));
            left.parts.iter_mut().for_each(|part| part.1 = -part.1);
        }
        if left.parts.is_empty() || names_value(&right) && !names_value(&left) {
            (left.constant, right.constant) = (-right.constant, 0);
            (left, right, operator) = (right, left, entry(operator).2);
        }
        let signed = linear.parts.iter().any(|part| terms.op(part.0) != Op::Len);
        Some(format!(
            "{} {} {}",
            self.sum(&left, signed)?,
            if holds { operator } else { entry(operator).1 },
            self.sum(&right, signed)?
        ))
    }
}
