//! What keeps large tensors away from 32-bit code, on the way from an operator to a launch.

use super::integers::is_unsigned;
use crate::base::source::{Span, identifiers, mentions};
use crate::library::checks;
use crate::library::dialect::Dialect;
use crate::program::{Callable, Program, with_callers};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_stmts};

fn limit_types(code: &str) -> impl Iterator<Item = &str> {
    code.split("numeric_limits<").skip(1).filter_map(|rest| rest.split('>').next())
}

/// Whether `code` asks if 32 bits are enough.
fn speaks_of_width(dialect: &Dialect, code: &str) -> bool {
    limit_types(code).any(|ty| dialect.is_narrow(ty))
        || identifiers(code).any(|name| dialect.names.width_checks.has(name))
}

/// Whether `limit` is the greatest signed 32-bit number itself.
pub fn is_signed_limit(callable: Callable, limit: &Expr) -> bool {
    let code = callable.unit.file.slice(limit.span);
    match &limit.kind {
        ExprKind::Name(name) => ["INT_MAX", "INT32_MAX"].contains(&name.as_str()),
        ExprKind::Call(_) => limit_types(code).any(|ty| callable.unit.dialect.is_narrow(ty) && !is_unsigned(ty)),
        _ => false,
    }
}

pub fn limits_width(callable: Callable) -> bool {
    speaks_of_width(&callable.unit.dialect, callable.text())
}

fn names_any(code: &str, names: &[&str]) -> bool {
    identifiers(code).any(|name| names.contains(&name))
}

fn span_of(block: &[Stmt]) -> Option<Span> {
    Some(Span::new(block.first()?.span.start, block.last()?.span.end))
}

fn returns(block: &[Stmt]) -> bool {
    block.last().is_some_and(|last| matches!(last.kind, StmtKind::Return(_)))
}

/// A function on the way to some code.
struct Leg<'p> {
    host: Callable<'p>,
    /// The branches that lead elsewhere. What they test does not protect the code.
    detours: Vec<Span>,
}

impl<'p> Leg<'p> {
    fn new(host: Callable<'p>, leads_on: impl Fn(Span) -> bool) -> Self {
        let mut detours = vec![];
        walk_stmts(&host.function.body, &mut |stmt| {
            let StmtKind::If { then, otherwise, .. } = &stmt.kind else { return };
            for (own, other) in [(then, otherwise), (otherwise, then)] {
                let is_alternative = span_of(other).is_some_and(&leads_on) || returns(own);
                detours.extend(span_of(own).filter(|own| is_alternative && !leads_on(*own)));
            }
        });
        Self { host, detours }
    }

    /// The code of `span`, without the detours and without `others`.
    fn pieces(&self, span: Span, others: &[Span]) -> Vec<&'p str> {
        let mut holes: Vec<Span> = self.detours.iter().chain(others).copied().filter(|it| it.overlaps(span)).collect();
        holes.sort();
        let (mut pieces, mut start) = (vec![], span.start);
        for hole in holes.into_iter().chain([Span::new(span.end, span.end)]) {
            pieces.extend((start < hole.start).then(|| self.host.unit.file.slice(Span::new(start, hole.start))));
            start = start.max(hole.end);
        }
        pieces
    }

    fn code(&self) -> Vec<&'p str> {
        self.pieces(self.host.function.span, &[])
    }

    fn asks(&self) -> bool {
        self.code().into_iter().any(|piece| speaks_of_width(&self.host.unit.dialect, piece))
    }

    fn refuses(&self) -> bool {
        let (dialect, file) = (&self.host.unit.dialect, &self.host.unit.file);
        // A template's index type may be 32 bits wide.
        let limits = |text: &str| limit_types(text).any(|ty| !dialect.is_wide(ty)) || speaks_of_width(dialect, text);
        let mut tests = checks::find(dialect, self.host.function).into_iter().flat_map(|check| check.tests);
        self.host.mentions("with_32bit_indexing")
            || tests.any(|test| !self.detours.iter().any(|it| it.contains(test.span)) && limits(file.slice(test.span)))
    }

    /// The checking helpers that it calls, and those that it switches on.
    fn checkers(&self, program: &'p Program) -> Vec<Self> {
        let (unit, code) = (self.host.unit, self.code());
        let names = self.host.function.mentions.iter().filter(|name| unit.dialect.names.checkers.has(name));
        let called = names.filter(|name| code.iter().any(|piece| mentions(piece, name)));
        let mut choosers = vec![];
        walk_stmts(&self.host.function.body, &mut |stmt| {
            if let StmtKind::Switch { subject, .. } = &stmt.kind {
                choosers.extend(subject.as_call().map(Call::name));
            }
        });
        let called = called.map(String::as_str).chain(choosers);
        called.flat_map(|name| program.visible(unit, name)).map(|host| Self { host, detours: vec![] }).collect()
    }

    /// Whether only tensors that fit 32 bits get to `site`, as far as can be told.
    fn keeps_small(&self, site: Span) -> bool {
        let (function, mut understood, mut is_kept) = (self.host.function, vec![], false);
        walk_stmts(&function.body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare { value: Some(value), .. } if self.fits_when(value).is_some() => {
                understood.push(stmt.span)
            }
            StmtKind::If { test, then, otherwise } if let Some(truth) = self.fits_when(test) => {
                let (small, large) = if truth { (then, otherwise) } else { (otherwise, then) };
                is_kept |= span_of(small).is_some_and(|small| small.contains(site))
                    || returns(large) && stmt.span.end <= site.start;
                understood.push(test.span);
            }
            _ => {}
        });
        let before = self.pieces(Span::new(function.span.start, site.end), &understood);
        is_kept || before.into_iter().any(|piece| speaks_of_width(&self.host.unit.dialect, piece))
    }

    /// The value of `test` that shows that 32 bits are enough.
    fn fits_when(&self, test: &Expr) -> Option<bool> {
        let (dialect, file) = (&self.host.unit.dialect, &self.host.unit.file);
        let is_limit = |side: &Expr| speaks_of_width(dialect, file.slice(side.span));
        match &test.kind {
            ExprKind::Unary(UnaryOp::Not, inner) => self.fits_when(inner).map(|truth| !truth),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let truth = *op == BinaryOp::And;
                [left, right].into_iter().any(|side| self.fits_when(side) == Some(truth)).then_some(truth)
            }
            ExprKind::Binary(BinaryOp::Lt | BinaryOp::Le, _, limit) if is_limit(limit) => Some(true),
            ExprKind::Binary(BinaryOp::Gt | BinaryOp::Ge, _, limit) if is_limit(limit) => Some(false),
            ExprKind::Call(call) if dialect.names.width_checks.has(call.name()) => Some(true),
            ExprKind::Name(name) => {
                let mut truth = None;
                walk_stmts(&self.host.function.body, &mut |stmt| match &stmt.kind {
                    StmtKind::Declare { name: own, value: Some(value), .. }
                        if own == name && stmt.span.end <= test.span.start =>
                    {
                        truth = self.fits_when(value)
                    }
                    _ => {}
                });
                truth
            }
            _ => None,
        }
    }
}

/// A function, and those that lead to it.
pub struct Way<'p> {
    /// The function's own leg is the first.
    legs: Vec<Leg<'p>>,
    checkers: Vec<Leg<'p>>,
}

impl<'p> Way<'p> {
    /// The way to `site`, which lies in `last`.
    pub fn to(program: &'p Program, last: Callable<'p>, site: Span) -> Self {
        let names_of =
            |hosts: &[Callable<'p>]| Vec::from_iter(hosts.iter().flat_map(|it| program.call_names(it.function)));
        let mut hosts = with_callers(program, &[last]);
        // A function may make its call through a macro that it defines.
        let (called, unit) = (names_of(&hosts), last.unit);
        let calling = unit.module.macros.iter().filter(|it| names_any(unit.file.slice(it.body_span), &called));
        for definer in with_callers(program, &Vec::from_iter(calling.filter_map(|it| unit.callable_at(it.span.start))))
        {
            hosts.extend(hosts.iter().all(|known| !known.is(definer)).then_some(definer));
        }
        let called = names_of(&hosts);
        let leg = |host: &Callable<'p>| {
            let file = &host.unit.file;
            let macros = host.unit.module.macros.iter().filter(|it| names_any(file.slice(it.body_span), &called));
            let next: Vec<&str> = macros.map(|it| it.name.as_str()).chain(called.iter().copied()).collect();
            let leads_on =
                |span: Span| if host.is(last) { span.overlaps(site) } else { names_any(file.slice(span), &next) };
            Leg::new(*host, leads_on)
        };
        let legs: Vec<Leg> = hosts.iter().map(leg).collect();
        Self { checkers: legs.iter().flat_map(|leg| leg.checkers(program)).collect(), legs }
    }

    pub fn has_host(&self) -> bool {
        self.legs.iter().any(|leg| !leg.host.function.on_device)
    }

    /// Whether some function on it refuses the tensors for which 32 bits are not enough, or splits them.
    pub fn is_refused(&self) -> bool {
        self.legs.iter().chain(&self.checkers).any(Leg::refuses)
    }

    /// Whether some function on it asks if they are enough.
    pub fn is_limited(&self) -> bool {
        self.legs.iter().chain(&self.checkers).any(Leg::asks)
    }
}

/// Whether large tensors are kept from `site` in `host`. A branch for small ones that `site` is not in does not do that.
pub fn is_kept_small(program: &Program, host: Callable, site: Span) -> bool {
    let way = Way::to(program, host, site);
    way.legs[0].keeps_small(site) || way.is_refused() || way.legs[1..].iter().chain(&way.checkers).any(Leg::asks)
}
