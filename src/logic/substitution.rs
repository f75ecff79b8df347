//! Replaces one term by another within a term, and simplifies the result.

use rustc_hash::FxHashMap;

use super::term::{Id, Op, Terms};

impl<'p> Terms<'p> {
    pub fn substitute(&mut self, id: Id, from: Id, to: Id) -> Id {
        self.rewrite(id, &mut FxHashMap::from_iter([(from, to)]))
    }

    /// Rebuilds `id` with the replacements in `done`, which also remembers the work.
    fn rewrite(&mut self, id: Id, done: &mut FxHashMap<Id, Id>) -> Id {
        if let Some(result) = done.get(&id) {
            return *result;
        }
        let old = self.args(id);
        let args: Vec<Id> = old.iter().map(|arg| self.rewrite(*arg, done)).collect();
        let result = if args[..] == old[..] { id } else { self.build(self.op(id), &args) };
        done.insert(id, result);
        result
    }

    /// The term with this operator and these arguments, in normal form.
    pub fn build(&mut self, op: Op<'p>, args: &[Id]) -> Id {
        let zero = self.int(0);
        match op {
            Op::Sum(constant) => {
                let start = self.int(constant);
                args.chunks(2).fold(start, |sum, pair| self.add_scaled(sum, self.as_int(pair[1]).unwrap_or(0), pair[0]))
            }
            Op::AtMostZero => self.le(args[0], zero),
            Op::IsZero => self.eq(args[0], zero),
            Op::Not => self.not(args[0]),
            Op::And => self.and(args),
            Op::Or => self.or(args),
            Op::Ite => self.ite(args[0], args[1], args[2]),
            Op::Mul => self.mul(args[0], args[1]),
            Op::Element => self.element(args[0], args[1]),
            Op::Dim => self.dim(args[0], args[1]),
            op => self.node(op, args),
        }
    }
}
