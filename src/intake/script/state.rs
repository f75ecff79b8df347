//! The values at hand, and what a piece of Python does to them.

use std::sync::LazyLock;

use regex::Regex;

use super::operations::{self, Arguments};
use super::value::{Tensor, Value, dtype_named};
use crate::base::source::identifiers;
use crate::reproduce::for_intake::SeenTensor;
use crate::syntax::ir::{Call, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_exprs, walk_stmts};
use crate::syntax::parse_statements;

/// The names that a script has without making them.
const MODULES: &str = "torch tf tensorflow jax jnp lax np numpy nn F math os sys tempfile uuid";
const BUILTINS: &str = "abs all any bool bytearray bytes callable chr complex dict divmod enumerate filter float format getattr \
    hasattr int isinstance iter len list map max min next object open ord pow print range repr reversed round set setattr slice \
    sorted str sum super tuple type zip Exception RuntimeError TypeError ValueError __name__";

#[derive(Clone, Default)]
pub struct State {
    /// The one that was assigned last comes last.
    values: Vec<(String, Value)>,
}

/// A call in a step.
pub struct Called {
    /// Its dotted name. That of a method begins with the dot.
    pub callee: String,
    /// A method's receiver comes first.
    pub arguments: Arguments,
    pub result: Value,
}

#[derive(Default)]
pub struct Effect {
    /// The variables that it assigns.
    pub targets: Vec<String>,
    /// The variables that it reads, and that exist.
    pub inputs: Vec<String>,
    /// Those that no step has made.
    pub missing: Vec<String>,
    /// Why the library would refuse it.
    pub impossible: Option<String>,
    /// The outermost comes last.
    pub calls: Vec<Called>,
}

impl State {
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.values.iter().find(|(own, _)| own == name).map(|(_, value)| value)
    }

    pub fn set(&mut self, name: &str, value: Value) {
        self.values.retain(|(own, _)| own != name);
        self.values.push((name.to_owned(), value));
    }

    pub fn values(&self) -> impl DoubleEndedIterator<Item = (&str, &Value)> {
        self.values.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// `wanted`, or the first name like it that is free.
    pub fn free_name(&self, wanted: &str) -> String {
        let numbered = (2..).map(|number| format!("{wanted}{number}"));
        let is_free = |name: &String| self.get(name).is_none() && !MODULES.split(' ').any(|module| module == name);
        std::iter::once(wanted.to_owned()).chain(numbered).find(is_free).unwrap_or_default()
    }

    /// `None` if `code` is not Python.
    pub fn run(&mut self, code: &str) -> Option<Effect> {
        // These bind names, and have no statement in the IR.
        static DECLARED: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?m)^\s*(?:from \S+ )?import (.+)|^\s*(?:def|class) (\w+)| as (\w+)").expect("it is valid")
        });
        let statements = parse_statements(code)?;
        let declared = DECLARED.captures_iter(code).filter_map(|found| found.iter().skip(1).flatten().next());
        for name in declared.flat_map(|names| identifiers(names.as_str())).filter(|name| !is_given(name)) {
            self.set(name, Value::Unknown);
        }
        Some(self.run_statements(&statements, code))
    }

    /// `text` is what the spans of `statements` point into.
    pub fn run_statements(&mut self, statements: &[Stmt], text: &str) -> Effect {
        let mut reader = Reader { state: self, text, effect: Effect::default() };
        statements.iter().for_each(|statement| reader.statement(statement));
        reader.effect
    }

    pub fn evaluate(&self, code: &str) -> Value {
        let mut state = self.clone();
        state.run(&format!("_ = {code}")).and_then(|_| state.get("_").cloned()).unwrap_or(Value::Unknown)
    }
}

impl From<&SeenTensor> for Tensor {
    fn from(seen: &SeenTensor) -> Self {
        let plain =
            Self { form: seen.form.clone(), device: seen.device.clone(), ..Self::new(seen.shape.clone(), &seen.dtype) };
        plain.holding(seen.elements.iter().map(|source| State::default().evaluate(source)).collect())
    }
}

/// `code` with another name for a variable. Attributes, keywords and strings stay as they are.
pub fn renamed(code: &str, old: &str, new: &str) -> String {
    let mut spans = vec![];
    walk_exprs(&parse_statements(code).unwrap_or_default(), &mut |expr| {
        spans.extend((expr.as_name() == Some(old) && !expr.parenthesised).then_some(expr.span.start..expr.span.end));
    });
    spans.sort_by_key(|span| std::cmp::Reverse(span.start));
    spans.dedup();
    let mut code = code.to_owned();
    spans.into_iter().for_each(|span| code.replace_range(span, new));
    code
}

fn is_given(name: &str) -> bool {
    MODULES.split(' ').chain(BUILTINS.split_whitespace()).any(|own| own == name)
}

struct Reader<'a> {
    state: &'a mut State,
    text: &'a str,
    effect: Effect,
}

impl Reader<'_> {
    fn statement(&mut self, statement: &Stmt) {
        if let StmtKind::Expr(expr) = &statement.kind {
            self.expr(expr);
            return;
        }
        // A loop or a branch may run any number of times, so what it assigns is unknown, and nothing in it is certain.
        let (first, impossible) = (self.effect.targets.len(), self.effect.impossible.take());
        walk_stmts(std::slice::from_ref(statement), &mut |inner| match &inner.kind {
            StmtKind::ForEach { target, .. } => self.assign(target, Value::Unknown),
            _ => inner.exprs().into_iter().for_each(|expr| drop(self.expr(expr))),
        });
        self.effect.targets[first..].iter().for_each(|name| self.state.set(name, Value::Unknown));
        self.effect.impossible = impossible;
    }

    fn assign(&mut self, target: &Expr, value: Value) {
        match (&target.kind, value) {
            (ExprKind::Name(name), value) => {
                self.state.set(name, value);
                self.effect.targets.push(name.clone());
            }
            (ExprKind::List(targets), Value::List(values)) if targets.len() == values.len() => {
                targets.iter().zip(values).for_each(|(target, value)| self.assign(target, value));
            }
            (ExprKind::List(targets), _) => targets.iter().for_each(|target| self.assign(target, Value::Unknown)),
            (_, value) => {
                let Some(base) = target.children().into_iter().next() else { return };
                if let Value::Tensor(tensor) = self.expr(base) {
                    let indices: Option<Vec<i64>> =
                        target.children()[1..].iter().map(|it| self.expr(it).as_int()).collect();
                    let is_attribute = matches!(target.kind, ExprKind::Member { .. });
                    let changed = if is_attribute { tensor } else { operations::with_element(tensor, indices, value) };
                    self.assign(base, Value::Tensor(changed));
                }
            }
        }
    }

    fn checked(&mut self, result: Option<Result<Value, String>>) -> Value {
        result.unwrap_or(Ok(Value::Unknown)).unwrap_or_else(|why| {
            self.effect.impossible.get_or_insert(why);
            Value::Unknown
        })
    }

    fn source(&self, from: usize, to: usize) -> &str {
        self.text.get(from..to).unwrap_or_default()
    }

    fn expr(&mut self, expr: &Expr) -> Value {
        match &expr.kind {
            ExprKind::Int(_) | ExprKind::Opaque(_)
                if let Ok(number) = self.source(expr.span.start, expr.span.end).parse() =>
            {
                Value::Int(number)
            }
            ExprKind::Int(number) => Value::Int((*number).into()),
            ExprKind::Real(text) => text.parse().map_or(Value::Unknown, Value::Real),
            ExprKind::Bool(truth) => Value::Bool(*truth),
            ExprKind::Null => Value::None,
            ExprKind::Text(text, _) => Value::Text(text.clone()),
            ExprKind::Name(name) => self.variable(name),
            ExprKind::List(items) => Value::list(items.iter().map(|item| self.expr(item)).collect()),
            ExprKind::Member { base, name, .. } if self.is_module(base) => match name.as_str() {
                "inf" | "nan" => name.parse().map_or(Value::Unknown, Value::Real),
                _ => dtype_named(name).map_or(Value::Unknown, Value::Dtype),
            },
            ExprKind::Member { base, name, .. } => operations::attribute(&self.expr(base), name),
            ExprKind::Call(call) => self.call(call),
            ExprKind::Unary(UnaryOp::Neg, operand) => operations::arithmetic("*", &self.expr(operand), &Value::Int(-1))
                .and_then(Result::ok)
                .unwrap_or(Value::Unknown),
            ExprKind::Binary(_, left, right) => {
                let (a, b) = (self.expr(left), self.expr(right));
                self.checked(operations::arithmetic(self.source(left.span.end, right.span.start).trim(), &a, &b))
            }
            ExprKind::Assign { target, op, value } => {
                let mut result = self.expr(value);
                if op.is_some() {
                    let operator =
                        self.source(target.span.end, value.span.start).trim().trim_end_matches('=').to_owned();
                    let old = self.expr(target);
                    result = self.checked(operations::arithmetic(&operator, &old, &result));
                }
                self.assign(target, result.clone());
                result
            }
            ExprKind::Index(..) | ExprKind::Opaque(_) if self.source(expr.span.start, expr.span.end).ends_with(']') => {
                self.subscript(&expr.children())
            }
            // These have variables of their own.
            ExprKind::Lambda(_) | ExprKind::Comprehension(_) => Value::Unknown,
            _ => {
                expr.children().into_iter().for_each(|child| drop(self.expr(child)));
                Value::Unknown
            }
        }
    }

    fn variable(&mut self, name: &str) -> Value {
        let value = self.state.get(name).cloned();
        let names = if value.is_some() { &mut self.effect.inputs } else { &mut self.effect.missing };
        if (value.is_some() || !is_given(name)) && !names.iter().any(|own| own == name) {
            names.push(name.to_owned());
        }
        value.unwrap_or(Value::Unknown)
    }

    fn is_module(&self, expr: &Expr) -> bool {
        let root = expr.dotted().and_then(|path| Some(path.split('.').next()?.to_owned()));
        root.is_some_and(|root| is_given(&root) && self.state.get(&root).is_none())
    }

    fn subscript(&mut self, parts: &[&Expr]) -> Value {
        let Some((base, indices)) = parts.split_first() else { return Value::Unknown };
        let base = self.expr(base);
        let text = self.text;
        let index = |index: &&Expr| match &index.kind {
            ExprKind::Slice(from, to) => {
                let [from, to] = [from, to].map(|bound| bound.as_ref().map_or(Value::None, |bound| self.expr(bound)));
                Value::List(vec![from, to])
            }
            _ => Some(self.expr(index)).filter(|value| !matches!(value, Value::List(_))).unwrap_or(Value::Unknown),
        };
        let skipped = indices.iter().position(|index| text.get(index.span.start..index.span.end) == Some("..."));
        let mut indices: Vec<Value> = indices.iter().map(index).collect();
        if let Some((at, tensor)) = skipped.zip(base.as_tensor()) {
            let given = indices.iter().filter(|index| **index != Value::None).count() - 1;
            indices.splice(at..=at, vec![Value::List(vec![Value::None; 2]); tensor.shape.len().saturating_sub(given)]);
        }
        self.checked(operations::subscript(&base, &indices))
    }

    fn call(&mut self, call: &Call) -> Value {
        let mut arguments = Arguments::default();
        let callee = match &call.callee.kind {
            _ if self.is_module(&call.callee) => call.callee.dotted().unwrap_or_default(),
            ExprKind::Member { base, name, .. } => {
                arguments.positional.push(self.expr(base));
                format!(".{name}")
            }
            _ => {
                self.expr(&call.callee);
                call.callee.dotted().unwrap_or_default()
            }
        };
        for argument in &call.args {
            match &argument.kind {
                ExprKind::Keyword(name, value) => arguments.named.push((name.clone(), self.expr(value))),
                _ => arguments.positional.push(self.expr(argument)),
            }
        }
        let result = self.checked(operations::call(&callee, &arguments));
        if let ExprKind::Member { base, name, .. } = &call.callee.kind
            && callee.starts_with('.')
            && name.ends_with('_')
            && base.as_name().is_some()
        {
            self.assign(base, result.clone());
        }
        self.effect.calls.push(Called { callee, arguments, result: result.clone() });
        result
    }
}
