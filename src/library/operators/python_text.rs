//! Writes the clauses of a contract as Python.

use super::contract::{AT_MOST, BELOW, Clause, EXPANDS_TO, Term, Topic};
use super::schema::Argument;
use crate::library::dtypes::{Dtypes, OTHER};
use crate::logic::Op;

/// How tightly an expression binds, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Or,
    And,
    Comparison,
    Bitwise,
    Sum,
    Product,
    Atom,
}

struct Code(String, Binding);

impl Code {
    fn within(self, outer: Binding) -> String {
        if self.1 < outer { format!("({})", self.0) } else { self.0 }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    /// For people to read.
    Plain,
    /// Tests of sizes are joined by `|` and `&`, since `or` and `and` would make the compiler guard on each.
    Symbolic,
    /// The same for an Inductor lowering, whose tensors have other methods.
    Lowering,
}

pub struct PythonText<'a> {
    pub arguments: &'a [Argument],
    /// What each argument is called.
    pub names: &'a [String],
    pub style: Style,
}

impl PythonText<'_> {
    /// The clauses of one check, which share their premises and their range.
    pub fn condition(&self, clauses: &[&Clause]) -> String {
        let Some(first) = clauses.first() else { return "True".into() };
        let all = Term::Apply(Op::And, clauses.iter().map(|clause| clause.requirement.clone()).collect());
        let counts = |premise: &&Term| premise.has(&[Op::Counter("", 0)]);
        let unless = |premise: &Term| Term::Apply(Op::Not, vec![premise.clone()]);
        let either = |premises: Vec<&Term>, last| premises.into_iter().map(unless).chain([last]).collect::<Vec<_>>();
        let (inner, outer): (Vec<&Term>, Vec<&Term>) = first.premises.iter().partition(counts);
        let whole = match &first.range {
            _ if first.topic() == Topic::Values => format!("{}.all()", self.formula(&all, true).within(Binding::Atom)),
            Some([from, end]) => {
                let from = Some(self.value(from).0).filter(|it| it != "0").map_or(String::new(), |it| it + ", ");
                let each = self.formula(&Term::Apply(Op::Or, either(inner, all)), true).0;
                format!("all({each} for i in range({from}{}))", self.value(end).0)
            }
            None => {
                // A dtype is never symbolic, so a test of a size that follows it is not made for a valid call.
                let is_late = |it: &&Term| matches!(first.requirement, Term::DtypeIn(..)) && self.is_symbolic(it);
                let (late, early): (Vec<&Term>, Vec<&Term>) = outer.into_iter().partition(is_late);
                let ways = either(early, all).into_iter().chain(late.into_iter().map(unless)).collect();
                return self.formula(&Term::Apply(Op::Or, ways), true).0;
            }
        };
        let exemptions = outer.into_iter().map(|premise| self.formula(premise, false).0);
        exemptions.chain([whole]).collect::<Vec<_>>().join(" or ")
    }

    /// What a message should print: the dtypes, shapes and numbers that `clause` is about.
    pub fn values(&self, clause: &Clause) -> Vec<String> {
        let value = |at: usize| {
            let (argument, has_items) = (vec![Term::Argument(at)], self.arguments[at].list.is_some());
            let op = match clause.topic() {
                _ if self.arguments[at].base_type != "Tensor" => return Some(self.names[at].clone()),
                _ if has_items
                    || self.arguments[at].is_optional && !clause.premises.iter().any(|it| it.arguments() == [at]) =>
                {
                    return None;
                }
                Topic::Dtype => Op::Dtype,
                Topic::Shape => Op::Shape,
                Topic::Number | Topic::Values => return None,
            };
            Some(self.value(&Term::Apply(op, argument)).0)
        };
        clause.requirement.arguments().into_iter().filter_map(value).collect()
    }

    /// Whether the compiler may hold `term` as a symbol.
    pub fn is_symbolic(&self, term: &Term) -> bool {
        match term {
            Term::Argument(at) => self.arguments[*at].base_type == "SymInt",
            Term::Apply(Op::Dim | Op::Numel | Op::Shape, _) | Term::Values(_) => true,
            Term::Apply(Op::Len | Op::Present, args) if matches!(args[..], [Term::Argument(_)]) => false,
            Term::Apply(_, args) => args.iter().any(|arg| self.is_symbolic(arg)),
            _ => false,
        }
    }

    fn formula(&self, term: &Term, holds: bool) -> Code {
        let negated = |code: Code| match holds {
            true => code,
            false if term.topic() == Topic::Values => {
                Code(format!("~{}", code.within(Binding::Atom)), Binding::Product)
            }
            false => Code(format!("not {}", code.within(Binding::Bitwise)), Binding::Comparison),
        };
        let compared = |left: &Term, operators: [&str; 2], right: &Term| {
            let [left, right] = [left, right].map(|side| self.value(side).within(Binding::Sum));
            Code(format!("{left} {} {right}", operators[usize::from(!holds)]), Binding::Comparison)
        };
        match term {
            Term::DtypeIn(tensors, accepted) => {
                self.dtype_test(tensors, if holds { *accepted } else { accepted.complement() })
            }
            Term::Apply(Op::Not, args) => self.formula(&args[0], !holds),
            Term::Apply(op @ (Op::And | Op::Or), args) => self.joined(args, (*op == Op::And) == holds, holds),
            Term::Apply(op @ (Op::AtMostZero | Op::IsZero), args) => {
                self.comparison(&args[0], *op == Op::IsZero, holds)
            }
            Term::Apply(Op::Same, args) => {
                let [a, b] = [&args[0], &args[1]].map(|side| match side {
                    Term::Apply(Op::Shape, _) if args.iter().all(|it| matches!(it, Term::Apply(Op::Shape, _))) => {
                        self.value(side).0
                    }
                    _ => format!("list({})", self.value(side).0),
                });
                Code(format!("{a} {} {b}", if holds { "==" } else { "!=" }), Binding::Comparison)
            }
            Term::Apply(Op::Present, args) => match &args[0] {
                Term::Apply(Op::Property(EXPANDS_TO), both) => {
                    let [shape, sizes] = [&both[0], &both[1]].map(|side| self.value(side).0);
                    negated(Code(format!("torch._prims_common.is_expandable_to({shape}, {sizes})"), Binding::Atom))
                }
                Term::Apply(Op::Property(name), sides) => {
                    let is_mirrored = sides[0].arguments().is_empty();
                    let operator = match (*name, is_mirrored) {
                        (AT_MOST, false) => "<=",
                        (AT_MOST, true) => ">=",
                        (BELOW, false) => "<",
                        (BELOW, true) => ">",
                        _ => return compared(&sides[0], ["==", "!="], &sides[1]),
                    };
                    // No comparison is the opposite of another, because of NaN.
                    let (left, right) = (&sides[usize::from(is_mirrored)], &sides[usize::from(!is_mirrored)]);
                    negated(compared(left, [operator; 2], right))
                }
                value => Code(
                    format!("{} is {}None", self.value(value).0, if holds { "not " } else { "" }),
                    Binding::Comparison,
                ),
            },
            _ => negated(self.value(term)),
        }
    }

    fn joined(&self, parts: &[Term], is_conjunction: bool, holds: bool) -> Code {
        let (word, sign, binding) =
            if is_conjunction { (" and ", " & ", Binding::And) } else { (" or ", " | ", Binding::Or) };
        // A test of a rank, a length or `None` may protect the reads after it, so it keeps its short circuit.
        let is_eager = |part: &Term| {
            part.topic() == Topic::Values
                || self.style != Style::Plain
                    && !part.has(&[Op::Rank, Op::Len, Op::Same, Op::Property(EXPANDS_TO)])
                    && self.is_symbolic(part)
        };
        let run = |run: &[Term]| match run {
            [only] => self.formula(only, holds),
            _ => Code(
                run.iter().map(|it| self.formula(it, holds).within(Binding::Sum)).collect::<Vec<_>>().join(sign),
                Binding::Bitwise,
            ),
        };
        let mut runs: Vec<Code> = parts.chunk_by(|a, b| is_eager(a) && is_eager(b)).map(run).collect();
        if runs.len() == 1 {
            return runs.remove(0);
        }
        let inner = |code: Code| if code.1 == binding { code.0 } else { code.within(Binding::Comparison) };
        Code(runs.into_iter().map(inner).collect::<Vec<_>>().join(word), binding)
    }

    fn dtype_test(&self, tensors: &[usize], accepted: Dtypes) -> Code {
        let each = tensors.iter().map(|at| self.value(&Term::Apply(Op::Dtype, vec![Term::Argument(*at)])).0);
        let dtype = each.reduce(|a, b| format!("torch.promote_types({a}, {b})")).unwrap_or_default();
        let is_negative = accepted.has(OTHER);
        let (mut listed, mut tests) = (if is_negative { accepted.complement() } else { accepted }, vec![]);
        for (class, test) in [(Dtypes::FLOATING, "is_floating_point"), (Dtypes::COMPLEX, "is_complex")] {
            if listed.includes(class) {
                tests.push(format!("{}{dtype}.{test}", if is_negative { "not " } else { "" }));
                listed = listed.without(class);
            }
        }
        match &listed.python_names()[..] {
            [] => {}
            [only] => tests.push(format!("{dtype} {} {only}", if is_negative { "!=" } else { "==" })),
            names => {
                tests.push(format!("{dtype} {} ({})", if is_negative { "not in" } else { "in" }, names.join(", ")))
            }
        }
        match (tests.len(), is_negative) {
            (0, _) => Code(if is_negative { "True" } else { "False" }.into(), Binding::Atom),
            (1, _) => Code(tests.remove(0), Binding::Comparison),
            (_, true) => Code(tests.join(" and "), Binding::And),
            (_, false) => Code(tests.join(" or "), Binding::Or),
        }
    }

    /// That `sum` is zero, or else at most zero.
    fn comparison(&self, sum: &Term, is_equality: bool, holds: bool) -> Code {
        let (parts, constant) = linear(sum);
        let side = |sign: i64| {
            parts.iter().filter(|part| part.1 * sign > 0).map(|part| (part.0, part.1 * sign)).collect::<Vec<_>>()
        };
        let (mut left, mut right, mut constant) = (side(1), side(-1), -constant);
        // The operator, its opposite, and the mirror images of both.
        let mut operators = if is_equality { ["==", "!=", "==", "!="] } else { ["<=", ">", ">=", "<"] };
        if !is_equality && constant == -1 {
            (operators, constant) = (["<", ">=", ">", "<="], 0);
        }
        if !is_equality
            && constant == 0
            && right.is_empty()
            && matches!(left[..], [(Term::Apply(Op::Numel | Op::Rank | Op::Dim | Op::Len, _), 1)])
        {
            operators = ["==", ">", "==", "<"];
        }
        let is_mirrored = left.is_empty();
        if is_mirrored {
            (left, right, constant) = (right, left, -constant);
        }
        let operator = operators[2 * usize::from(is_mirrored) + usize::from(!holds)];
        Code(format!("{} {operator} {}", self.sum(&left, 0).0, self.sum(&right, constant).0), Binding::Comparison)
    }

    fn sum(&self, parts: &[(&Term, i64)], constant: i64) -> Code {
        let (added, taken): (Vec<_>, Vec<_>) = parts.iter().partition(|part| part.1 > 0);
        let product = |&(term, factor): &(&Term, i64)| match factor.abs() {
            1 if factor > 0 || !added.is_empty() => (factor, self.value(term).within(Binding::Product)),
            1 => (factor, self.value(term).within(Binding::Atom)),
            size => (factor, format!("{size} * {}", self.value(term).within(Binding::Atom))),
        };
        let number = (constant != 0 || parts.is_empty()).then(|| (constant, constant.unsigned_abs().to_string()));
        let mut text = String::new();
        for (sign, operand) in added.iter().chain(&taken).map(product).chain(number) {
            text += [["", "-"], [" + ", " - "]][usize::from(!text.is_empty())][usize::from(sign < 0)];
            text += &operand;
        }
        Code(text, Binding::Sum)
    }

    /// A position in `list`, from the end where that is shorter.
    fn position(&self, list: &Term, index: &Term) -> String {
        let is_length = |term: &Term| matches!(term, Term::Apply(Op::Rank | Op::Len, args) if args[0] == *list);
        match (index, linear(index)) {
            (Term::Wrapped(both), _) if is_length(&both[1]) => self.value(&both[0]).0,
            (_, (parts, constant)) if constant < 0 && matches!(parts[..], [(length, 1)] if is_length(length)) => {
                constant.to_string()
            }
            _ => self.value(index).0,
        }
    }

    fn value(&self, term: &Term) -> Code {
        let atom = |text: String| Code(text, Binding::Atom);
        let (op, args) = match term {
            Term::Argument(at) | Term::Flag(at) | Term::Values(at) => return atom(self.names[*at].clone()),
            Term::Text(text) => return atom(serde_json::json!(text).to_string()),
            Term::Real(digits) => return atom(digits.clone()),
            Term::Wrapped(both) => {
                let (axis, rank) = (self.value(&both[0]).within(Binding::Atom), self.value(&both[1]).0);
                return Code(format!("{axis} % max({rank}, 1)"), Binding::Product);
            }
            Term::DtypeIn(..) => return self.formula(term, true),
            Term::Apply(op, args) => (*op, args),
        };
        let arg = |at: usize| self.value(&args[at]).within(Binding::Atom);
        let infix = |operator: &str| Code(format!("{} {operator} {}", arg(0), arg(1)), Binding::Product);
        let member = |tensor: &str, lowered: &str| {
            atom(format!("{}.{}", arg(0), if self.style == Style::Lowering { lowered } else { tensor }))
        };
        match op {
            Op::Int(value) => atom(value.to_string()),
            Op::Bool(value) => atom(if value { "True" } else { "False" }.into()),
            Op::Counter(..) => atom("i".into()),
            Op::Rank if self.style == Style::Lowering => atom(format!("len({}.get_size())", arg(0))),
            Op::Rank => atom(format!("{}.dim()", arg(0))),
            Op::Dim => {
                let axis = self.position(&args[0], &args[1]);
                member(&format!("size({axis})"), &format!("get_size()[{axis}]"))
            }
            Op::Numel => member("numel()", "get_numel()"),
            Op::Shape => member("shape", "get_size()"),
            Op::Dtype => member("dtype", "get_dtype()"),
            Op::Len => atom(format!("len({})", arg(0))),
            Op::Element => atom(format!("{}[{}]", arg(0), self.position(&args[0], &args[1]))),
            Op::List => {
                atom(format!("[{}]", args.iter().map(|item| self.value(item).0).collect::<Vec<_>>().join(", ")))
            }
            Op::Mul => infix("*"),
            Op::Div => infix("//"),
            Op::Mod => infix("%"),
            Op::Sum(_) => {
                let (parts, constant) = linear(term);
                self.sum(&parts, constant)
            }
            Op::Ite => atom(format!(
                "({} if {} else {})",
                self.value(&args[1]).0,
                self.formula(&args[0], true).0,
                self.value(&args[2]).0
            )),
            Op::Not | Op::And | Op::Or | Op::AtMostZero | Op::IsZero | Op::Same | Op::Present => {
                self.formula(term, true)
            }
            _ => atom("None".into()),
        }
    }
}

/// The terms of a sum, each with its factor, and its constant.
fn linear(term: &Term) -> (Vec<(&Term, i64)>, i64) {
    let factor = |term: &Term| if let Term::Apply(Op::Int(factor), _) = term { *factor } else { 1 };
    match term {
        Term::Apply(Op::Sum(constant), args) => {
            (args.chunks(2).map(|pair| (&pair[0], factor(&pair[1]))).collect(), *constant)
        }
        _ => (vec![(term, 1)], 0),
    }
}
