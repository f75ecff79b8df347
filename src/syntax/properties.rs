//! Property tests of the lowering of both languages, with fixed seeds.

use super::ir::{BinaryOp, Expr, ExprKind, StmtKind, UnaryOp, walk_exprs};
use crate::base::source::{Language, SourceFile};

/// An expression with as few parentheses as it needs, how tightly it binds, and its value.
fn expression(random: &mut fastrand::Rng, language: Language, depth: u32) -> (String, u8, i64) {
    if depth == 0 || random.u8(..5) == 0 {
        let value = random.i64(0..20);
        return match random.u8(..3) {
            0 => (format!("{value:#x}"), 9, value),
            1 => (format!("-{value}"), 8, -value),
            _ => (value.to_string(), 9, value),
        };
    }
    let [and, or] = if language == Language::Python { ["and", "or"] } else { ["&&", "||"] };
    let (text, level) =
        random.choice([("*", 5), ("+", 4), ("-", 4), ("<=", 3), (">", 3), ("!=", 3), (and, 2), (or, 1)]).unwrap();
    let [left, right] = [level + u8::from(level == 3), level + 1].map(|least| {
        let (text, own, value) = expression(random, language, depth - 1);
        (if own < least { format!("({text})") } else { text }, value)
    });
    let space = if language == Language::Cpp && random.u8(..6) == 0 { " /* ; */\r\n " } else { " " };
    (format!("{} {text}{space}{}", left.0, right.0), level, apply(BinaryOp::parse(text), left.1, right.1))
}

fn apply(op: BinaryOp, a: i64, b: i64) -> i64 {
    match op {
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Add => a.wrapping_add(b),
        BinaryOp::Sub => a.wrapping_sub(b),
        BinaryOp::Le => (a <= b).into(),
        BinaryOp::Gt => (a > b).into(),
        BinaryOp::Ne => (a != b).into(),
        BinaryOp::And => (a != 0 && b != 0).into(),
        BinaryOp::Or => (a != 0 || b != 0).into(),
        other => panic!("{other:?}"),
    }
}

fn value(expr: &Expr) -> i64 {
    match &expr.kind {
        ExprKind::Int(value) => *value,
        ExprKind::Unary(UnaryOp::Neg, inner) => -value(inner),
        ExprKind::Binary(op, left, right) => apply(*op, value(left), value(right)),
        other => panic!("{other:?}"),
    }
}

fn function(language: Language, body: &str) -> SourceFile {
    let text = if language == Language::Python {
        format!("def f(x):\n  return {body}\n")
    } else {
        format!("int f(int x) {{\n  return {body};\n}}\n")
    };
    SourceFile::new("f", text)
}

#[test]
fn an_expression_keeps_its_value() {
    let mut random = fastrand::Rng::with_seed(3);
    for language in [Language::Cpp, Language::Python].repeat(300) {
        let (text, _, expected) = expression(&mut random, language, 4);
        let module = super::parse(&function(language, &text), language);
        let StmtKind::Return(Some(expr)) = &module.functions[0].body[0].kind else { panic!("{text}") };
        assert_eq!(value(expr), expected, "{text}");
    }
}

#[test]
fn any_tokens_lower_to_spans_within_the_file() {
    let tokens = "x ( ) { } [ ] < > <<< >>> ; , : :: . -> = * & if else for def class lambda return template #if #else #endif #define \
                  TORCH_CHECK \" ' R\"( /* */ // \\ é 1 0x \n \r\n";
    let (tokens, mut random): (Vec<&str>, _) = (tokens.split(' ').collect(), fastrand::Rng::with_seed(4));
    let mut seen = 0;
    for language in [Language::Cpp, Language::Python].repeat(750) {
        let words: Vec<&str> = (0..random.usize(1..25)).map(|_| tokens[random.usize(..tokens.len())]).collect();
        let file = function(language, &words.join(" "));
        for function in super::parse(&file, language).functions {
            walk_exprs(&function.body, &mut |expr| {
                seen += 1;
                assert!(file.text.get(expr.span.start..expr.span.end).is_some(), "{}", file.text);
            });
        }
    }
    assert!(seen > 300, "{seen}");
}
