//! The integers of a kernel that runs on a device: how wide each is, how large it can grow, and which address memory.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::source::identifiers;
use crate::library::dialect::Dialect;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_exprs, walk_stmts};

/// Its author expects a tensor of more than 2^31 elements.
pub const WIDE_ACCESSOR: &str = "Accessor64<";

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

/// A tensor that the kernel is given.
#[derive(Clone, Copy, Default)]
pub struct Memory<'p> {
    pub name: &'p str,
    /// The type of its elements.
    pub element: &'p str,
}

#[derive(Clone, Copy)]
struct Variable<'p> {
    width: Width,
    growth: Growth,
    is_unsigned: bool,
    /// What it points into.
    memory: Option<Memory<'p>>,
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
    pub offsets: Vec<(&'p Expr, Memory<'p>)>,
    /// Variables that are compared with a 32-bit argument, as a row is with the height.
    pub coordinates: FxHashSet<&'p str>,
    /// Those that are compared with a 64-bit one.
    pub counters: FxHashSet<&'p str>,
    accessors: FxHashSet<&'p str>,
}

pub fn is_unsigned(ty: &str) -> bool {
    identifiers(ty).any(|word| ["unsigned", "uint32_t", "uint"].contains(&word))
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
            counters: FxHashSet::default(),
            accessors: FxHashSet::default(),
        };
        let class = function.class.as_ref().and_then(|class| program.class(class));
        let fields = class.into_iter().flat_map(|class| &class.fields).map(|(name, ty)| (name, ty));
        for (name, ty) in fields.chain(function.params.iter().map(|param| (&param.name, &param.ty))) {
            let pointee = ty.split_once('*').map(|(pointee, _)| pointee);
            let accessed = ty.split_once(WIDE_ACCESSOR).and_then(|(_, arguments)| arguments.split(',').next());
            let element = pointee.or(accessed).and_then(|ty| identifiers(ty).filter(|it| *it != "const").last());
            indices.accessors.extend(ty.contains("Accessor").then_some(name.as_str()));
            let memory = element.map(|element| Memory { name, element });
            let variable =
                Variable { width: indices.width_of(ty), growth: Growth::Size, is_unsigned: is_unsigned(ty), memory };
            indices.variables.insert(name, variable);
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
            let memory = indices.memory(pointer);
            indices.offsets.extend(memory.map(|memory| (&**offset, memory)));
        });
        indices
    }

    fn compare(&mut self, left: &'p Expr, right: &'p Expr) {
        for (value, limit) in [(left, right), (right, left)] {
            if self.width(limit) == Width::Narrow && self.growth(limit) <= Growth::Size {
                self.coordinates.extend(leaves(value).into_iter().filter_map(Expr::as_name));
            }
            if self.width(limit) == Width::Wide && self.growth(limit) == Growth::Size {
                self.counters.extend(value.as_name());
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
                let counter =
                    Variable { width: Width::Narrow, growth: Growth::Position, is_unsigned: false, memory: None };
                self.variables.extend(call.args.first().and_then(Expr::as_name).map(|name| (name, counter)));
            }
            _ => {}
        });
        self.definitions.sort_by_key(|definition| definition.value.span);
        let mut declared = FxHashSet::default();
        for &Definition { name, value, declaration } in &self.definitions {
            let (width, growth, memory) = (self.width(value), self.growth(value), self.memory(value));
            match (declaration.map(|stmt| &stmt.kind), self.variables.get(name).copied()) {
                (Some(StmtKind::Declare { ty, .. }), known) => {
                    let (width, is_unsigned) = match identifiers(ty).any(|word| word == "auto") {
                        true => (width, self.is_unsigned(value)),
                        false => (self.width_of(ty), is_unsigned(ty)),
                    };
                    // Two blocks may each have a variable of one name.
                    let is_again = !declared.insert(name) && known.is_some_and(|known| known.width != width);
                    self.variables.insert(
                        name,
                        Variable { width: if is_again { Width::Unknown } else { width }, growth, is_unsigned, memory },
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
            ExprKind::Call(call)
                if call.args.iter().any(|arg| self.growth(arg) >= Growth::Size)
                    && !["min", "max"].contains(&call.name()) =>
            {
                Growth::Size
            }
            // A number that is read from a tensor is most often a row of another.
            ExprKind::Index(list, _)
                if self.memory(list).is_some() || list.as_name().is_some_and(|it| self.accessors.contains(it)) =>
            {
                Growth::Position
            }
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

    /// One unsigned operand makes a 32-bit sum or product unsigned. A launch variable is one.
    pub fn is_unsigned(&self, expr: &Expr) -> bool {
        leaves(expr).into_iter().any(|leaf| match &leaf.kind {
            ExprKind::Name(name) => self.variables.get(name.as_str()).is_some_and(|variable| variable.is_unsigned),
            ExprKind::Member { .. } => self.width(leaf) == Width::Narrow,
            _ => false,
        })
    }

    pub fn is_signed_and_narrow(&self, name: &str) -> bool {
        self.variables.get(name).is_some_and(|variable| variable.width == Width::Narrow && !variable.is_unsigned)
    }

    /// What a variable is declared as, or else `expr` itself.
    pub fn declared_as(&self, expr: &'p Expr) -> &'p Expr {
        let is_own = |it: &&Definition| {
            it.declaration.is_some() && it.value.span.end <= expr.span.start && expr.as_name() == Some(it.name)
        };
        self.definitions.iter().rfind(is_own).map_or(expr, |it| it.value)
    }

    /// The tensor that `expr` points into.
    fn memory(&self, expr: &Expr) -> Option<Memory<'p>> {
        match &expr.kind {
            ExprKind::Name(name) => self.variables.get(name.as_str())?.memory,
            ExprKind::Binary(BinaryOp::Add, inner, _) => self.memory(inner),
            ExprKind::Cast(ty, inner) if ty.contains('*') => self.memory(inner),
            ExprKind::Unary(UnaryOp::AddressOf, item) if let ExprKind::Index(list, _) = &item.kind => self.memory(list),
            _ => None,
        }
    }
}
