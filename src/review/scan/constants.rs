//! The values of the constants that a file defines, and those that a change moves.

use rustc_hash::{FxHashMap, FxHashSet};

use super::sides::{Functions, NEW, OLD};
use super::written::{Text, arguments};
use crate::base::source::{Span, identifiers, is_word_char, one_line, squeeze};
use crate::program::Unit;
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, unqualified};
use crate::syntax::parse_condition;
use crate::syntax::statements::Class;

/// How many constants deep a value is followed.
const MAX_DEPTH: usize = 4;

pub struct Constant {
    pub name: String,
    /// From its name to the end of its value.
    pub span: Span,
    pub value: Span,
    /// The function that it is local to.
    pub scope: Option<Span>,
}

/// A constant whose value differs after the change.
pub struct Moved {
    pub definitions: [Span; 2],
    pub name: String,
    /// `None` where one cannot be worked out.
    pub values: [Option<f64>; 2],
    pub scope: Option<Span>,
}

pub fn of(text: &Text) -> Vec<Constant> {
    let (code, functions, mut found) = (&text.code, Functions::of(text.unit), vec![]);
    for at in 0..code.len() {
        let scope = functions.at(code.span(at).end - 1).map(|it| it.function.span);
        let (words, tokens) = (text.words(at), code.tokens(at));
        if scope.is_some() && !matches!(words[..], ["constexpr" | "const", ..] | ["static", "constexpr" | "const", ..])
        {
            continue;
        }
        let mut define = |name: usize, value: std::ops::Range<usize>| {
            if tokens[name].class == Class::Word && !value.is_empty() {
                let value = Span::new(tokens[value.start].span.start, tokens[value.end - 1].span.end);
                let span = Span::new(tokens[name].span.start, value.end);
                found.push(Constant { name: words[name].to_owned(), span, value, scope });
            }
        };
        match words[..] {
            ["#", "define", _, _, ..] if tokens[2].span.end < tokens[3].span.start => define(2, 3..words.len()),
            ["#", ..] => {}
            [.., "(", _, ")"]
                if words.len() > 4 && !words.contains(&"=") && tokens[words.len() - 2].class == Class::Other =>
            {
                define(words.len() - 4, words.len() - 2..words.len() - 1)
            }
            // `constexpr int kLimit{8}` ends its statement at the brace.
            [.., _, _] if !words.contains(&"=") && words.iter().any(|word| word.starts_with("const")) => {
                let (name, rest) = (tokens[words.len() - 1].span, &code.file.text[code.span(at).end..]);
                if let Some(length) = rest.strip_prefix('{').and_then(|rest| rest.find('}')) {
                    let value = Span::new(name.end + 1, name.end + 1 + length);
                    found.push(Constant {
                        name: words[words.len() - 1].to_owned(),
                        span: Span::new(name.start, value.end),
                        value,
                        scope,
                    });
                }
            }
            _ => {
                for item in arguments(&words, 0) {
                    let Some(equals) = item.clone().skip(1).find(|at| words[*at] == "=") else { continue };
                    let is_annotated = words.get(item.start + 1) == Some(&":");
                    define(if is_annotated { item.start } else { equals - 1 }, equals + 1..item.end);
                }
            }
        }
    }
    // A function that only returns a value is a constant too.
    for function in text.unit.module.functions.iter().filter(|function| function.params.is_empty()) {
        if let [Stmt { kind: StmtKind::Return(Some(value)), .. }] = &function.body[..] {
            let span = Span::new(function.span.start, value.span.end);
            found.push(Constant { name: function.name.clone(), span, value: value.span, scope: None });
        }
    }
    found
}

pub fn moved(texts: [&Text; 2]) -> Vec<Moved> {
    let all = texts.map(of);
    let named = [OLD, NEW].map(|side| {
        let mut named: FxHashMap<&str, Vec<&Constant>> = FxHashMap::default();
        all[side].iter().for_each(|constant| named.entry(&constant.name).or_default().push(constant));
        named
    });
    let written = |side: usize, constant: &Constant| one_line(texts[side].unit.file.slice(constant.value));
    let (mut moved, mut seen) = (Vec::<Moved>::new(), FxHashMap::<&str, usize>::default());
    let mut is_moved = FxHashSet::default();
    for old in &all[OLD] {
        // The arms of an `#if`, and different classes, may define one name. They are paired in order.
        let ordinal = *seen.entry(&old.name).and_modify(|count| *count += 1).or_default();
        let (own, Some(theirs)) = (&named[OLD][old.name.as_str()], named[NEW].get(old.name.as_str())) else { continue };
        let is_macro =
            |it: &Constant| texts[NEW].unit.file.slice(texts[NEW].unit.file.code_line(it.span.start)).starts_with('#');
        let is_fresh = |it: &&&Constant| is_macro(it) && own.iter().all(|was| written(OLD, was) != written(NEW, it));
        let new = if own.len() == theirs.len() {
            theirs.get(ordinal)
        } else {
            theirs.iter().find(is_fresh).filter(|_| ordinal == 0)
        };
        let Some(new) = new.copied() else { continue };
        let before = written(OLD, old);
        let is_rewritten = squeeze(&before) != squeeze(&written(NEW, new));
        if !is_rewritten && !identifiers(&before).any(|name| is_moved.contains(name)) {
            continue;
        }
        let values = [(OLD, old), (NEW, new)].map(|(side, it)| value(texts[side].unit, &named[side], it, MAX_DEPTH));
        let differs = match values {
            [Some(from), Some(to)] => from != to,
            // A local with a value that is not known is an ordinary variable.
            _ if old.scope.is_some() => false,
            [Some(_), None] => true,
            [None, _] => is_rewritten && !is_respelled(&before, &written(NEW, new)),
        };
        if differs {
            is_moved.insert(old.name.as_str());
            moved.push(Moved { definitions: [old.span, new.span], name: old.name.clone(), values, scope: new.scope });
        }
    }
    moved
}

/// Whether two values differ in nothing but the namespaces and modules of their names.
fn is_respelled(before: &str, after: &str) -> bool {
    let bare = |text: &str| {
        let text = squeeze(text).replace("::", ".");
        text.split('.').rev().enumerate().fold(String::new(), |rest, (at, piece)| {
            let kept = if at == 0 { piece } else { piece.trim_end_matches(is_word_char) };
            format!("{kept}{rest}")
        })
    };
    bare(before) == bare(after)
}

fn value(unit: &Unit, named: &FxHashMap<&str, Vec<&Constant>>, constant: &Constant, depth: usize) -> Option<f64> {
    let text = unit.file.slice(constant.value).replace('\\', " ");
    // The IR does not keep a template's arguments.
    let text =
        match text.split_once("numeric_limits<").and_then(|(head, rest)| Some((head, rest.split_once(">::max()")?))) {
            Some((head, (ty, rest))) => {
                format!("{}{}_max{rest}", head.trim_end_matches("std::"), squeeze(ty).trim_end_matches("_t"))
            }
            None => text,
        };
    if let Ok(number) = text.trim().trim_end_matches('f').replace('_', "").parse() {
        return Some(number);
    }
    let lookup = |name: &str| match named.get(name).map(Vec::as_slice) {
        Some([only]) => value(unit, named, only, depth.checked_sub(1)?),
        _ => greatest(name),
    };
    fold(&parse_condition(&text, unit.dialect.language).ok()?, text.contains("**"), &lookup)
}

/// The value of a name such as `INT_MAX` or `kint64max`, as far as its size matters.
fn greatest(name: &str) -> Option<f64> {
    let name = name.to_lowercase().replace('_', "");
    let ty = name.strip_suffix("max").or(["maxsize", "inf"].contains(&name.as_str()).then_some("size"))?;
    let ty = ty.trim_start_matches('k');
    let signed = ty.strip_prefix("unsigned").or(ty.strip_prefix('u')).unwrap_or(ty);
    let bits: f64 = match signed {
        "char" => 8.0,
        "short" | "shrt" => 16.0,
        "int" => 32.0,
        "size" | "long" | "llong" | "longlong" => 64.0,
        _ => signed.strip_prefix("int")?.parse().ok()?,
    };
    Some((bits - f64::from(signed == ty)).exp2() - 1.0)
}

/// The IR does not tell a power from an operation on bits, so `has_power` does.
fn fold(expr: &Expr, has_power: bool, lookup: &dyn Fn(&str) -> Option<f64>) -> Option<f64> {
    let of = |part: &Expr| fold(part, has_power, lookup);
    match &expr.kind {
        ExprKind::Int(value) => Some(*value as f64),
        ExprKind::Bool(value) => Some(f64::from(*value)),
        ExprKind::Name(name) | ExprKind::Member { name, .. } => lookup(unqualified(name)),
        ExprKind::Unary(UnaryOp::Neg, inner) => Some(-of(inner)?),
        ExprKind::Cast(_, inner) => of(inner),
        ExprKind::List(items) if items.len() == 1 => of(&items[0]),
        ExprKind::Call(call) => match &call.args[..] {
            [] => lookup(call.name()),
            [only] if call.name().contains("int") || call.name() == "size_t" => of(only),
            _ => None,
        },
        ExprKind::Binary(op, left, right) => {
            let (left, right) = (of(left)?, of(right)?);
            match op {
                BinaryOp::Add => Some(left + right),
                BinaryOp::Sub => Some(left - right),
                BinaryOp::Mul => Some(left * right),
                BinaryOp::Div | BinaryOp::RealDiv => Some(left / right),
                BinaryOp::Shl => Some(left * right.exp2()),
                BinaryOp::Bits => has_power.then(|| left.powf(right)),
                _ => None,
            }
        }
        _ => None,
    }
}
