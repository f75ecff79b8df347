//! The text of a term that fingerprints and baselines are hashed from.
//!
//! Users store those hashes, so every word here is part of a released format. A new operator gets a
//! new word, and no word may change. The same holds for the names that the evaluator puts into
//! `Op::Call` and `Op::Property`.

use super::kind::Kind;
use super::term::{Id, Op, Role, Terms};

const MAX_DEPTH: usize = 8;
const MAX_ARGUMENTS: usize = 12;

impl Terms<'_> {
    /// A text for `id` that is the same in every walk of the same code, and in every release.
    pub fn canonical(&self, id: Id) -> String {
        self.encode(id, MAX_DEPTH)
    }

    fn encode(&self, id: Id, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return "_".into() };
        let op = self.op(id);
        let mut args: Vec<String> =
            self.args(id).iter().take(MAX_ARGUMENTS).map(|arg| self.encode(*arg, depth)).collect();
        // The order of operands, and so the signs in a sum, depend on the order of evaluation.
        if matches!(op, Op::Sum(_)) {
            args = args.into_iter().step_by(2).collect();
        }
        if matches!(op, Op::Sum(_) | Op::And | Op::Or | Op::Mul | Op::Same) {
            args.sort();
        }
        format!("{}({})", operator(op), args.join(","))
    }
}

fn operator(op: Op) -> String {
    let word = match op {
        Op::Int(value) => return format!("Int({value})"),
        Op::Bool(value) => return format!("Bool({value})"),
        Op::Text(text) => return format!("Text({text:?})"),
        Op::Const(name) => return format!("Const({name:?})"),
        Op::Call(name) => return format!("Call({name:?})"),
        Op::Field(name) => return format!("Field({name:?})"),
        Op::Property(name) => return format!("Property({name:?})"),
        Op::Data(elements) => return format!("Data({})", kind(elements)),
        Op::Grid(elements, rank) => return format!("Grid({}, {rank})", kind(elements)),
        Op::Sum(constant) => return format!("Sum{}", constant.unsigned_abs()),
        Op::Input(Role::Parameter, _) => "Parameter",
        Op::Input(Role::Operand, _) => "Operand",
        Op::Input(Role::Output, _) => "Output",
        Op::Input(Role::Attribute, _) => "Attribute",
        Op::Input(Role::Inferred, _) => "Inferred",
        Op::Fresh(..) | Op::Counter(..) | Op::Sized(_) | Op::Tensor(_) | Op::Closure(_) => "_",
        Op::Total(_) => "Total",
        Op::Null => "Null",
        Op::Real => "Real",
        Op::Nullable => "Nullable",
        Op::List => "List",
        Op::Rank => "Rank",
        Op::Dim => "Dim",
        Op::Numel => "Numel",
        Op::Shape => "Shape",
        Op::Len => "Len",
        Op::Element => "Element",
        Op::Dtype => "Dtype",
        Op::Device => "Device",
        Op::Untyped => "Untyped",
        Op::Range => "Range",
        Op::Numbered => "Numbered",
        Op::Zipped => "Zipped",
        Op::Mul => "Mul",
        Op::Div => "Div",
        Op::Mod => "Mod",
        Op::Ite => "Ite",
        Op::AtMostZero => "AtMostZero",
        Op::IsZero => "IsZero",
        Op::Same => "Same",
        Op::Present => "Present",
        Op::Not => "Not",
        Op::And => "And",
        Op::Or => "Or",
        Op::Forall => "Forall",
    };
    word.to_owned()
}

fn kind(kind: Kind) -> &'static str {
    match kind {
        Kind::Tensor => "Tensor",
        Kind::Integer => "Integer",
        Kind::Unsigned => "Unsigned",
        Kind::Real => "Real",
        Kind::Truth => "Truth",
        Kind::Integers => "Integers",
        Kind::Tensors => "Tensors",
        Kind::List => "List",
        Kind::Untyped => "Untyped",
        Kind::Other => "Other",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn samples() -> Vec<String> {
        use Op::*;
        let mut terms = Terms::default();
        let (b, a, one) = (terms.leaf(Text("b")), terms.leaf(Const("a")), terms.leaf(Int(1)));
        let kinds = [
            Kind::Tensor,
            Kind::Integer,
            Kind::Unsigned,
            Kind::Real,
            Kind::Truth,
            Kind::Integers,
            Kind::Tensors,
            Kind::List,
            Kind::Untyped,
            Kind::Other,
        ];
        let roles = [Role::Parameter, Role::Operand, Role::Output, Role::Attribute, Role::Inferred];
        let operators = [
            Int(-7),
            Bool(true),
            Null,
            Text("it's \"é\"\\\n\u{1}"),
            Const("at::kInt"),
            Fresh("x", 1, Kind::Other),
            Counter("i", 2),
            Closure(3),
            Total(4),
            Call("f"),
            Field("size_"),
            Property("dense"),
            Real,
            Nullable,
            List,
            Sized(5),
            Tensor(6),
            Rank,
            Dim,
            Numel,
            Shape,
            Len,
            Element,
            Dtype,
            Device,
            Untyped,
            Grid(Kind::Real, 2),
            Range,
            Numbered,
            Zipped,
            Mul,
            Div,
            Mod,
            Ite,
            AtMostZero,
            IsZero,
            Same,
            Present,
            Not,
            And,
            Or,
            Forall,
        ];
        let all =
            operators.into_iter().chain(kinds.map(Data)).chain(roles.map(|role| Input(role, Kind::Tensor.into())));
        let mut ids: Vec<Id> = all.map(|op| terms.node(op, &[b, a])).collect();
        ids.push(terms.node(Sum(-3), &[b, one, a, one]));
        ids.push(terms.node(List, &[one; 13]));
        ids.push((0..9).fold(a, |inner, _| terms.node(Not, &[inner])));
        ids.into_iter().map(|id| terms.canonical(id)).collect()
    }

    /// Release 2a5ea1f wrote the file from these samples. It must never be edited.
    #[test]
    fn every_operator_is_encoded_as_released() {
        let released: Vec<&str> = include_str!("../../tests/released/2a5ea1f-terms.txt").lines().collect();
        assert_eq!(samples(), released);
    }
}
