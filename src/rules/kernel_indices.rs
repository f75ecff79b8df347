//! The integers of a kernel, on a device or on the CPU: how wide each is, how large it can grow, and which address memory.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::source::{Span, identifiers};
use crate::library::dialect::Dialect;
use crate::program::{Callable, Program};
use crate::syntax::ir::{
    BinaryOp, Call, Class, Expr, ExprKind, Stmt, StmtKind, UnaryOp, outer_type, walk_exprs, walk_stmts,
};

/// Its author expects a tensor of more than 2^31 elements.
pub const WIDE_ACCESSOR: &str = "Accessor64<";
const CPU_ACCESSOR: &str = "TensorAccessor<";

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
    /// Each such comparison: the variable where it is written, and the argument.
    pub bounds: Vec<(&'p Expr, &'p str)>,
    accessors: FxHashSet<&'p str>,
    /// The arguments that may be structures, each with its class where that is known.
    structures: FxHashMap<&'p str, Option<&'p Class>>,
    /// SYCL's arguments that say where in the launch the code runs.
    work_items: Vec<&'p str>,
    /// On the CPU, the first values of the counters of outermost loops.
    outer_counters: Vec<Span>,
}

pub fn is_unsigned(ty: &str) -> bool {
    identifiers(ty).any(|word| ["unsigned", "uint32_t", "uint"].contains(&word))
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

/// The counter and the count of a macro that loops over the positions of a launch.
fn position_loop<'p>(dialect: &Dialect, call: &'p Call) -> Option<(&'p Expr, &'p Expr)> {
    let [.., counter, count] = &call.args[..] else { return None };
    dialect.names.position_loops.has(call.name()).then_some((counter, count))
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
            bounds: vec![],
            accessors: FxHashSet::default(),
            structures: FxHashMap::default(),
            work_items: vec![],
            outer_counters: vec![],
        };
        let class = function.class.as_ref().and_then(|class| program.class(class));
        let fields = class.into_iter().flat_map(|class| &class.fields).map(|(name, ty)| (name, ty));
        for (name, ty) in fields.chain(function.params.iter().map(|param| (&param.name, &param.ty))) {
            indices.accessors.extend(ty.contains("Accessor").then_some(name.as_str()));
            indices.work_items.extend(outer_type(ty).filter(|ty| dialect.names.work_items.has(ty)).map(|_| &**name));
            indices.structures.insert(name, outer_type(ty).and_then(|class| program.class(class)));
            indices.variables.insert(name, indices.argument(name, ty));
        }
        if !runs_on_device(kernel) {
            indices.read_outer_loops(&function.body);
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
                ExprKind::Call(call) if let Some((counter, count)) = position_loop(dialect, call) => {
                    return indices.bounds.extend(count.as_name().map(|count| (counter, count)));
                }
                _ => return,
            };
            // A field of a structure that is not known is memory if it is indexed.
            let field = match (&expr.kind, &pointer.kind) {
                (ExprKind::Index(..), ExprKind::Member { base, name, .. })
                    if base.as_name().is_some_and(|base| matches!(indices.structures.get(base), Some(None))) =>
                {
                    Some(Memory { name, element: "" })
                }
                _ => None,
            };
            let memory = indices.memory(pointer).or(field);
            indices.offsets.extend(memory.map(|memory| (&**offset, memory)));
        });
        indices
    }

    fn argument(&self, name: &'p str, ty: &'p str) -> Variable<'p> {
        let pointee = ty.split_once('*').map(|(pointee, _)| pointee);
        let arguments = ty.split_once(WIDE_ACCESSOR).or(ty.split_once(CPU_ACCESSOR).filter(|_| !ty.contains("Packed")));
        let accessed = arguments.and_then(|(_, arguments)| arguments.split(',').next());
        let element = pointee.or(accessed).and_then(|ty| identifiers(ty).filter(|it| *it != "const").last());
        let memory = element.map(|element| Memory { name, element });
        Variable { width: self.width_of(ty), growth: Growth::Size, is_unsigned: is_unsigned(ty), memory }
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

    fn compare(&mut self, left: &'p Expr, right: &'p Expr) {
        for (value, limit) in [(left, right), (right, left)] {
            if self.width(limit) == Width::Narrow && self.growth(limit) <= Growth::Size {
                self.coordinates.extend(leaves(value).into_iter().filter_map(Expr::as_name));
            }
            if self.width(limit) == Width::Wide && self.growth(limit) == Growth::Size {
                self.counters.extend(value.as_name());
                self.bounds.extend(value.as_name().and(limit.as_name()).map(|limit| (value, limit)));
            }
        }
    }

    /// Where a device has a thread for each row, the CPU has its outermost loop.
    fn read_outer_loops(&mut self, body: &'p [Stmt]) {
        let mut loops = vec![];
        walk_stmts(body, &mut |stmt| {
            if matches!(stmt.kind, StmtKind::Loop { .. } | StmtKind::ForEach { .. }) {
                loops.push(stmt);
            }
        });
        let is_outer = |stmt: &&&Stmt| loops.iter().filter(|other| other.span.contains(stmt.span)).count() == 1;
        for stmt in loops.iter().filter(is_outer) {
            if let StmtKind::Loop { setup, test: Some(test), .. } = &stmt.kind
                && let [Stmt { kind: StmtKind::Declare { value: Some(first), .. }, .. }] = &setup[..]
                && matches!(&test.kind, ExprKind::Binary(BinaryOp::Lt, _, end) if !matches!(end.kind, ExprKind::Int(_)))
            {
                self.outer_counters.push(first.span);
            }
        }
    }

    fn read_definitions(&mut self, body: &'p [Stmt]) {
        walk_stmts(body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare { name, value: Some(value), .. } => {
                self.definitions.push(Definition { name, value, declaration: Some(stmt) })
            }
            StmtKind::Declare { name, ty, length: None, .. } => {
                let unset = Variable { growth: Growth::Fixed, memory: None, ..self.argument(name, ty) };
                self.variables.insert(name, unset);
            }
            _ => {}
        });
        walk_exprs(body, &mut |expr| match &expr.kind {
            ExprKind::Assign { target, op: None | Some(BinaryOp::Add), value } => {
                self.definitions.extend(target.as_name().map(|name| Definition { name, value, declaration: None }));
            }
            ExprKind::Call(call) if let Some((name, _)) = position_loop(self.dialect, call) => {
                let counter =
                    Variable { width: Width::Narrow, growth: Growth::Position, is_unsigned: false, memory: None };
                self.variables.extend(name.as_name().map(|name| (name, counter)));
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
                    let growth = if self.outer_counters.contains(&value.span) { Growth::Position } else { growth };
                    // Two blocks may each have a variable of one name.
                    let is_again = !declared.insert(name) && known.is_some_and(|known| known.width != width);
                    self.variables.insert(
                        name,
                        Variable { width: if is_again { Width::Unknown } else { width }, growth, is_unsigned, memory },
                    );
                }
                (_, Some(known)) => {
                    _ = self.variables.insert(
                        name,
                        Variable { growth: growth.max(known.growth), memory: known.memory.or(memory), ..known },
                    )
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
            ExprKind::Member { base, .. }
                if base.as_name().is_some_and(|it| self.dialect.names.launch_variables.has(it)) =>
            {
                Width::Narrow
            }
            ExprKind::Cast(ty, _) => self.width_of(ty),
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
    fn memory<'e>(&self, expr: &'e Expr) -> Option<Memory<'e>>
    where
        'p: 'e,
    {
        match &expr.kind {
            ExprKind::Binary(BinaryOp::Add, inner, _) => self.memory(inner),
            ExprKind::Cast(ty, inner) if ty.contains('*') => self.memory(inner),
            ExprKind::Call(call) if gives_memory(call.name()) => {
                let ExprKind::Member { base, .. } = &call.callee.kind else { return None };
                Some(Memory { name: base.as_name()?, element: call.type_args.first().map_or("", String::as_str) })
            }
            ExprKind::Unary(UnaryOp::AddressOf, item) if let ExprKind::Index(list, _) = &item.kind => self.memory(list),
            _ => self.variable(expr)?.memory,
        }
    }
}
