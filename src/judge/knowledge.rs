//! What is known about a variable at one statement.

use super::condition::watch_at;
use crate::exec::{Event, Observer, Point, Watch, walk};
use crate::logic::{Op, Terms};
use crate::program::{Callable, Program};
use crate::syntax::ir::Expr;

struct Listener<'p> {
    watch: Watch<'p>,
    /// The facts that hold each time that the walk gets there.
    facts: Option<Vec<String>>,
}

impl<'p> Observer<'p> for Listener<'p> {
    fn watch(&self) -> Option<Watch<'p>> {
        Some(self.watch)
    }

    fn observe(&mut self, event: &Event<'_, 'p>, point: &mut Point<'_, 'p>) {
        let (Event::Watched(_), Some(name)) = (event, self.watch.condition.as_name()) else { return };
        let Some(value) = point.variable(name) else { return };
        let (terms, renderer) = (&*point.terms, point.renderer(point.frames.len() - 1));
        let is_about_it = |fact| terms.as_int(value).is_none() && terms.contains(fact, value);
        let about = point.state.facts.iter().filter(|fact| is_about_it(**fact));
        let mut facts: Vec<String> = about.filter_map(|fact| renderer.formula(*fact, true)).collect();
        if let Op::Int(number) = terms.op(value) {
            facts.push(format!("{name} == {number}"));
        }
        facts.retain(|fact| self.facts.as_ref().is_none_or(|earlier| earlier.contains(fact)));
        self.facts = Some(facts);
    }
}

/// The facts about the variable `name` before the statement at `offset`, whoever calls the function. `None` if it is
/// no variable there.
pub fn known_about(program: &Program, callable: Callable, name: &Expr, offset: usize) -> Option<Vec<String>> {
    let mut listener = Listener { watch: watch_at(program, callable, name, offset).ok()?, facts: None };
    walk(program, callable, &mut Terms::default(), &mut listener);
    listener.facts
}
