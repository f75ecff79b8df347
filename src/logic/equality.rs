//! Equality of any two values.

use super::term::{Id, Op, Terms};

impl Terms<'_> {
    /// A literal list is compared item by item.
    pub fn eq(&mut self, a: Id, b: Id) -> Id {
        let is_test = |id| self.op(id) == Op::Null || self.is_formula(id);
        match (self.op(a), self.op(b)) {
            _ if a == b || is_test(a) || is_test(b) => self.eq_as_wholes(a, b),
            (_, Op::List) => self.eq_list(a, b),
            (Op::List, _) => self.eq_list(b, a),
            _ => self.eq_as_wholes(a, b),
        }
    }

    fn eq_list(&mut self, a: Id, literal: Id) -> Id {
        let items = self.args(literal);
        let len = self.len(a);
        let mut all = vec![self.equals_int(len, items.len() as i64)];
        for (index, item) in items.iter().enumerate() {
            let index = self.int(index as i64);
            let element = self.element(a, index);
            all.push(self.eq(element, *item));
        }
        self.and(&all)
    }
}
