//! The integers of a kernel that runs on a device: how wide each is, how large it can grow, and which address memory.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::source::identifiers;
use crate::library::dialect::Dialect;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_exprs, walk_stmts};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Width {
    Narrow,
    /// Such as a template's `index_t`, which the host chooses to fit.
    Unknown,
    Wide,
}

/// What bounds a number.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Growth {
    /// A constant, or the size of a block.
    Fixed,
    /// An argument of the kernel.
    Size,
    /// It counts through the launch, or through the rows of a tensor.
    Position,
}

#[derive(Clone, Copy)]
struct Variable<'p> {
    width: Width,
    growth: Growth,
    /// The type of its elements, if it points into a tensor.
    element: Option<&'p str>,
}

/// A value that a variable is given.
pub struct Definition<'p> {
    pub name: &'p str,
    pub value: &'p Expr,
    pub declaration: Option<&'p Stmt>,
}

pub struct KernelIndices<'p> {
    dialect: &'p Dialect,
    variables: FxHashMap<&'p str, Variable<'p>>,
    pub definitions: Vec<Definition<'p>>,
    /// Each offset into a tensor, with the type of the tensor's elements.
    pub offsets: Vec<(&'p Expr, &'p str)>,
    /// Variables that are compared with a 32-bit argument, as a row is with the height.
    pub coordinates: FxHashSet<&'p str>,
}

/// The terms of a sum or product, down to those that are neither.
pub fn leaves(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, right) => {
            [leaves(left), leaves(right)].concat()
        }
        ExprKind::Cast(_, inner) => leaves(inner),
        _ => vec![expr],
    }
}

impl<'p> KernelIndices<'p> {
    pub fn of(program: &'p Program, kernel: Callable<'p>) -> Self {
        let (function, dialect) = (kernel.function, &*kernel.unit.dialect);
        let mut indices = Self {
            dialect,
            variables: FxHashMap::default(),
            definitions: vec![],
            offsets: vec![],
            coordinates: FxHashSet::default(),
        };
        let class = function.class.as_ref().and_then(|class| program.class(class));
        let fields = class.into_iter().flat_map(|class| &class.fields).map(|(name, ty)| (name, ty));
        for (name, ty) in fields.chain(function.params.iter().map(|param| (&param.name, &param.ty))) {
            let element =
                ty.split_once('*').and_then(|(element, _)| identifiers(element).filter(|it| *it != "const").last());
            indices.variables.insert(name, Variable { width: indices.width_of(ty), growth: Growth::Size, element });
        }
        indices.read_definitions(&function.body);
        walk_exprs(&function.body, &mut |expr| {
            let (pointer, offset) = match &expr.kind {
                ExprKind::Index(pointer, offset) | ExprKind::Binary(BinaryOp::Add, pointer, offset) => {
                    (pointer, offset)
                }
                ExprKind::Assign { target, op: Some(BinaryOp::Add), value } => (target, value),
                ExprKind::Binary(op, left, right) if op.is_comparison() => return indices.compare(left, right),
                ExprKind::Call(call) if let ("min" | "max", [left, right]) = (call.name(), &call.args[..]) => {
                    return indices.compare(left, right);
                }
                _ => return,
            };
            let element = indices.element(pointer);
            indices.offsets.extend(element.map(|element| (&**offset, element)));
        });
        indices
    }

    fn compare(&mut self, left: &'p Expr, right: &'p Expr) {
        for (value, limit) in [(left, right), (right, left)] {
            if self.width(limit) == Width::Narrow && self.growth(limit) <= Growth::Size {
                self.coordinates.extend(leaves(value).into_iter().filter_map(Expr::as_name));
            }
        }
    }

    fn read_definitions(&mut self, body: &'p [Stmt]) {
        let names = &self.dialect.names;
        walk_stmts(body, &mut |stmt| {
            if let StmtKind::Declare { name, value: Some(value), .. } = &stmt.kind {
                self.definitions.push(Definition { name, value, declaration: Some(stmt) });
            }
        });
        walk_exprs(body, &mut |expr| match &expr.kind {
            ExprKind::Assign { target, op: None | Some(BinaryOp::Add), value } => {
                self.definitions.extend(target.as_name().map(|name| Definition { name, value, declaration: None }));
            }
            ExprKind::Call(call) if names.position_loops.has(call.name()) => {
                let counter = Variable { width: Width::Narrow, growth: Growth::Position, element: None };
                self.variables.extend(call.args.first().and_then(Expr::as_name).map(|name| (name, counter)));
            }
            _ => {}
        });
        self.definitions.sort_by_key(|definition| definition.value.span);
        let mut declared = FxHashSet::default();
        for &Definition { name, value, declaration } in &self.definitions {
            let (width, growth, element) = (self.width(value), self.growth(value), self.element(value));
            match (declaration.map(|stmt| &stmt.kind), self.variables.get(name).copied()) {
                (Some(StmtKind::Declare { ty, .. }), known) => {
                    let width = if identifiers(ty).any(|word| word == "auto") { width } else { self.width_of(ty) };
                    // Two blocks may each have a variable of one name.
                    let is_again = !declared.insert(name) && known.is_some_and(|known| known.width != width);
                    self.variables.insert(
                        name,
                        Variable { width: if is_again { Width::Unknown } else { width }, growth, element },
                    );
                }
                (_, Some(known)) => {
                    _ = self.variables.insert(name, Variable { growth: growth.max(known.growth), ..known })
                }
                _ => {}
            }
        }
    }

    fn width_of(&self, ty: &str) -> Width {
        match () {
            () if identifiers(ty).any(|word| self.dialect.names.wide_types.has(word)) => Width::Wide,
            () if self.dialect.is_narrow(ty) => Width::Narrow,
            () => Width::Unknown,
        }
    }

    pub fn width_of_variable(&self, name: &str) -> Width {
        self.variables.get(name).map_or(Width::Unknown, |variable| variable.width)
    }

    pub fn width(&self, expr: &Expr) -> Width {
        match &expr.kind {
            // A literal may have a suffix that widens it.
            ExprKind::Int(value) if expr.span.end - expr.span.start == value.to_string().len() => Width::Narrow,
            ExprKind::Name(name) => self.width_of_variable(name),
            ExprKind::Member { base, .. }
                if base.as_name().is_some_and(|it| self.dialect.names.launch_variables.has(it)) =>
            {
                Width::Narrow
            }
            ExprKind::Cast(ty, _) => self.width_of(ty),
            ExprKind::Binary(op, left, right) if !op.is_comparison() => self.width(left).max(self.width(right)),
            _ => Width::Unknown,
        }
    }

    pub fn growth(&self, expr: &Expr) -> Growth {
        let positions = &self.dialect.names.positions;
        match &expr.kind {
            ExprKind::Name(name) if positions.has(name) => Growth::Position,
            ExprKind::Name(name) => self.variables.get(name.as_str()).map_or(Growth::Fixed, |variable| variable.growth),
            ExprKind::Call(call) if positions.has(call.name()) => Growth::Position,
            // A number that is read from a tensor is most often a row of another.
            ExprKind::Index(list, _) if self.element(list).is_some() => Growth::Position,
            ExprKind::Member { base: inner, .. }
            | ExprKind::Cast(_, inner)
            | ExprKind::Binary(BinaryOp::Div, inner, _) => self.growth(inner),
            ExprKind::Binary(BinaryOp::Mod, _, limit) => self.growth(limit).min(Growth::Size),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, right) => {
                self.growth(left).max(self.growth(right))
            }
            _ => Growth::Fixed,
        }
    }

    /// The type of the elements, if `expr` points into a tensor.
    fn element(&self, expr: &Expr) -> Option<&'p str> {
        match &expr.kind {
            ExprKind::Name(name) => self.variables.get(name.as_str())?.element,
            ExprKind::Binary(BinaryOp::Add, inner, _) => self.element(inner),
            ExprKind::Cast(ty, inner) if ty.contains('*') => self.element(inner),
            ExprKind::Unary(UnaryOp::AddressOf, item) if let ExprKind::Index(list, _) = &item.kind => {
                self.element(list)
            }
            _ => None,
        }
    }
}
