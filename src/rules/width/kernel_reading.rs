//! Reads the variables, loops and offsets of a kernel from its source.

use std::cell::LazyCell;

use rustc_hash::{FxHashMap, FxHashSet};

use super::integers::{Growth, Width, is_unsigned, leaves, range_end};
use super::kernel_indices::{Definition, KernelIndices, Memory, Variable, runs_on_device};
use super::launches::{neighbours_calling, position_of, sites_of};
use super::number::Magnitude;
use super::numbers::Numbers;
use crate::base::source::identifiers;
use crate::library::dialect::Dialect;
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, Stmt, StmtKind, outer_type, walk_exprs, walk_stmts};

/// The counter and the count of a macro that loops over the positions of a launch, and the counter's width.
fn position_loop<'p>(dialect: &Dialect, call: &'p Call) -> Option<(&'p Expr, &'p Expr, Width)> {
    match &call.args[..] {
        _ if !dialect.names.position_loops.has(call.name()) => None,
        [.., counter, count, ty] if call.name().ends_with("_TYPE") => {
            Some((counter, count, Width::of(dialect, ty.as_name().unwrap_or_default())))
        }
        [.., counter, count] => Some((counter, count, Width::Narrow)),
        _ => None,
    }
}

/// A project may define such a macro itself, with 64 bits.
fn declares_wide_counter(program: &Program, kernel: Callable, call: &Call) -> bool {
    let found = program.find_macro(kernel.unit, call.name(), call.callee.span.start);
    let head = found.and_then(|(home, found)| {
        home.file.slice(found.body_span).trim_start_matches(['\\', '\n', '\r', ' ']).strip_prefix("for")
    });
    // PyTorch's own has a wide counter and hands on a narrow one, so the type must be that of the macro's parameter.
    let declaration: Vec<&str> = head.into_iter().flat_map(identifiers).take(2).collect();
    matches!((&declaration[..], found), ([ty, name], Some((_, found))) if kernel.unit.dialect.is_wide(ty) && found.params.iter().any(|it| it.name == *name))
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
            loop_counts: vec![],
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
        if function.on_device && !runs_on_device(kernel) {
            indices.read_given_positions(program, kernel);
        }
        // On a device, a loop that does not end at a tensor's size goes through a window or a tile.
        let (is_cpu, numbers) =
            (!function.on_device && !runs_on_device(kernel), LazyCell::new(|| Numbers::of(program, kernel)));
        indices.read_outer_loops(&function.body, |end| is_cpu || numbers.number(end).magnitude == Magnitude::Size);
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
                ExprKind::Call(call) if let Some((counter, count, _)) = position_loop(dialect, call) => {
                    if let Some(counter) = counter.as_name().and_then(|name| indices.variables.get_mut(name))
                        && declares_wide_counter(program, kernel, call)
                    {
                        counter.width = Width::Wide;
                    }
                    indices.loop_counts.push(count);
                    return indices.bounds.extend(count.as_name().map(|count| (counter, count)));
                }
                ExprKind::Call(call) => return indices.read_passed_offsets(program, kernel, call),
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

    /// The arguments of a helper on the device that it adds to a pointer which it is also given.
    fn read_passed_offsets(&mut self, program: &'p Program, kernel: Callable<'p>, call: &'p Call) {
        if !call.args.iter().any(|arg| self.memory(arg).is_some()) {
            return;
        }
        let takes_them = |it: &Callable| it.function.on_device && it.function.params.len() == call.args.len();
        let Some(helper) = program.visible(kernel.unit, call.name()).into_iter().find(takes_them) else { return };
        let passed = |name: &Expr| position_of(helper, name.as_name()?).map(|at| &call.args[at]);
        walk_exprs(&helper.function.body, &mut |expr| {
            if let ExprKind::Index(pointer, offset) | ExprKind::Binary(BinaryOp::Add, pointer, offset) = &expr.kind
                && let Some(memory) = passed(pointer).and_then(|pointer| self.memory(pointer))
            {
                let terms = offset.joined_by(BinaryOp::Add).into_iter().filter_map(passed);
                self.offsets.extend(terms.map(|term| (term, memory)));
            }
        });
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

    /// A helper on the device has no position of its own. A kernel passes it one, and may use its result as an offset.
    fn read_given_positions(&mut self, program: &'p Program, helper: Callable<'p>) {
        for kernel in neighbours_calling(helper).filter(|it| runs_on_device(*it)) {
            let outer = Self::of(program, kernel);
            for site in sites_of(kernel).iter().filter(|site| site.leads_to(helper)) {
                for (param, arg) in helper.function.params.iter().zip(site.args) {
                    let variable = self.variables.get_mut(param.name.as_str());
                    variable.into_iter().for_each(|it| it.growth = outer.growth(arg));
                }
                let is_result =
                    |offset: &'p Expr| leaves(offset).into_iter().any(|it| outer.declared_as(it).span == site.span);
                let Some(&(_, memory)) = outer.offsets.iter().find(|(offset, _)| is_result(offset)) else { continue };
                walk_stmts(&helper.function.body, &mut |stmt| {
                    if let StmtKind::Return(Some(offset)) = &stmt.kind {
                        self.offsets.push((offset, memory));
                    }
                });
            }
        }
    }

    /// An outermost loop takes the place of a thread for each row, if its end `is_rows`.
    fn read_outer_loops(&mut self, body: &'p [Stmt], is_rows: impl Fn(&Expr) -> bool) {
        let is_rows = |end: &Expr| !matches!(end.kind, ExprKind::Int(_)) && is_rows(end);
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
                && matches!(&test.kind, ExprKind::Binary(BinaryOp::Lt, _, end) if is_rows(end))
            {
                self.outer_counters.push(first.span);
            }
            if let StmtKind::ForEach { target, source, .. } = &stmt.kind
                && let Some(end) = range_end(source)
                && is_rows(end)
            {
                self.definitions.extend(target.as_name().map(|name| Definition {
                    name,
                    value: end,
                    declaration: None,
                }));
                self.outer_counters.push(end.span);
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
            ExprKind::Call(call) if let Some((name, _, width)) = position_loop(self.dialect, call) => {
                let counter = Variable { width, growth: Growth::Position, is_unsigned: false, memory: None };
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
                        false => (Width::of(self.dialect, ty), is_unsigned(ty)),
                    };
                    let growth = if self.outer_counters.contains(&value.span) { Growth::Position } else { growth };
                    // Two blocks may each have a variable of one name.
                    let is_again = !declared.insert(name) && known.is_some_and(|known| known.width != width);
                    self.variables.insert(
                        name,
                        Variable { width: if is_again { Width::Unknown } else { width }, growth, is_unsigned, memory },
                    );
                }
                // The counter of a range has the type of its end.
                _ if self.outer_counters.contains(&value.span) => {
                    let counter = Variable { width, growth: Growth::Position, is_unsigned: false, memory: None };
                    self.variables.insert(name, counter);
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
}
