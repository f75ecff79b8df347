//! What an observer sees of the walk when an event happens.

use rustc_hash::FxHashMap;

use super::frame::{Frame, Step};
use super::render::Renderer;
use super::state::{Place, State};
use super::trace::Trace;
use crate::base::finding::Location;
use crate::base::source::{Language, Span};
use crate::library::dialect::Dialect;
use crate::logic::prover::Prover;
use crate::logic::{Id, Kind, Op, Terms};
use crate::program::Program;
use crate::syntax::ir::Expr;

pub struct Point<'a, 'p> {
    pub program: &'p Program,
    pub dialect: &'p Dialect,
    pub terms: &'a mut Terms<'p>,
    pub prover: &'a mut Prover,
    pub state: &'a mut State<'p>,
    /// The functions that are open, outermost first.
    pub frames: &'a mut [Frame<'p>],
    pub trace: &'a Trace<'p>,
    /// The least and greatest value of each loop counter.
    pub bounds: &'a FxHashMap<Id, (Id, Id)>,
    /// The code runs only for the facts that it gives, as a kernel's constructor does before its `Compute`.
    pub is_muted: bool,
}

/// A place in the innermost function, with the branches and loops around it.
#[derive(Clone)]
pub struct Position<'p> {
    pub site: Option<Span>,
    pub trail: Vec<Step<'p>>,
}

impl<'p> Point<'_, 'p> {
    pub fn frame(&self) -> &Frame<'p> {
        &self.frames[self.frames.len() - 1]
    }

    pub fn is_python(&self) -> bool {
        self.dialect.language == Language::Python
    }

    /// Whether what happens here concerns the file under review.
    pub fn is_under_review(&self) -> bool {
        !self.is_muted && self.frames.iter().any(|frame| self.program.is_target(frame.callable.unit))
    }

    pub fn location(&self) -> Option<Location> {
        self.frame().site.map(|site| Location::new(&self.frame().callable.unit.file, site))
    }

    pub fn position(&self) -> Position<'p> {
        Position { site: self.frame().site, trail: self.frame().trail.clone() }
    }

    /// The position of a part of the current statement. Within a macro, it is that of the macro's use.
    pub fn position_of(&self, part: Span) -> Position<'p> {
        let here = self.position();
        if self.frame().in_macro == 0 { Position { site: Some(part), ..here } } else { here }
    }

    /// Runs `inner` as if the innermost function stood at `position`.
    pub fn at<T>(&mut self, mut position: Position<'p>, inner: impl FnOnce(&mut Self) -> T) -> T {
        let mut swap = |frames: &mut [Frame<'p>]| {
            let frame = &mut frames[frames.len() - 1];
            std::mem::swap(&mut frame.site, &mut position.site);
            std::mem::swap(&mut frame.trail, &mut position.trail);
        };
        swap(self.frames);
        let result = inner(self);
        swap(self.frames);
        result
    }

    pub fn proves(&mut self, goal: Id) -> bool {
        self.prover.proves(self.terms, &self.state.facts, goal)
    }

    /// The value of a variable of the innermost function.
    pub fn variable(&self, name: &'p str) -> Option<Id> {
        self.state.values.get(&Place::Variable(self.frame().number, name)).copied()
    }

    /// Whether a loop of any open function encloses this place.
    pub fn is_in_loop(&self) -> bool {
        self.frames.iter().flat_map(|frame| &frame.trail).any(|step| matches!(step, Step::Loop(_)))
    }

    /// At the return of a function: its value.
    pub fn result(&self) -> Option<Id> {
        self.state.values.get(&Place::Result).copied()
    }

    /// At the return of a function that gives a status or a boolean: the formula for its success.
    pub fn success(&self) -> Option<Id> {
        let returns_truth = self.dialect.type_of(&self.frame().callable.function.returns).kind == Kind::Truth;
        self.result().filter(|result| returns_truth && self.terms.is_formula(*result))
    }

    pub fn declared_type(&self, expr: &Expr) -> Option<&'p str> {
        self.frame().declared_type(self.program, expr)
    }

    /// Whether code that is out of sight may have checked `value`, or a part of it.
    pub fn is_maybe_checked(&self, value: Id) -> bool {
        let parts = self.terms.reachable(value, |id| !matches!(self.terms.op(id), Op::Input(..)));
        parts.iter().any(|part| self.trace.maybe_checked.contains(part))
    }

    /// Whether the code out of sight that may have checked `tensor` was given its shape, and no more.
    pub fn has_shown_only_shape(&self, tensor: Id) -> bool {
        self.trace.maybe_checked.iter().any(|it| self.terms.op(*it) == Op::Shape && self.terms.arg(*it, 0) == tensor)
    }

    /// Writes terms in the words of the function at `depth` of `frames`.
    pub fn renderer(&self, depth: usize) -> Renderer<'_, 'p> {
        Renderer::new(self.terms, self.dialect, &self.frames[depth], self.state)
    }
}
