//! The integers of a kernel, on a device or on the CPU: how wide each is, how large it can grow, and which address memory.

use rustc_hash::{FxHashMap, FxHashSet};

use super::integers::{Growth, WIDE_ACCESSOR, Width, is_unsigned, leaves};
use super::numbers::receiver;
use crate::base::source::{Span, identifiers};
use crate::library::dialect::Dialect;
use crate::program::Callable;
use crate::syntax::ir::{BinaryOp, Class, Expr, ExprKind, Stmt, UnaryOp, outer_type};

const CPU_ACCESSOR: &str = "TensorAccessor<";

/// A tensor that the kernel is given.
#[derive(Clone, Copy, Default)]
pub struct Memory<'p> {
    pub name: &'p str,
    /// The type of its elements.
    pub element: &'p str,
}

#[derive(Clone, Copy)]
pub struct Variable<'p> {
    pub width: Width,
    pub growth: Growth,
    pub is_unsigned: bool,
    /// What it points into.
    pub memory: Option<Memory<'p>>,
}

/// A value that a variable is given.
pub struct Definition<'p> {
    pub name: &'p str,
    pub value: &'p Expr,
    pub declaration: Option<&'p Stmt>,
}

pub struct KernelIndices<'p> {
    pub dialect: &'p Dialect,
    pub variables: FxHashMap<&'p str, Variable<'p>>,
    pub definitions: Vec<Definition<'p>>,
    pub offsets: Vec<(&'p Expr, Memory<'p>)>,
    /// Variables that are compared with a 32-bit argument, as a row is with the height.
    pub coordinates: FxHashSet<&'p str>,
    /// Those that are compared with a 64-bit one.
    pub counters: FxHashSet<&'p str>,
    /// Each such comparison: the variable where it is written, and the argument.
    pub bounds: Vec<(&'p Expr, &'p str)>,
    /// The counts of the macros that loop over the positions of a launch.
    pub loop_counts: Vec<&'p Expr>,
    pub accessors: FxHashSet<&'p str>,
    /// The arguments that may be structures, each with its class where that is known.
    pub structures: FxHashMap<&'p str, Option<&'p Class>>,
    /// SYCL's arguments that say where in the launch the code runs.
    pub work_items: Vec<&'p str>,
    /// The first values of the counters of outermost loops over rows.
    pub outer_counters: Vec<Span>,
}

pub fn runs_on_device(kernel: Callable) -> bool {
    let (names, function) = (&kernel.unit.dialect.names, kernel.function);
    function.mentions.iter().any(|name| names.positions.has(name) || names.position_loops.has(name))
        || function.params.iter().filter_map(|param| outer_type(&param.ty)).any(|ty| names.work_items.has(ty))
}

fn gives_memory(method: &str) -> bool {
    method.ends_with("data_ptr") || method == "accessor"
}

pub fn reads_tensors(callable: Callable) -> bool {
    let function = callable.function;
    callable.unit.dialect.strided
        && (function.mentions.iter().any(|name| gives_memory(name))
            || function.params.iter().any(|param| param.ty.contains(CPU_ACCESSOR)))
}

impl<'p> KernelIndices<'p> {
    pub fn argument(&self, name: &'p str, ty: &'p str) -> Variable<'p> {
        let pointee = ty.split_once('*').map(|(pointee, _)| pointee);
        let arguments = ty.split_once(WIDE_ACCESSOR).or(ty.split_once(CPU_ACCESSOR).filter(|_| !ty.contains("Packed")));
        let accessed = arguments.and_then(|(_, arguments)| arguments.split(',').next());
        let element = pointee.or(accessed).and_then(|ty| identifiers(ty).filter(|it| *it != "const").last());
        let memory = element.map(|element| Memory { name, element });
        Variable { width: Width::of(self.dialect, ty), growth: Growth::Size, is_unsigned: is_unsigned(ty), memory }
    }

    /// What `expr` names: a variable, or a field of an argument.
    fn variable(&self, expr: &Expr) -> Option<Variable<'p>> {
        match &expr.kind {
            ExprKind::Name(name) => self.variables.get(name.as_str()).copied(),
            ExprKind::Member { base, name, .. } => {
                let class = (*self.structures.get(base.as_name()?)?)?;
                class.fields.iter().find(|(own, _)| own == name).map(|(name, ty)| self.argument(name, ty))
            }
            _ => None,
        }
    }

    pub fn width_of_variable(&self, name: &str) -> Width {
        self.variables.get(name).map_or(Width::Unknown, |variable| variable.width)
    }

    pub fn width(&self, expr: &Expr) -> Width {
        match &expr.kind {
            ExprKind::Int(value) => Width::of_literal(*value, expr),
            ExprKind::Choice { then, otherwise, .. } => self.width(then).max(self.width(otherwise)),
            ExprKind::Member { base, .. }
                if base.as_name().is_some_and(|it| self.dialect.names.launch_variables.has(it)) =>
            {
                Width::Narrow
            }
            ExprKind::Cast(ty, _) => Width::of(self.dialect, ty),
            ExprKind::Binary(op, left, right) if !op.is_comparison() => self.width(left).max(self.width(right)),
            _ => self.variable(expr).map_or(Width::Unknown, |variable| variable.width),
        }
    }

    pub fn growth(&self, expr: &Expr) -> Growth {
        let positions = &self.dialect.names.positions;
        match &expr.kind {
            ExprKind::Name(name) if positions.has(name) => Growth::Position,
            ExprKind::Name(name) => self.variables.get(name.as_str()).map_or(Growth::Fixed, |variable| variable.growth),
            ExprKind::Call(call) if positions.has(call.name()) => Growth::Position,
            ExprKind::Call(call) if ["size", "stride"].contains(&call.name()) && call.args.len() == 1 => Growth::Size,
            ExprKind::Call(call) if matches!(&call.args[..], [only] if only.as_name().is_some_and(|it| self.work_items.contains(&it))) => {
                Growth::Position
            }
            ExprKind::Call(call) if let ("min", [left, right]) = (call.name(), &call.args[..]) => {
                let both = [self.growth(left), self.growth(right)];
                let is_clamped = both.contains(&Growth::Position) && !both.contains(&Growth::Fixed);
                if is_clamped { Growth::Position } else { Growth::Fixed }
            }
            ExprKind::Choice { then, otherwise, .. } => self.growth(then).max(self.growth(otherwise)),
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
        leaves(expr).into_iter().any(|leaf| match self.variable(leaf) {
            Some(variable) => variable.is_unsigned,
            None => matches!(leaf.kind, ExprKind::Member { .. }) && self.width(leaf) == Width::Narrow,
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
    pub fn memory<'e>(&self, expr: &'e Expr) -> Option<Memory<'e>>
    where
        'p: 'e,
    {
        match &expr.kind {
            ExprKind::Binary(BinaryOp::Add, inner, _) => self.memory(inner),
            ExprKind::Cast(ty, inner) if ty.contains('*') => self.memory(inner),
            ExprKind::Call(call) if gives_memory(call.name()) => {
                Some(Memory { name: receiver(call)?, element: call.type_args.first().map_or("", String::as_str) })
            }
            ExprKind::Unary(UnaryOp::AddressOf, item) if let ExprKind::Index(list, _) = &item.kind => self.memory(list),
            _ => self.variable(expr)?.memory,
        }
    }
}
