//! Loops. A body is walked once, for an arbitrary iteration.

use super::evaluator::{Descend, Evaluator, Jumps};
use super::event::Use;
use super::frame::Step;
use super::mutation::assigned;
use super::state::Place;
use crate::logic::{Id, Op};
use crate::syntax::ir::{BinaryOp, Comprehension, Expr, ExprKind, Stmt, StmtKind, walk_stmts};

/// A loop over a literal list of at most this length is walked once for each item.
const MAX_UNROLLED: usize = 12;

/// Whether `variable` lies in a loop within `body` that declares one of its own by that name.
fn is_shadowed(body: &[Stmt], variable: &Expr) -> bool {
    let declares =
        |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Declare { name, .. } if Some(&**name) == variable.as_name());
    let mut found = false;
    walk_stmts(body, &mut |stmt| {
        found |= stmt.span.contains(variable.span)
            && matches!(&stmt.kind, StmtKind::Loop { setup, .. } if setup.iter().any(declares));
    });
    found
}

impl<'p> Evaluator<'_, 'p> {
    /// Whether an exact walk must allow for iterations of `body` that never run.
    fn may_stop_early(&self, body: &[Stmt]) -> bool {
        let mut breaks = false;
        if self.exact.is_some() {
            walk_stmts(body, &mut |stmt| breaks |= matches!(stmt.kind, StmtKind::Break));
        }
        breaks
    }

    pub(super) fn counted_loop(
        &mut self,
        setup: &'p [Stmt],
        test: Option<&'p Expr>,
        step: Option<&'p Expr>,
        body: &'p [Stmt],
    ) {
        setup.iter().for_each(|stmt| self.statement(stmt));
        let stepped = step.and_then(|step| match &step.kind {
            ExprKind::Assign { target, op: Some(op @ (BinaryOp::Add | BinaryOp::Sub)), value } => {
                let changes = |other: &&Expr| other.as_name() == target.as_name() && !is_shadowed(body, other);
                let is_steady = !assigned(body).iter().any(changes);
                Some((
                    target.as_name().filter(|_| is_steady)?,
                    &**target,
                    *op == BinaryOp::Add,
                    matches!(value.kind, ExprKind::Int(1)),
                ))
            }
            _ => None,
        });
        let Some((name, target, ascends, by_one)) = stepped else {
            self.forget_assigned(step);
            self.iterate(None, body, |evaluator| evaluator.assume_test(test));
            // The last step and the last test come after the last iteration.
            for last in [step, test] {
                self.forget_assigned(last.filter(|_| self.exact.is_some()));
            }
            return;
        };
        let start = self.eval(target);
        let counter = self.counter(name);
        self.iterate(Some(counter), body, |evaluator| {
            evaluator.assign(target, counter);
            let begun = if ascends { evaluator.terms.le(start, counter) } else { evaluator.terms.le(counter, start) };
            evaluator.assume(begun);
            let Some(formula) = test.map(|test| evaluator.condition(test)) else { return };
            if let Some(ExprKind::Binary(op @ (BinaryOp::Lt | BinaryOp::Le), tested, end)) = test.map(|test| &test.kind)
                && tested.as_name() == Some(name)
                && let Some(last) = evaluator.limit(formula, counter, true)
            {
                let value = evaluator.terms.offset(last, (*op == BinaryOp::Lt).into());
                evaluator.need_unwrapped(end, value, evaluator.is_unsigned(target, counter));
            }
            evaluator.assume(formula);
            if let Some(limit) = evaluator.limit(formula, counter, ascends).filter(|_| by_one) {
                evaluator.symbols.bounds.insert(counter, if ascends { (start, limit) } else { (limit, start) });
            }
        });
        self.forget(target);
    }

    /// The end of a loop, `list.size() - 1`, is huge for an empty list, where it or the counter is unsigned.
    fn need_unwrapped(&mut self, end: &'p Expr, value: Id, has_unsigned_counter: bool) {
        let sum = self.terms.linear(value);
        let ([(size, 1)], ..0) = (&sum.parts[..], sum.constant) else { return };
        if self.exact.is_some() || self.is_python() || !has_unsigned_counter && !self.is_unsigned(end, value) {
            return;
        }
        let list = match self.terms.op(*size) {
            Op::Len => self.terms.arg(*size, 0),
            Op::Rank => self.terms.shape(self.terms.arg(*size, 0)),
            _ => return,
        };
        let index = self.terms.int(-sum.constant - 1);
        self.at(end);
        self.emit_use(Use::Element { list, index });
    }

    fn forget_assigned(&mut self, expr: Option<&'p Expr>) {
        let Some(expr) = expr else { return };
        expr.walk(&mut |part| {
            if let ExprKind::Assign { target, .. } = &part.kind {
                self.forget(target);
            }
        });
    }

    fn assume_test(&mut self, test: Option<&'p Expr>) {
        if let Some(formula) = test.map(|test| self.condition(test)) {
            self.assume(formula);
        }
    }

    /// The last value of `counter` that the loop's test admits.
    fn limit(&mut self, test: Id, counter: Id, ascends: bool) -> Option<Id> {
        let sign = if ascends { 1 } else { -1 };
        let bounds = self.terms.conjuncts(test).into_iter().filter(|part| self.terms.op(*part) == Op::AtMostZero);
        let mut sums = bounds
            .map(|part| self.terms.arg(part, 0))
            .filter(|sum| self.terms.linear(*sum).coefficient(counter) == sign);
        let (sum, None) = (sums.next()?, sums.next()) else { return None };
        Some(self.terms.add_scaled(counter, -sign, sum))
    }

    /// Makes `counter` run over `list`, and gives the element that it stands for.
    fn enter_list(&mut self, counter: Id, list: Id) -> Id {
        let lists = if self.terms.op(list) == Op::Zipped { self.terms.args(list).to_vec() } else { vec![list] };
        let lens: Vec<Id> = lists.iter().map(|list| self.terms.len(*list)).collect();
        let (first, last) = (self.terms.int(0), self.terms.offset(lens[0], -1));
        let mut range: Vec<Id> = lens.iter().map(|len| self.terms.lt(counter, *len)).collect();
        range.push(self.terms.at_least(counter, 0));
        range.into_iter().for_each(|fact| self.assume(fact));
        self.symbols.bounds.insert(counter, (first, last));
        self.terms.element(list, counter)
    }

    pub(super) fn for_each(&mut self, target: &'p Expr, source: &'p Expr, body: &'p [Stmt]) {
        let list = self.eval(source);
        if self.is_python() {
            self.need_present(list, source);
        }
        if let (Op::Range, Some(end)) = (self.terms.op(list), source.as_call().and_then(|call| call.args.last())) {
            self.need_unwrapped(end, self.terms.arg(list, 1), false);
        }
        let items = self.terms.args(list);
        let is_literal = self.terms.op(list) == Op::List && items.len() <= MAX_UNROLLED;
        if is_literal && self.may_follow_calls() && !self.may_stop_early(body) {
            for item in items.iter() {
                self.flow.jumps.push(Jumps::default());
                self.bind(target, *item);
                self.block(body);
                self.join_jumps();
            }
            return;
        }
        let counter = self.counter(target.as_name().unwrap_or("item"));
        self.iterate(Some(counter), body, |evaluator| {
            let element = evaluator.enter_list(counter, list);
            evaluator.bind(target, element);
        });
        self.forget(target);
    }

    fn iterate(&mut self, counter: Option<Id>, body: &'p [Stmt], enter: impl Fn(&mut Self)) {
        let targets = assigned(body);
        let mut accumulators = self.accumulators(body, &targets);
        let (cursors, fillings) = (self.cursors(body), self.fillings(body, &targets));
        let flags = self.flags(&targets);
        self.repeat(counter, &targets, |evaluator| {
            evaluator.move_cursors(&cursors, counter);
            enter(evaluator);
            evaluator.start_totals(&mut accumulators);
            let known = evaluator.state.facts.len();
            evaluator.flow.jumps.push(Jumps::default());
            evaluator.within(evaluator.loop_step(counter), |evaluator| evaluator.block(body));
            evaluator.join_jumps();
            if evaluator.may_stop_early(body) { usize::MAX } else { known }
        });
        self.finish_flags(&flags, counter);
        self.finish_totals(&accumulators);
        self.finish_fillings(&fillings, counter);
        if self.is_python() {
            // What the body binds outlives it.
            for target in
                targets.into_iter().filter(|target| matches!(target.kind, ExprKind::Name(_) | ExprKind::List(_)))
            {
                let unknown = self.opaque();
                if target.as_name().is_none_or(|name| !self.state.values.contains_key(&self.variable(name))) {
                    self.bind(target, unknown);
                    let place = target.as_name().map(|name| self.variable(name));
                    self.state.maybe_unbound.extend(place);
                }
            }
        }
    }

    /// Runs an arbitrary one of many iterations, which change `targets`.
    fn repeat(&mut self, counter: Option<Id>, targets: &[&'p Expr], mut iteration: impl FnMut(&mut Self) -> usize) {
        let before = self.exact.is_some().then(|| (self.opaque(), self.state.values.clone()));
        targets.iter().for_each(|target| self.forget(target));
        let Some((first_symbol, before)) = before else { return self.each(counter, iteration) };
        // A callee or a lambda may change more than the body shows. Then the iteration is walked again without those values.
        let mut varying = self.changed_since(&before);
        loop {
            let (entry, mut more) = (self.state.clone(), vec![]);
            self.each_since(first_symbol, counter, |evaluator| {
                let known = iteration(evaluator);
                let changed = evaluator.changed_since(&entry.values).into_iter().filter(|_| evaluator.state.live);
                more.extend(changed.filter(|place| evaluator.state.values.get(place) != counter.as_ref()));
                known
            });
            let is_old = |object: Id| object.number() < first_symbol.number();
            more.retain(|place| {
                !matches!(place, Place::Field(object, _) if !is_old(*object)) && varying.insert(*place)
            });
            if more.is_empty() {
                return self.forget_places(varying);
            }
            self.state = entry;
            self.forget_places(more);
        }
    }

    fn loop_step(&self, counter: Option<Id>) -> Step<'p> {
        let is_understood = |counter: &Id| {
            self.symbols
                .bounds
                .get(counter)
                .is_some_and(|(low, high)| self.terms.is_understood(*low) && self.terms.is_understood(*high))
        };
        Step::Loop(counter.filter(is_understood))
    }

    /// A list made by a comprehension, as `Forall` over the truth of its elements, or of their negations.
    pub(super) fn comprehension(&mut self, each: &'p Comprehension, negate: bool) -> Id {
        let list = self.eval(&each.source);
        let saved = self.state.values.clone();
        let result = self.quantify(list, negate, |evaluator, element| {
            evaluator.bind(&each.target, element);
            let filter =
                each.filter.as_ref().map_or(evaluator.terms.boolean(true), |filter| evaluator.condition(filter));
            evaluator.assume(filter);
            (filter, evaluator.eval(&each.element))
        });
        self.state.values = saved;
        result
    }

    /// That `test` gives true, or with `negate` false, for each element that passes its filter.
    pub(super) fn quantify(&mut self, list: Id, negate: bool, mut test: impl FnMut(&mut Self, Id) -> (Id, Id)) -> Id {
        let is_literal = self.terms.op(list) == Op::List && self.terms.args(list).len() <= MAX_UNROLLED;
        let items: Vec<Option<Id>> =
            if is_literal { self.terms.args(list).iter().copied().map(Some).collect() } else { vec![None] };
        let mut all = vec![];
        for item in items {
            let counter = self.counter("each");
            self.each(Some(counter), |evaluator| {
                let element = item.unwrap_or_else(|| evaluator.enter_list(counter, list));
                let (filter, value) =
                    evaluator.within(evaluator.loop_step(Some(counter)), |evaluator| test(evaluator, element));
                let truth = evaluator.truth(value);
                let wanted = if negate { evaluator.terms.not(truth) } else { truth };
                let filtered = evaluator.terms.implies(&[filter], wanted);
                all.push(evaluator.for_all(counter, filtered));
                usize::MAX
            });
        }
        self.terms.and(&all)
    }

    /// Runs `work(first, last)` on an arbitrary part of `begin..end`, as a thread pool does.
    pub(super) fn over(&mut self, begin: Id, end: Id, work: Id) {
        if self.exact.is_some() {
            // One thread may do all the work.
            let (has_work, mut idle) = (self.terms.lt(begin, end), self.state.clone());
            let has_none = self.terms.not(has_work);
            idle.assume(self.terms, has_none);
            self.assume(has_work);
            self.run_closure(work, &[begin, end]);
            self.state = self.state.clone().join(idle, Some(has_work), self.terms);
            return self.forget_captured(work);
        }
        let (first, last) = (self.counter("first"), self.counter("last"));
        let (before_end, after_begin) = (self.terms.offset(end, -1), self.terms.offset(begin, 1));
        self.symbols.bounds.extend([(first, (begin, before_end)), (last, (after_begin, end))]);
        let range = [self.terms.le(begin, first), self.terms.lt(first, last), self.terms.le(last, end)];
        self.each(None, |evaluator| {
            range.into_iter().for_each(|fact| evaluator.assume(fact));
            let known = evaluator.state.facts.len();
            evaluator.within(evaluator.loop_step(Some(last)), |evaluator| evaluator.run_closure(work, &[first, last]));
            known
        });
        self.forget_captured(work);
    }

    /// Runs a lambda that code out of sight calls any number of times.
    pub(super) fn run_callback(&mut self, closure: Id) {
        self.repeat(None, &self.captured(closure), |evaluator| {
            evaluator.within(Step::Loop(None), |evaluator| evaluator.run_closure(closure, &[]));
            usize::MAX
        });
    }

    /// What a lambda is seen to change.
    fn captured(&self, closure: Id) -> Vec<&'p Expr> {
        let Op::Closure(index) = self.terms.op(closure) else { return vec![] };
        assigned(&self.symbols.closures[index as usize].0.body)
    }

    fn forget_captured(&mut self, closure: Id) {
        self.captured(closure).into_iter().for_each(|target| self.forget(target));
    }

    /// Whether `test` holds for every element, or with `some` for at least one.
    pub(super) fn holds_for(&mut self, list: Id, test: Option<Id>, some: bool) -> Id {
        let list = match self.terms.op(list) {
            Op::Call("begin" | "cbegin") => self.terms.arg(list, 0),
            _ => list,
        };
        let all = self.quantify(list, some, |evaluator, element| {
            (evaluator.terms.boolean(true), test.map_or(element, |test| evaluator.run_closure(test, &[element])))
        });
        if some { self.terms.not(all) } else { all }
    }
}
