//! The branch of `index-overflow` that follows a number of elements on the host, up to where it is narrowed for a launch.

use rustc_hash::FxHashMap;

use super::candidate::Candidate;
use super::kernel_indices::{KernelIndices, is_unsigned};
use super::large_tensors::{Smallest, WIDE, is_limited, is_refused, speaks_of_width, widened};
use super::remedy::Remedy;
use super::width::{PRODUCT, RULE};
use crate::base::finding::{Location, Related};
use crate::base::source::{Edit, Span, identifiers, one_line, shorten};
use crate::program::{Callable, Program, with_callers};
use crate::syntax::ir::{BinaryOp, Call, Expr, ExprKind, Param, StmtKind, walk_exprs, walk_stmts};

/// How large a number on the host can be.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Magnitude {
    Other,
    /// One size of a tensor. The others are rarely all 1, so it stays within 32 bits.
    Size,
    /// A 64-bit parameter. If it is divided into blocks, it is the number of elements of a launch.
    Given,
    /// A number of elements divided by that of a block.
    Blocks,
    /// As large as a tensor's number of elements.
    Count,
}

struct Host<'p> {
    callable: Callable<'p>,
    magnitudes: FxHashMap<&'p str, Magnitude>,
    /// The variables that a user's axis was wrapped into.
    axes: Vec<&'p str>,
}

fn launches(callable: Callable) -> bool {
    let mut found = callable.function.mentions.iter().any(|name| callable.unit.dialect.names.launchers.has(name));
    walk_exprs(&callable.function.body, &mut |expr| {
        found |= expr.as_call().is_some_and(|call| !call.launch.is_empty())
    });
    found
}

impl<'p> Host<'p> {
    fn of(callable: Callable<'p>) -> Self {
        let mut host = Self { callable, magnitudes: FxHashMap::default(), axes: vec![] };
        let is_wide = |param: &&Param| {
            !param.ty.contains(['*', '<'])
                && identifiers(&param.ty).any(|it| callable.unit.dialect.names.wide_types.has(it))
        };
        host.magnitudes.extend(
            callable.function.params.iter().filter(is_wide).map(|param| (param.name.as_str(), Magnitude::Given)),
        );
        let mut definitions = vec![];
        walk_stmts(&callable.function.body, &mut |stmt| match &stmt.kind {
            StmtKind::Declare { name, ty, value: Some(value), .. } => {
                definitions.push((name.as_str(), value, callable.unit.dialect.is_narrow(ty), false))
            }
            StmtKind::Expr(Expr {
                kind: ExprKind::Assign { target, op: op @ (None | Some(BinaryOp::Mul)), value },
                ..
            }) => {
                definitions.extend(target.as_name().map(|name| (name, &**value, false, op.is_some())));
            }
            _ => {}
        });
        definitions.sort_by_key(|(_, value, ..)| value.span);
        let mut narrow = vec![];
        for (name, value, is_narrow, is_multiplied) in definitions {
            host.axes.extend(value.as_call().filter(|call| call.name() == "maybe_wrap_dim").map(|_| name));
            narrow.extend(is_narrow.then_some(name));
            let magnitude = match host.magnitude(value) {
                Magnitude::Size if is_multiplied => Magnitude::Count,
                own => own,
            };
            // What is narrowed is reported there, and not again.
            let is_cut = magnitude == Magnitude::Count && narrow.contains(&name);
            host.magnitudes.insert(name, if is_cut { Magnitude::Other } else { magnitude });
        }
        host
    }

    fn magnitude(&self, expr: &Expr) -> Magnitude {
        use Magnitude::*;
        match &expr.kind {
            ExprKind::Name(name) => self.magnitudes.get(name.as_str()).copied().unwrap_or(Other),
            ExprKind::Cast(ty, inner) if !self.callable.unit.dialect.is_narrow(ty) => self.magnitude(inner),
            ExprKind::Call(call) => match (call.name(), &call.args[..]) {
                ("numel", []) => Count,
                // Along an axis that the user chooses, the tensor may well have no other.
                ("size", [axis]) if axis.as_name().is_some_and(|name| self.axes.contains(&name)) => Count,
                ("size", [_]) => Size,
                (name, [count, _])
                    if ["ceil_div", "div_round_up", "CeilDiv"].contains(&name)
                        && matches!(self.magnitude(count), Given | Count) =>
                {
                    Blocks
                }
                _ => Other,
            },
            ExprKind::Binary(op, left, right) => match (op, self.magnitude(left), self.magnitude(right)) {
                (BinaryOp::Mul, Size, Size) | (BinaryOp::Mul, Blocks, _) | (BinaryOp::Mul, _, Blocks) => Count,
                (BinaryOp::Add | BinaryOp::Mul, a, b) => a.max(b),
                (BinaryOp::Sub, a, _) => a,
                (BinaryOp::Div, Given | Count, Other) => Blocks,
                _ => Other,
            },
            _ => Other,
        }
    }

    /// Whether `name` is an argument of a launch, or of a call that makes the kernel or launches it.
    fn is_launched(&self, program: &Program, name: &str) -> bool {
        let mut found = false;
        walk_exprs(&self.callable.function.body, &mut |expr| {
            let is_passed = |call: &&Call| call.args.iter().any(|arg| arg.as_name() == Some(name));
            found |= expr.as_call().filter(is_passed).is_some_and(|call| self.starts_kernel(program, call));
        });
        found
    }

    fn starts_kernel(&self, program: &Program, call: &Call) -> bool {
        let is_kernel = |callee: &Callable| launches(*callee) || callee.is_constructor() && launches(self.callable);
        !call.launch.is_empty()
            || self.callable.unit.dialect.names.launchers.has(call.name())
            || program.visible(self.callable.unit, call.name()).iter().any(is_kernel)
    }
}

/// It runs after the walk, whose findings about the same narrowing it does not repeat.
pub fn inspect(program: &Program, callable: Callable, found: &mut Vec<Candidate>) {
    let (dialect, function) = (&callable.unit.dialect, callable.function);
    if !dialect.strided
        || !(function.on_device
            || function.class.is_some()
            || callable.mentions("numel")
            || callable.mentions("size")
            || launches(callable))
        || !callable.unit.has_launches()
    {
        return;
    }
    let mut new = narrow_variables(program, callable);
    new.extend(
        function.params.iter().enumerate().filter_map(|(at, param)| narrow_parameter(program, callable, at, param)),
    );
    new.retain(|own| {
        !found.iter().any(|it| it.finding.rule == RULE.id && it.finding.at.line() == own.finding.at.line())
    });
    found.append(&mut new);
}

/// Whether the way to `offset` in `host` asks if 32 bits are enough. A later branch of `host` is no part of that way.
fn is_limited_before(program: &Program, host: Callable, offset: usize) -> bool {
    let all = with_callers(program, &[host]);
    let before = host.unit.file.slice(Span::new(host.function.span.start, offset));
    speaks_of_width(&host.unit.dialect, before) || is_refused(program, &all) || is_limited(program, &all[1..])
}

fn narrow_variables<'p>(program: &'p Program, callable: Callable<'p>) -> Vec<Candidate> {
    let (host, mut found) = (Host::of(callable), vec![]);
    let names = &callable.unit.dialect.names;
    walk_stmts(&callable.function.body, &mut |stmt| {
        let StmtKind::Declare { name, ty, value: Some(value), .. } = &stmt.kind else { return };
        // Below a 32-bit limit, the number that wraps is the host's. A kernel that strides has few threads.
        let is_position = value.as_call().is_some_and(|call| names.global_positions.has(call.name()))
            && !callable.mentions("get_global_range")
            && !callable.mentions("get_group_range")
            && KernelIndices::of(program, callable).counters.contains(name.as_str());
        let is_count = || host.magnitude(value) == Magnitude::Count && host.is_launched(program, name);
        if callable.unit.dialect.is_narrow(ty)
            && (is_position || is_count())
            && !is_limited_before(program, callable, stmt.span.end)
        {
            found.push(candidate(
                callable,
                value.span,
                name,
                ty,
                Location::new(&callable.unit.file, value.span),
                widened(callable, stmt),
            ));
        }
    });
    found
}

fn narrow_parameter(program: &Program, callable: Callable, position: usize, param: &Param) -> Option<Candidate> {
    let (unit, function) = (callable.unit, callable.function);
    if !unit.dialect.is_narrow(&param.ty) || !(function.on_device || callable.is_constructor() || launches(callable)) {
        return None;
    }
    let given_by = |caller: Callable| {
        let (host, mut given) = (Host::of(caller), None);
        walk_exprs(&caller.function.body, &mut |expr| {
            let own =
                expr.as_call().filter(|call| call.name() == function.name && call.args.len() == function.params.len());
            let argument = own.filter(|call| host.starts_kernel(program, call)).map(|call| &call.args[position]);
            given = given.or(argument.filter(|it| host.magnitude(it) == Magnitude::Count).map(|it| it.span));
        });
        given
            .filter(|span| !is_limited_before(program, caller, span.start))
            .map(|span| Location::new(&caller.unit.file, span))
    };
    let given =
        unit.callables().filter(|it| it.mentions(&function.name) && !it.function.on_device).find_map(given_by)?;
    let narrow = param.ty.trim_start_matches("const ").trim();
    let start = unit.file.slice(param.span).find(narrow).map(|at| param.span.start + at);
    let edit = start.map(|start| Edit { span: Span::new(start, start + narrow.len()), text: WIDE.into() });
    Some(candidate(callable, param.span, &param.name, &param.ty, given, edit))
}

fn candidate(callable: Callable, span: Span, name: &str, ty: &str, value: Location, edit: Option<Edit>) -> Candidate {
    let (written, example) = (
        shorten(&one_line(value.text()), 70),
        Smallest { bits: 31 + u32::from(is_unsigned(ty)), element: "", axes: 1 }.words(),
    );
    let message = format!("`{name}` has 32 bits, and is given `{written}`, which may need more");
    let root_cause = format!(
        "`{written}` grows with the tensor, and nothing on the way to the launch limits its size. With {example}, `{name}` wraps, and the kernel skips elements or runs past them."
    );
    let mut candidate = Candidate::new(&PRODUCT, callable, span, message, root_cause);
    let finding = &mut candidate.finding;
    (finding.subjects, finding.example, finding.predicate) =
        (vec![name.to_owned()], Some(example), format!("narrow {name}"));
    finding.related.extend((value.span != span).then(|| Related { at: value, note: "the host passes it here".into() }));
    candidate.remedies.extend(edit.map(|edit| Remedy::Harmless(vec![edit])));
    candidate
}
