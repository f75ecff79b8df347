//! The places where a number of elements loses its upper bits, and whether anything then depends on it.

use super::integers::{Growth, Width, is_unsigned, range_end};
use super::kernel_indices::KernelIndices;
use super::launches::Site;
use super::numbers::{Assignment, Numbers};
use super::size_limits::is_signed_limit;
use crate::base::source::{Span, identifiers, squeeze};
use crate::program::{Callable, Program};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, StmtKind, walk_exprs, walk_stmts};

/// Each is followed through the whole function, so generated code must not have thousands.
const MAX_CUTS: usize = 64;

#[derive(Clone, Copy)]
pub enum How<'n, 'p> {
    Stored(&'n Assignment<'p>),
    /// All its factors have 32 bits.
    Multiplied,
    /// By a cast, a template's argument or a parameter, to this type.
    Converted(&'p str),
    /// A check lets it come close to the greatest 32-bit number, and it is rounded up to whole blocks.
    RoundedUp {
        is_sum: bool,
    },
    /// A 32-bit variable counts up to it.
    Counted(&'n Assignment<'p>),
}

pub struct Cut<'n, 'p> {
    pub count: &'p Expr,
    pub how: How<'n, 'p>,
    /// The 32-bit variables that count up to it.
    pub counters: Vec<&'n Assignment<'p>>,
}

pub struct Cuts<'n, 'p> {
    program: &'p Program,
    callable: Callable<'p>,
    numbers: &'n Numbers<'p>,
    /// Its indices, if it runs on a device.
    kernel: Option<&'n KernelIndices<'p>>,
}

impl<'n, 'p> Cuts<'n, 'p> {
    /// Those that size a launch, a new tensor or a loop over memory.
    pub fn of(
        program: &'p Program,
        callable: Callable<'p>,
        numbers: &'n Numbers<'p>,
        kernel: Option<&'n KernelIndices<'p>>,
    ) -> Vec<Cut<'n, 'p>> {
        let cuts = Self { program, callable, numbers, kernel };
        let places = cuts.places();
        let extents = if places.is_empty() { vec![] } else { cuts.extents() };
        let used = |(count, how): (&'p Expr, How<'n, 'p>)| {
            let carriers = cuts.carriers(count.span);
            let is_used = extents.iter().any(|extent| cuts.carries(extent, count.span, &carriers));
            let mut counters = vec![];
            walk_exprs(if is_used { &callable.function.body } else { &[] }, &mut |test| {
                let own = cuts.counter(test).filter(|(_, end)| cuts.carries(end, count.span, &carriers));
                counters.extend(own.map(|(counter, _)| counter));
            });
            is_used.then_some(Cut { count, how, counters })
        };
        places.into_iter().filter_map(used).collect()
    }

    fn places(&self) -> Vec<(&'p Expr, How<'n, 'p>)> {
        let (numbers, dialect) = (self.numbers, &self.callable.unit.dialect);
        let stored = numbers.assignments.iter().filter(|it| it.narrow_type.is_some() && it.number.is_count());
        let stored = stored.filter(|it| it.number.is_total() || self.is_launched(it));
        let mut places: Vec<(&Expr, How)> = stored.take(MAX_CUTS).map(|it| (it.value, How::Stored(it))).collect();
        let admitted = self.admitted();
        let is_admitted =
            |count: &Expr| !admitted.is_empty() && numbers.spellings(count).any(|it| admitted.contains(&it));
        let is_wide_total =
            |count: &Expr| matches!(numbers.number(count), it if it.is_total() && it.width == Width::Wide);
        walk_exprs(&self.callable.function.body, &mut |expr| {
            let mut add = |count: &'p Expr, how| {
                if places.len() < MAX_CUTS && !places.iter().any(|(known, _)| known.span.contains(count.span)) {
                    places.push((count, how));
                }
            };
            let is_narrow = || numbers.number(expr).width == Width::Narrow;
            match &expr.kind {
                ExprKind::Binary(BinaryOp::Mul, ..) if is_narrow() && numbers.number(expr).is_total() => {
                    add(expr, How::Multiplied)
                }
                ExprKind::Binary(BinaryOp::Div, sum, _)
                    if let Some(count) = rounded(sum)
                        && is_admitted(count)
                        && is_narrow()
                        && !self.is_unsigned(count) =>
                {
                    add(count, How::RoundedUp { is_sum: true })
                }
                _ if let Some((counter, count)) = self.counter(expr)
                    && is_wide_total(count)
                    && self.kernel.is_some() =>
                {
                    add(count, How::Counted(counter))
                }
                ExprKind::Cast(ty, count) if dialect.is_narrow(ty) && is_wide_total(count) => {
                    add(count, How::Converted(ty))
                }
                ExprKind::Call(call) => {
                    if let (true, [count, _]) = (dialect.names.rounding_divisions.has(call.name()), &call.args[..])
                        && is_narrow()
                        && is_admitted(count)
                        && !call.type_args.iter().any(|ty| is_unsigned(ty))
                        && !self.is_unsigned(count)
                    {
                        add(count, How::RoundedUp { is_sum: false })
                    }
                    for (at, count) in call.args.iter().enumerate().filter(|(_, arg)| is_wide_total(arg)) {
                        self.narrow_parameter(call, at).into_iter().for_each(|ty| add(count, How::Converted(ty)));
                    }
                }
                _ => {}
            }
        });
        places.retain(|(count, _)| !self.is_in_small_branch(count));
        places
    }

    /// Whether a branch around `count` is taken only if it is below some literal.
    fn is_in_small_branch(&self, count: &Expr) -> bool {
        let is_count =
            |side: &Expr| self.numbers.spellings(count).any(|it| self.numbers.spellings(side).any(|own| own == it));
        let limits = |test: &Expr| {
            matches!(&test.kind, ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, side, limit)
                if matches!(limit.kind, ExprKind::Int(_)) && is_count(side))
        };
        let mut is_small = false;
        walk_stmts(&self.callable.function.body, &mut |stmt| {
            if let StmtKind::If { test, then, .. } = &stmt.kind {
                is_small |= then.iter().any(|it| it.span.contains(count.span))
                    && test.joined_by(BinaryOp::And).into_iter().any(limits);
            }
        });
        is_small
    }

    /// The signed 32-bit variable that `test` keeps below an end, and that end.
    fn counter(&self, test: &'p Expr) -> Option<(&'n Assignment<'p>, &'p Expr)> {
        let ExprKind::Binary(BinaryOp::Lt | BinaryOp::Ge, counter, end) = &test.kind else { return None };
        let own = self.numbers.assignment(counter.as_name()?, counter)?;
        own.narrow_type.filter(|ty| !is_unsigned(ty)).map(|_| (own, &**end))
    }

    fn is_unsigned(&self, count: &Expr) -> bool {
        match &count.kind {
            ExprKind::Cast(ty, _) => is_unsigned(ty),
            ExprKind::Name(name) => self.numbers.type_of(name, count).is_some_and(is_unsigned),
            _ => false,
        }
    }

    /// The numbers that are compared with the greatest signed 32-bit number.
    fn admitted(&self) -> Vec<String> {
        let (unit, mut admitted) = (self.callable.unit, vec![]);
        walk_exprs(&self.callable.function.body, &mut |expr| {
            if let ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, count, limit) = &expr.kind
                && is_signed_limit(self.callable, limit)
            {
                admitted.push(squeeze(unit.file.slice(count.span)));
            }
        });
        admitted
    }

    /// The 32-bit type in which `call` takes an argument. A kernel or launcher of the same file has its own finding.
    fn narrow_parameter(&self, call: &'p Call, position: usize) -> Option<&'p str> {
        let (unit, dialect) = (self.callable.unit, &self.callable.unit.dialect);
        if let Some(ty) = call.type_args.first().filter(|_| dialect.names.rounding_divisions.has(call.name())) {
            return Some(ty.as_str()).filter(|ty| dialect.is_narrow(ty));
        }
        let site = self.numbers.sites.iter().find(|site| std::ptr::eq(site.call, call))?;
        let position = position.checked_sub(call.args.len() - site.args.len())?;
        let callees = self.callees(site);
        let types = || callees.iter().map(|callee| callee.function.params[position].ty.as_str());
        let is_reported =
            callees.iter().any(|it| std::ptr::eq(it.unit, unit)) && site.starts_kernel(self.program, self.callable);
        types().next().filter(|_| !is_reported && types().all(|ty| dialect.is_narrow(ty)))
    }

    fn callees(&self, site: &Site) -> Vec<Callable<'p>> {
        let mut callees = self.program.visible(self.callable.unit, site.callee);
        callees.retain(|callee| site.leads_to(*callee));
        callees
    }

    fn starts(&self) -> impl Iterator<Item = &Site<'p>> {
        self.numbers.sites.iter().filter(|site| site.starts_kernel(self.program, self.callable))
    }

    fn is_launched(&self, assignment: &Assignment) -> bool {
        self.starts().any(|site| site.args.iter().any(|arg| arg.as_name() == Some(assignment.name)))
    }

    /// The numbers that say how much memory there is, or how much of it is visited.
    fn extents(&self) -> Vec<&'p Expr> {
        let (callable, mut extents) = (self.callable, vec![]);
        if let Some(indices) = self.kernel {
            walk_exprs(&callable.function.body, &mut |expr| match &expr.kind {
                ExprKind::Binary(BinaryOp::Lt | BinaryOp::Ge, position, limit)
                    if indices.growth(position) == Growth::Position =>
                {
                    extents.push(&**limit)
                }
                _ => {}
            });
            return extents.into_iter().chain(indices.loop_counts.iter().copied()).collect();
        }
        for site in self.starts() {
            let callees = self.callees(site);
            // A count that a 32-bit parameter takes is reported there.
            let is_reported = |(at, arg): &(usize, &Expr)| {
                self.numbers.number(arg).is_count()
                    && callees.iter().any(|it| {
                        std::ptr::eq(it.unit, callable.unit)
                            && callable.unit.dialect.is_narrow(&it.function.params[*at].ty)
                    })
            };
            let grid = site.call.launch.iter().chain(&site.call.args[..site.call.args.len() - site.args.len()]);
            extents.extend(grid.chain(site.args.iter().enumerate().filter(|it| !is_reported(it)).map(|(_, arg)| arg)));
        }
        let names = &callable.unit.dialect.names;
        let is_memory = |arg: &Expr| self.numbers.spellings(arg).any(|it| it.contains("data_ptr"));
        for site in &self.numbers.sites {
            if names.factories.has(site.callee) {
                extents.extend(site.args.first());
            } else if site.args.iter().any(is_memory) && !site.starts_kernel(self.program, callable) {
                extents.extend(site.args);
            }
        }
        let pointers: Vec<&str> =
            self.numbers.assignments.iter().filter(|it| is_memory(it.value)).map(|it| it.name).collect();
        let steps_through_memory =
            |span: Span| identifiers(callable.unit.file.slice(span)).any(|it| pointers.contains(&it));
        walk_stmts(&callable.function.body, &mut |stmt| match &stmt.kind {
            StmtKind::Loop { test: Some(Expr { kind: ExprKind::Binary(BinaryOp::Lt, _, end), .. }), .. }
                if steps_through_memory(stmt.span) =>
            {
                extents.push(end)
            }
            StmtKind::ForEach { source, .. } if steps_through_memory(stmt.span) => extents.extend(range_end(source)),
            _ => {}
        });
        extents
    }

    fn carriers(&self, count: Span) -> Vec<&'n Assignment<'p>> {
        let mut carriers = vec![];
        for assignment in &self.numbers.assignments {
            if self.carries(assignment.value, count, &carriers) {
                carriers.push(assignment);
            }
        }
        carriers
    }

    /// Whether `expr` is the number at `count`, or is computed from it.
    fn carries(&self, expr: &Expr, count: Span, carriers: &[&Assignment]) -> bool {
        let names = &self.callable.unit.dialect.names;
        let parts = match &expr.kind {
            _ if expr.span == count => return true,
            ExprKind::Name(name) => {
                let own = self.numbers.assignment(name, expr);
                return carriers.iter().any(|it| own.map_or(it.name == name, |own| std::ptr::eq(own, *it)));
            }
            ExprKind::Binary(BinaryOp::Div, dividend, _) => vec![&**dividend],
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..)
            | ExprKind::Cast(..)
            | ExprKind::List(_) => expr.children(),
            ExprKind::Call(call) if names.rounding_divisions.has(call.name()) => call.args.iter().take(1).collect(),
            ExprKind::Call(call) if names.grid_makers.has(call.name()) => call.args.iter().collect(),
            _ => vec![],
        };
        parts.into_iter().any(|part| self.carries(part, count, carriers))
    }
}

/// The `n` of `n + block - 1`, and of `n + 255`.
fn rounded(sum: &Expr) -> Option<&Expr> {
    match &sum.kind {
        ExprKind::Binary(BinaryOp::Sub, sum, _) => rounded(sum),
        ExprKind::Binary(BinaryOp::Add, count, _) => Some(count),
        _ => None,
    }
}
