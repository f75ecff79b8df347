//! The checks of a function, split into the conditions that they enforce.

use super::unit::Callable;
use crate::base::finding::Property;
use crate::base::source::{Language, Span, identifiers, one_line, replace_words, squeeze};
use crate::library::checks::{self, called, callee_path, property_of};
use crate::library::dialect::Dialect;
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, Stmt, StmtKind, UnaryOp};

/// A guard with one of these in its name passes on the status of a call. It states no condition of its own.
const STATUS_GUARDS: [&str; 5] = ["_OK", "_STATUS", "IF_ERROR", "ASSIGN_OR_RETURN", "CUDA_CHECK"];
const PYTHON_TYPES: [&str; 10] = ["int", "float", "bool", "str", "bytes", "complex", "tuple", "list", "dict", "set"];
const COMMON_WORDS: [&str; 11] =
    ["_", "is", "not", "in", "None", "nullptr", "NULL", "self", "this", "isinstance", "len"];
/// An `if` that does more than this before it fails is a branch of the computation, and not a check.
const MAX_STATEMENTS_IN_CHECK: usize = 3;

/// A check that states a condition on values, and that release builds keep.
pub struct Check<'p> {
    pub stmt: &'p Stmt,
    /// Its text, without any `else` branch.
    pub span: Span,
    pub conditions: Vec<Condition>,
}

/// One part of a check. All of a check's parts must hold for it to pass.
pub struct Condition {
    pub expr: Expr,
    /// The check passes if `expr` is false.
    pub is_negated: bool,
    pub form: Form,
}

/// A condition in a normal form, so that `assert a < b` and `if b <= a: raise` are equal.
#[derive(PartialEq, Hash)]
pub enum Form {
    Comparison(String, BinaryOp, String),
    Test { text: String, is_negated: bool },
}

impl Form {
    /// Whether the two say the same in the same words, where `a == b` is `b == a`.
    pub fn is_like(&self, other: &Self) -> bool {
        self == other
            || matches!((self, other), (Self::Comparison(a, op @ (BinaryOp::Eq | BinaryOp::Ne), b), Self::Comparison(c, own, d)) if (a, op, b) == (d, own, c))
    }

    /// Whether this is `a < b`, and `other` is `a <= b`.
    pub fn tightens(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Comparison(a, BinaryOp::Lt, b), Self::Comparison(c, BinaryOp::Le, d)) if (a, b) == (c, d))
    }
}

fn negation(op: BinaryOp) -> Option<BinaryOp> {
    use BinaryOp::*;
    let opposites = [(Lt, Ge), (Le, Gt), (Eq, Ne), (In, NotIn)];
    opposites.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).find(|(own, _)| *own == op).map(|(_, other)| other)
}

/// `source` is the text that the spans of `expr` point into.
pub fn split(source: &str, expr: &Expr, is_negated: bool, conditions: &mut Vec<Condition>) {
    let text = |expr: &Expr| squeeze(source.get(expr.span.start..expr.span.end).unwrap_or(""));
    let form = match &expr.kind {
        ExprKind::Unary(UnaryOp::Not, inner) => return split(source, inner, !is_negated, conditions),
        ExprKind::Binary(op, left, right) if *op == if is_negated { BinaryOp::Or } else { BinaryOp::And } => {
            return [left, right].into_iter().for_each(|part| split(source, part, is_negated, conditions));
        }
        ExprKind::Binary(op, left, right) => {
            negation(*op).map(|opposite| match if is_negated { opposite } else { *op } {
                BinaryOp::Gt => Form::Comparison(text(right), BinaryOp::Lt, text(left)),
                BinaryOp::Ge => Form::Comparison(text(right), BinaryOp::Le, text(left)),
                op => Form::Comparison(text(left), op, text(right)),
            })
        }
        _ => None,
    };
    let form = form.unwrap_or_else(|| Form::Test { text: text(expr), is_negated });
    conditions.push(Condition { expr: expr.clone(), is_negated, form });
}

/// What a guard macro or function enforces, as one expression over its operands `tests`.
fn enforced(dialect: &Dialect, call: &Call, tests: &[&Expr]) -> Option<Expr> {
    let guard = dialect.functions.find(callee_path(call), call.args.len())?;
    let [step] = &guard.steps[..] else { return None };
    if STATUS_GUARDS.iter().any(|word| call.name().contains(word)) {
        return None;
    }
    let span = Span::new(call.callee.span.start, tests.last()?.span.end);
    Some(match (&step.kind, tests) {
        (ExprKind::Name(_), [test]) => (*test).clone(),
        (ExprKind::Binary(op, a, b), [left, right]) if a.as_name().and(b.as_name()).is_some() => {
            Expr::new(ExprKind::Binary(*op, Box::new((*left).clone()), Box::new((*right).clone())), span)
        }
        // The call itself stands for the condition, without the arguments that only go into the message.
        _ => {
            let operand = |arg: &Expr| match tests.iter().any(|test| test.span == arg.span) {
                true => arg.clone(),
                false => Expr::new(ExprKind::Opaque(vec![]), arg.span),
            };
            let call = Call { args: call.args.iter().map(operand).collect(), ..call.clone() };
            Expr::new(ExprKind::Call(Box::new(call)), span)
        }
    })
}

/// The checks of a function, in order. One whose test also writes to a variable is left out.
pub fn checks(callable: Callable<'_>) -> Vec<Check<'_>> {
    let (dialect, mut checks) = (&*callable.unit.dialect, vec![]);
    let writes = |expr: &Expr| matches!(expr.kind, ExprKind::Assign { .. } | ExprKind::Unary(UnaryOp::AddressOf, _));
    for check in checks::find(dialect, callable.function).into_iter().filter(|check| !check.is_debug_only(dialect)) {
        let (stmt, mut span) = (check.stmt, check.stmt.span);
        if let StmtKind::If { then, otherwise, .. } = &stmt.kind {
            if then.len() > MAX_STATEMENTS_IN_CHECK {
                continue;
            }
            span.end = then.last().filter(|_| !otherwise.is_empty()).map_or(span.end, |last| last.span.end);
        }
        let test = match called(stmt) {
            Some(call) => enforced(dialect, call, &check.tests),
            None => check.tests.first().map(|test| (*test).clone()),
        };
        let Some(test) = test.filter(|test| !test.any(writes)) else { continue };
        let mut conditions = vec![];
        split(&callable.unit.file.text, &test, check.inverted, &mut conditions);
        checks.push(Check { stmt, span, conditions });
    }
    checks.sort_by_key(|check| check.span);
    checks
}

/// The variables and fields that `expr` reads. Modules, types, constants and a kernel's context are left out.
pub fn subjects(callable: Callable, expr: &Expr) -> Vec<String> {
    let (dialect, function) = (&*callable.unit.dialect, callable.function);
    let is_python = dialect.language == Language::Python;
    let is_subject = |name: &str| {
        if let Some(param) = function.params.iter().find(|param| param.name == name) {
            let is_receiver = is_python && function.class.is_some() && ["self", "cls"].contains(&name);
            return !is_receiver && !dialect.is_any_context(&param.ty);
        }
        let rest = name.strip_prefix('k').unwrap_or(name).trim_start_matches('_');
        // A short name in capitals, such as `N` or `HW`, is a size.
        let is_constant_or_type = name.len() > 2 && rest.starts_with(char::is_uppercase);
        let is_module = callable.unit.module.imports.iter().any(|import| import.alias.as_deref() == Some(name));
        !(is_constant_or_type || is_module || name == "this" || is_python && PYTHON_TYPES.contains(&name))
    };
    let mut names: Vec<&str> = expr.variables().into_iter().filter(|name| is_subject(name)).collect();
    let mut methods = vec![];
    expr.walk(&mut |part| match &part.kind {
        ExprKind::Call(call) => methods.push(call.callee.span),
        ExprKind::Member { base, name, .. } if !methods.contains(&part.span) && !dialect.has_contract(name) => {
            let is_of_value = base.as_name().is_some_and(|base| ["self", "this"].contains(&base) || is_subject(base));
            names.extend(Some(name.as_str()).filter(|name| is_of_value && is_subject(name) && !names.contains(name)));
        }
        _ => {}
    });
    names.into_iter().map(str::to_owned).collect()
}

/// The comparisons and calls that `expr` joins with `and`, `or`, `not`, `all` and `any`.
fn atoms(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Unary(UnaryOp::Not, _) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => {
            expr.children().into_iter().flat_map(atoms).collect()
        }
        ExprKind::Call(call) if ["all", "any"].contains(&call.name()) => call.args.iter().flat_map(atoms).collect(),
        ExprKind::Comprehension(each) => atoms(&each.element),
        _ => vec![expr],
    }
}

/// A test with its variables left out, which is the same whichever way a check uses it.
pub struct Pattern {
    pub text: String,
    pub variables: Vec<String>,
    /// It names a type, a constant or a function of the repository's own. `x > 0` is found in any code.
    pub is_distinctive: bool,
}

impl Pattern {
    /// Whether it is the same test of the same variables, or a distinctive one of any.
    pub fn is_like(&self, other: &Self) -> bool {
        self.text == other.text && (self.is_distinctive || self.variables == other.variables)
    }
}

/// The subjects of `conditions`, each once.
pub fn subjects_of<'c>(callable: Callable, conditions: impl IntoIterator<Item = &'c Condition>) -> Vec<String> {
    let mut names = vec![];
    for name in conditions.into_iter().flat_map(|condition| subjects(callable, &condition.expr)) {
        names.extend(Some(name).filter(|name| !names.contains(name)));
    }
    names
}

impl Condition {
    pub fn span(&self) -> Span {
        self.expr.span
    }

    /// What must hold, as code. `source` is the text that its spans point into.
    pub fn text(&self, source: &str, language: Language) -> String {
        use BinaryOp::*;
        let text = |expr: &Expr| one_line(source.get(expr.span.start..expr.span.end).unwrap_or(""));
        let is_python = language == Language::Python;
        let comparison = || {
            let ExprKind::Binary(op, left, right) = &self.expr.kind else { return None };
            let op = if self.is_negated { negation(*op)? } else { *op };
            let [equal, unequal] =
                if is_python && matches!(right.kind, ExprKind::Null) { ["is", "is not"] } else { ["==", "!="] };
            let signs = [
                (Lt, "<"),
                (Le, "<="),
                (Gt, ">"),
                (Ge, ">="),
                (Eq, equal),
                (Ne, unequal),
                (In, "in"),
                (NotIn, "not in"),
            ];
            Some(format!("{} {} {}", text(left), signs.iter().find(|(own, _)| *own == op)?.1, text(right)))
        };
        comparison().unwrap_or_else(|| match (self.is_negated, is_python) {
            (false, _) => text(&self.expr),
            (true, true) => format!("not ({})", text(&self.expr)),
            (true, false) => format!("!({})", text(&self.expr)),
        })
    }

    /// `source` is the text that its spans point into.
    pub fn patterns(&self, source: &str, callable: Callable) -> Vec<Pattern> {
        let pattern = |atom: &Expr| {
            let mut variables = subjects(callable, atom);
            variables.retain(|name| atom.variables().contains(&name.as_str()));
            let slice = |expr: &Expr| source.get(expr.span.start..expr.span.end).unwrap_or("");
            // A check may refuse `a >= b` where another requires `a < b`.
            let code = match &atom.kind {
                ExprKind::Binary(BinaryOp::Lt | BinaryOp::Ge, less, more)
                | ExprKind::Binary(BinaryOp::Gt | BinaryOp::Le, more, less) => {
                    format!("{}<{}", slice(less), slice(more))
                }
                _ => slice(atom).trim_matches(['(', ')']).to_owned(),
            };
            let text = replace_words(&code, |word| variables.iter().any(|name| name == word).then(|| "_".into()));
            let is_own = |word: &str| {
                !COMMON_WORDS.contains(&word)
                    && !PYTHON_TYPES.contains(&word)
                    && !callable.unit.dialect.has_contract(word)
            };
            let is_distinctive = identifiers(&text).any(is_own);
            Pattern {
                text: squeeze(&text.replace("!=", "==").replace(" not ", " ").replace('"', "'")),
                variables,
                is_distinctive,
            }
        };
        atoms(&self.expr).into_iter().map(pattern).collect()
    }

    pub fn property(&self, dialect: &Dialect) -> Property {
        property_of(dialect, &self.expr)
    }
}

/// The property of the first of `conditions` that has a specific one.
pub fn main_property<'c>(dialect: &Dialect, conditions: impl IntoIterator<Item = &'c Condition>) -> Property {
    let mut properties = conditions.into_iter().map(|condition| condition.property(dialect));
    properties.find(|property| *property != Property::Other).unwrap_or(Property::Other)
}
