//! The statements that patches add, for an exact walk to try out.

use rustc_hash::FxHashMap;

use crate::syntax::ir::Stmt;

/// Each statement, by its address, with the number of its patch.
#[derive(Default)]
pub struct Insertions(FxHashMap<usize, usize>);

impl Insertions {
    pub fn add(&mut self, stmt: &Stmt, insertion: usize) {
        self.0.insert(std::ptr::from_ref(stmt).addr(), insertion);
    }

    pub(super) fn of(&self, stmt: &Stmt) -> Option<usize> {
        self.0.get(&std::ptr::from_ref(stmt).addr()).copied()
    }
}
