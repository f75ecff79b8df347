//! The calls of a host function: which of them start a kernel, and what they hand to it.

use crate::base::source::{Span, mentions};
use crate::program::{Callable, Program};
use crate::syntax::ir::{Call, Expr, ExprKind, unqualified, walk_exprs};

/// A call, with the kernel in place of the helper that launches it.
#[derive(Clone, Copy)]
pub struct Site<'p> {
    pub call: &'p Call,
    pub callee: &'p str,
    /// What the callee is given.
    pub args: &'p [Expr],
    /// Its place in the function. For a call in a macro, that is where the macro is used.
    pub span: Span,
}

impl Site<'_> {
    pub fn leads_to(&self, callee: Callable) -> bool {
        self.callee == callee.function.name && self.args.len() == callee.function.params.len()
    }

    /// Whether it launches a kernel, or calls a function that does, or makes the object that `host` launches.
    pub fn starts_kernel(&self, program: &Program, host: Callable) -> bool {
        let names = &host.unit.dialect.names;
        let is_kernel = |callee: &Callable| launches(*callee) || callee.is_constructor() && launches(host);
        !self.call.launch.is_empty()
            || names.launch_calls.has(self.call.name())
            || names.launchers.has(self.callee)
            || program.visible(host.unit, self.callee).iter().any(is_kernel)
    }
}

pub fn launches(callable: Callable) -> bool {
    let mut found = callable.function.mentions.iter().any(|name| callable.unit.dialect.names.launchers.has(name));
    walk_exprs(&callable.function.body, &mut |expr| {
        found |= expr.as_call().is_some_and(|call| !call.launch.is_empty())
    });
    found
}

/// The calls of `host`, and those of the macros that it defines, which name its variables.
pub fn sites_of<'p>(host: Callable<'p>) -> Vec<Site<'p>> {
    let (unit, mut sites) = (host.unit, vec![]);
    let site = |call: &'p Call, span| match &call.args[..] {
        [kernel, _, _, _, _, args @ ..] if unit.dialect.names.launch_calls.has(call.name()) => {
            Site { call, callee: unqualified(kernel.as_name().unwrap_or_default()), args, span }
        }
        args => Site { call, callee: host.function.unaliased(call.name()), args, span },
    };
    let macros: Vec<_> = unit.module.macros.iter().filter(|it| host.function.span.contains(it.span)).collect();
    walk_exprs(&host.function.body, &mut |expr| {
        let Some(call) = expr.as_call() else { return };
        sites.push(site(call, expr.span));
        if let Some(used) = macros.iter().rfind(|it| it.name == call.name() && it.span.end <= expr.span.start) {
            walk_exprs(used.body(&unit.file), &mut |inner| sites.extend(inner.as_call().map(|it| site(it, expr.span))));
        }
    });
    sites
}

/// The first few other functions of its file that name `callee`. Their own callers are read too, so the work multiplies.
pub fn neighbours_calling(callee: Callable<'_>) -> impl Iterator<Item = Callable<'_>> {
    const MAX_CALLERS: usize = 8;
    let (name, macros) = (&callee.function.name, &callee.unit.module.macros);
    let calls = move |it: &Callable| {
        it.mentions(name)
            || it.function.aliases.iter().any(|(_, template)| template == name)
            || macros
                .iter()
                .any(|own| it.function.span.contains(own.span) && mentions(it.unit.file.slice(own.span), name))
    };
    callee.unit.callables().filter(move |it| !it.is(callee) && calls(it)).take(MAX_CALLERS)
}

/// The fields that a constructor sets, each with the position of the parameter that it keeps.
pub fn kept_parameters(constructor: Callable<'_>) -> Vec<(&str, usize)> {
    let (function, mut kept) = (constructor.function, vec![]);
    walk_exprs(if constructor.is_constructor() { &function.body } else { &[] }, &mut |expr| {
        if let ExprKind::Assign { target, op: None, value } = &expr.kind
            && let ExprKind::Member { name, .. } = &target.kind
        {
            kept.extend(position_of(constructor, value.as_name().unwrap_or_default()).map(|at| (name.as_str(), at)));
        }
    });
    kept
}

pub fn position_of(callable: Callable, parameter: &str) -> Option<usize> {
    callable.function.params.iter().position(|param| param.name == parameter)
}

/// The function whose caller supplies `name`, and its position there. It is a parameter of `kernel`, or a field that the constructor sets.
pub fn supplied_through<'p>(kernel: Callable<'p>, name: &str) -> Option<(Callable<'p>, usize)> {
    let mut constructors = kernel.unit.named(kernel.function.class.as_deref().unwrap_or_default());
    let keeps_it = |it| kept_parameters(it).into_iter().find(|(field, _)| *field == name).map(|(_, at)| (it, at));
    position_of(kernel, name).map(|at| (kernel, at)).or_else(|| constructors.find_map(keeps_it))
}
