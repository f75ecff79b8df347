//! The values that Python passes to a function written against CPython's own interface.

use super::evaluator::Evaluator;
use super::resolve::Argument;
use crate::logic::{Id, Kind, Op, Role};
use crate::syntax::ir::{ExprKind, UnaryOp};

impl<'p> Evaluator<'_, 'p> {
    /// `PyArg_ParseTuple(args, "Oi", &object, &number)` stores what the user passed, as its format says.
    pub(super) fn parse_arguments(&mut self, args: &[Argument<'p>]) -> Id {
        let text = |arg: &Argument<'p>| if let Op::Text(text) = self.terms.op(arg.value) { Some(text) } else { None };
        let format = args.iter().find_map(text).and_then(|format| format.split([':', ';']).next()).unwrap_or("");
        let is_address = |arg: &&Argument| matches!(arg.expr.kind, ExprKind::Unary(UnaryOp::AddressOf, _));
        let mut kinds = vec![];
        for code in format.chars().filter(|code| !"|$()".contains(*code)) {
            kinds.push(match code {
                'O' => Some(Kind::Other),
                'h' | 'i' | 'l' | 'L' | 'n' => Some(Kind::Integer),
                _ => None,
            });
            // `O!` and `O&` take a type or a converter first, and so check the object.
            if let ('!' | '&', [.., object, _]) = (code, &mut kinds[..]) {
                *object = None;
            }
        }
        for arg in args.iter().filter(is_address) {
            self.forget(arg.expr);
        }
        for (arg, kind) in args.iter().rev().zip(kinds.into_iter().rev()).filter(|(arg, _)| is_address(arg)) {
            if let (Some(kind), Some(name)) = (kind, arg.expr.variables().first()) {
                let key = self.terms.leaf(Op::Text(name));
                let value = self.input(Role::Operand, kind.into(), key);
                self.assign_quietly(arg.expr, value);
            }
        }
        let outcome = self.opaque();
        self.terms.truth(outcome)
    }
}
