//! The tests that decide whether a place is reached, as opposed to the checks that were passed on the way.

use crate::logic::{Id, Terms};

#[derive(Clone)]
enum Turn {
    /// The place is inside a branch where this holds.
    Taken(Id),
    /// An earlier path left where all of these held. It comes back after this many loops and switches are closed.
    Left(Vec<Id>, Option<usize>),
}

#[derive(Clone, Default)]
pub struct Turns(Vec<Turn>);

impl Turns {
    /// Returns the mark for `leave_branch`.
    pub(super) fn enter_branch(&mut self, test: Id) -> usize {
        self.0.push(Turn::Taken(test));
        self.0.len() - 1
    }

    pub(super) fn leave_branch(&mut self, mark: usize) {
        if mark < self.0.len() {
            self.0.remove(mark);
        }
    }

    /// The current path returns, or jumps out of the body of the loop at `depth`.
    pub(super) fn depart(&mut self, depth: Option<usize>) {
        self.0.push(Turn::Left(self.taken(), depth));
    }

    pub(super) fn end_loop(&mut self, depth: usize) {
        self.0.retain(|turn| !matches!(turn, Turn::Left(_, Some(own)) if *own == depth));
    }

    pub(super) fn mark(&self) -> usize {
        self.0.len()
    }

    pub(super) fn end_function(&mut self, mark: usize) {
        self.0.truncate(mark);
    }

    fn taken(&self) -> Vec<Id> {
        self.0.iter().filter_map(|turn| if let Turn::Taken(test) = turn { Some(*test) } else { None }).collect()
    }

    /// What holds in just those calls that get here, or fail on the way.
    pub fn premises(&self, terms: &mut Terms) -> Vec<Id> {
        let (taken, mut all) = (self.taken(), vec![]);
        for turn in &self.0 {
            match turn {
                Turn::Taken(test) => all.push(*test),
                Turn::Left(tests, _) => {
                    let ways: Vec<Id> =
                        tests.iter().filter(|it| !taken.contains(it)).map(|it| terms.not(*it)).collect();
                    if !ways.iter().any(|way| taken.contains(way)) {
                        all.push(terms.or(&ways));
                    }
                }
            }
        }
        let all = terms.and(&all);
        terms.conjuncts(all)
    }
}
