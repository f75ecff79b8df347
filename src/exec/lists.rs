//! Lists that the code makes from its inputs. They keep their length, and their elements where those are understood.

use super::evaluator::Evaluator;
use super::event::Use;
use crate::base::source::{Span, identifiers};
use crate::logic::{Id, Kind, Op};
use crate::syntax::ir::{Expr, ExprKind, Stmt, StmtKind, walk_stmts};

const APPENDERS: [&str; 2] = ["push_back", "emplace_back"];

/// An empty list to which each iteration of a loop appends one element.
pub(super) struct Filling<'p> {
    list: &'p Expr,
    element: &'p Expr,
}

impl<'p> Evaluator<'_, 'p> {
    /// `list.resize(count)`.
    pub(super) fn resize(&mut self, list: &'p Expr, count: Id) {
        self.emit_use(Use::Allocation { count });
        self.forget(list);
        if self.terms.kind(count) == Kind::Integer && list.as_name().is_some() && self.exact.is_none() {
            let sized = self.sized(count);
            self.assign_quietly(list, sized);
        }
    }

    /// `list` with one more element at its end.
    pub(super) fn extended(&mut self, list: Id, element: Id) -> Id {
        match (self.terms.op(list), &self.terms.args(list)[..]) {
            (Op::List, items) if self.exact.is_none() => self.terms.node(Op::List, &[items, &[element]].concat()),
            _ => self.lengthened(list, 1),
        }
    }

    /// A list of unknown elements that is longer than `list` by `more`.
    pub(super) fn lengthened(&mut self, list: Id, more: i64) -> Id {
        let len = self.terms.len(list);
        if !self.terms.is_understood(len) || self.exact.is_some() {
            return self.fresh("shape", self.terms.kind(list));
        }
        let len = self.terms.offset(len, more);
        self.sized(len)
    }

    /// The shape whose sizes are a list, or the elements of a tensor. Whatever makes it refuses a negative one.
    pub(super) fn shape_from(&mut self, sizes: Id) -> Id {
        if self.terms.op(sizes) == Op::List && self.exact.is_none() {
            self.refuse_negative(sizes);
            return sizes;
        }
        let tensor = self.terms.owner(sizes);
        if self.terms.kind(tensor) != Kind::Tensor || !self.terms.is_understood(tensor) || self.exact.is_some() {
            self.mark_maybe_checked(sizes);
            return self.fresh("shape", Kind::Integers);
        }
        let (rank, axis) = (self.terms.numel(tensor), self.counter("axis"));
        let (shape, data) = (self.sized(rank), self.terms.node(Op::Data(Kind::Integer), &[tensor]));
        let size = self.terms.element(data, axis);
        self.terms.elements.insert(shape, (axis, size));
        let natural = self.terms.at_least(size, 0);
        let all_natural = self.for_all(axis, natural);
        self.assume(all_natural);
        shape
    }

    /// `targets` are all that `body` changes.
    pub(super) fn fillings(&self, body: &'p [Stmt], targets: &[&'p Expr]) -> Vec<Filling<'p>> {
        let filling = |stmt: &'p Stmt| {
            let StmtKind::Expr(expr) = &stmt.kind else { return None };
            let call = expr.as_call().filter(|call| APPENDERS.contains(&call.name()))?;
            let (ExprKind::Member { base, .. }, [element]) = (&call.callee.kind, &call.args[..]) else { return None };
            let is_only_change = targets.iter().filter(|other| other.as_name() == base.as_name()).count() == 1;
            (is_only_change && self.is_still_empty(base.as_name()?, base.span)?)
                .then_some(Filling { list: base, element })
        };
        let mut found: Vec<Filling> = body.iter().filter(|_| self.exact.is_none()).filter_map(filling).collect();
        walk_stmts(if found.is_empty() { &[] } else { body }, &mut |stmt| {
            found.retain(|_| !matches!(stmt.kind, StmtKind::Break | StmtKind::Continue));
        });
        found
    }

    /// Whether a local list was declared with no elements, and nothing before `here` does more than to reserve room in it.
    fn is_still_empty(&self, name: &str, here: Span) -> Option<bool> {
        let frame = self.frame();
        let (file, (_, declaration)) = (&frame.callable.unit.file, frame.declared.get(name)?);
        let between = file.text.get(declaration.end..here.start).filter(|_| frame.in_macro == 0)?;
        let words: Vec<&str> = identifiers(between).chain([""]).collect();
        // An outer loop would fill it again.
        let loops = words.iter().filter(|word| ["for", "while"].contains(word)).count();
        Some(
            file.slice(*declaration).strip_suffix(';')?.ends_with(&format!(" {name}"))
                && words.windows(2).all(|pair| pair[0] != name || pair[1] == "reserve")
                && (loops <= 1 || frame.nesting() == 0),
        )
    }

    /// After the loop over `counter`, gives each list its length.
    pub(super) fn finish_fillings(&mut self, fillings: &[Filling<'p>], counter: Option<Id>) {
        let Some((counter, &(first, last))) = counter.and_then(|it| Some((it, self.symbols.bounds.get(&it)?))) else {
            return;
        };
        for Filling { list, element } in fillings {
            let count = self.terms.offset(last, 1);
            if self.terms.as_int(first) != Some(0) || !self.terms.is_extent(count) {
                return;
            }
            let filled = self.sized(count);
            if let Some(value) =
                self.symbols.appended.remove(&element.span).filter(|it| self.terms.is_accessor_of(*it, counter))
            {
                self.terms.elements.insert(filled, (counter, value));
            }
            self.assign_quietly(list, filled);
        }
    }

    /// Notes the value that a method called `name` is given, if it appends that to a list.
    pub(super) fn note_appended(&mut self, name: &str, element: &Expr, value: Id) {
        self.symbols.appended.extend(APPENDERS.contains(&name).then_some((element.span, value)));
    }
}
