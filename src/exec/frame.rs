//! A function that the walk has entered, and where in it the walk stands.

use rustc_hash::FxHashMap;

use crate::base::source::Span;
use crate::logic::Id;
use crate::program::{Callable, Program};
use crate::syntax::ir::{Class, Expr, ExprKind, Stmt, UnaryOp};

/// One level of the way from a function's top to the statement being walked.
#[derive(Clone, Copy)]
pub enum Step<'p> {
    Statement(&'p [Stmt], usize),
    /// Inside a branch on this test.
    Given(&'p Expr, bool),
    /// Inside a loop, with its counter if the loop's range is understood.
    Loop(Option<Id>),
    /// Inside one case of a switch.
    Case,
    Lambda,
}

pub struct Frame<'p> {
    /// No other frame of the walk has it.
    pub number: u32,
    pub callable: Callable<'p>,
    pub this: Option<Id>,
    /// The way from the function's top to the current statement.
    pub trail: Vec<Step<'p>>,
    /// The call or use being evaluated.
    pub site: Option<Span>,
    /// How many macro bodies deep the walk is. Their text is not the function's own.
    pub in_macro: usize,
    /// The type of each variable, and where it is declared.
    pub declared: FxHashMap<&'p str, (&'p str, Span)>,
    /// How the function last wrote each value.
    pub written: FxHashMap<Id, &'p Expr>,
    /// How it wrote each object whose member it took, and whether with `->`.
    pub receivers: FxHashMap<Id, (&'p Expr, bool)>,
}

impl<'p> Frame<'p> {
    pub(super) fn new(number: u32, callable: Callable<'p>, this: Option<Id>) -> Self {
        let (trail, declared, written, receivers) = Default::default();
        Self { number, callable, this, trail, site: None, in_macro: 0, declared, written, receivers }
    }

    pub fn statement(&self) -> Option<&'p Stmt> {
        self.trail
            .iter()
            .rev()
            .find_map(|step| if let Step::Statement(block, index) = *step { Some(&block[index]) } else { None })
    }

    pub fn nesting(&self) -> usize {
        self.trail.iter().filter(|step| matches!(step, Step::Given(..) | Step::Loop(_) | Step::Case)).count()
    }

    pub(super) fn field_type(&self, program: &'p Program, name: &str) -> Option<&'p str> {
        let lineage = program.lineage(self.callable.function.class.as_ref()?);
        let classes = lineage.into_iter().filter_map(|class| program.class(class));
        classes.flat_map(|class| &class.fields).find(|(field, _)| field == name).map(|(_, ty)| ty.as_str())
    }

    /// The value of a constant member of the function's class. Specialisations of a template may each give it another.
    pub(super) fn field_constant(&self, program: &'p Program, name: &str) -> Option<i64> {
        let value = |class: &Class| class.constants.iter().find(|(field, _)| field == name).map(|(_, value)| *value);
        let lineage = program.lineage(self.callable.function.class.as_ref()?);
        let (owner, first) = lineage.into_iter().find_map(|it| Some((it, value(program.class(it)?)?)))?;
        let mut namesakes = program.units.iter().flat_map(|unit| unit.classes_named(owner));
        namesakes.all(|class| value(class) == Some(first)).then_some(first)
    }

    /// The declared type of a variable or member, seen through `&`.
    pub(super) fn declared_type(&self, program: &'p Program, expr: &Expr) -> Option<&'p str> {
        match &expr.kind {
            ExprKind::Unary(UnaryOp::AddressOf, inner) => self.declared_type(program, inner),
            ExprKind::Name(name) => {
                self.declared.get(name.as_str()).map(|(ty, _)| *ty).or_else(|| self.field_type(program, name))
            }
            _ => None,
        }
    }
}
