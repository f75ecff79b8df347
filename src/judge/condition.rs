//! Ties the text of a stated condition to a function: which names it may use, and where they get their values.

use crate::base::settings::suggestion;
use crate::base::source::{Language, Span, mentions};
use crate::exec::Watch;
use crate::program::{Callable, Program};
use crate::syntax::ir::{Expr, ExprKind, Stmt, StmtKind, walk_blocks, walk_exprs};

const PYTHON_TYPES: [&str; 9] = ["bool", "bytes", "complex", "dict", "float", "int", "list", "str", "tuple"];

/// A parameter has the value that it was passed. Any other variable has the value that the function last gives it,
/// since a TensorFlow kernel names its inputs only in its body.
pub fn watch<'p>(program: &Program, callable: Callable<'p>, condition: &'p Expr) -> Result<Watch<'p>, String> {
    let (function, own) = (callable.function, bound_within(condition));
    let is_parameter = |name: &str| function.params.iter().any(|param| param.name == name);
    let (mut before, mut is_about_function) = (0, false);
    for name in condition.variables().into_iter().filter(|name| !own.contains(name)) {
        let is_field = name == "this" || is_field(program, callable, name);
        let is_local = function.body.iter().any(|stmt| declares(stmt, name, program.dialect().language));
        if !is_parameter(name) && (is_local || is_field) {
            before = before.max(function.body.iter().rposition(|stmt| writes(stmt, name)).map_or(0, |last| last + 1));
        } else if !is_parameter(name) && !is_constant(program, callable, name) {
            let hint = suggestion(name, function.params.iter().map(|param| param.name.as_str()));
            return Err(format!(
                "`{name}` is neither a parameter of `{}` nor a variable of its outermost block{hint}",
                function.full_name
            ));
        }
        is_about_function |= is_parameter(name) || is_local || is_field;
    }
    if !is_about_function {
        return Err(format!("it names no parameter of `{}`", function.full_name));
    }
    Ok(Watch { callable, block: &function.body, before, condition })
}

/// The condition is read just before the innermost statement at `offset`, in whatever names are set there. If its own
/// block sets one of them only later, it is read after that.
pub fn watch_at<'p>(
    program: &Program,
    callable: Callable<'p>,
    condition: &'p Expr,
    offset: usize,
) -> Result<Watch<'p>, String> {
    let (function, file, own) = (callable.function, &callable.unit.file, bound_within(condition));
    let (block, mut before) = statement_at(callable, offset);
    let start = block.get(before).map_or(function.span.end, |stmt| stmt.span.start);
    let (earlier, mut is_about_function) = (file.slice(Span::new(function.span.start, start)), false);
    for name in condition.variables().into_iter().filter(|name| !own.contains(name)) {
        let is_set = mentions(earlier, name) || is_field(program, callable, name);
        let declared = block.iter().skip(before).position(|stmt| declares(stmt, name, program.dialect().language));
        match declared.filter(|_| !is_set) {
            Some(distance) => before += distance + 1,
            None if is_set || mentions(callable.text(), name) || is_constant(program, callable, name) => {}
            None => return Err(format!("`{}` has no variable `{name}`", function.full_name)),
        }
        is_about_function |= !is_constant(program, callable, name) || mentions(callable.text(), name);
    }
    if !is_about_function {
        return Err(format!("it names no variable of `{}`", function.full_name));
    }
    Ok(Watch { callable, block, before, condition })
}

/// The block and position of the innermost statement that holds `offset`, or else of the next one.
pub fn statement_at(callable: Callable<'_>, offset: usize) -> (&[Stmt], usize) {
    let body = &callable.function.body[..];
    let mut found = (body, body.partition_point(|stmt| stmt.span.end <= offset));
    walk_blocks(body, &mut |block| {
        let holder = block.iter().position(|stmt| (stmt.span.start..stmt.span.end).contains(&offset));
        // A block that begins where its parent does is the parent in another form, such as the set-up of a loop.
        let is_inner = |at: &usize| found.0.get(found.1).is_none_or(|outer| outer.span.start < block[*at].span.start);
        found = holder.filter(is_inner).map_or(found, |at| (block, at));
    });
    found
}

/// The names that the condition's own lambdas and comprehensions bind.
fn bound_within(condition: &Expr) -> Vec<&str> {
    let mut names = vec![];
    condition.walk(&mut |part| match &part.kind {
        ExprKind::Lambda(lambda) => names.extend(lambda.params.iter().map(|param| param.name.as_str())),
        ExprKind::Comprehension(each) => names.extend(each.target.variables()),
        _ => {}
    });
    names
}

fn is_field(program: &Program, callable: Callable, name: &str) -> bool {
    let lineage = callable.function.class.iter().flat_map(|class| program.lineage(class));
    lineage.filter_map(|class| program.class(class)).any(|class| class.fields.iter().any(|(field, _)| field == name))
}

fn is_constant(program: &Program, callable: Callable, name: &str) -> bool {
    name.strip_prefix(['k', '_']).unwrap_or(name).starts_with(char::is_uppercase)
        || program.constant(callable.unit, name).is_some()
        || callable.unit.module.imports.iter().any(|import| import.alias.as_deref().unwrap_or(&import.module) == name)
        || program.dialect().language == Language::Python && PYTHON_TYPES.contains(&name)
}

fn declares(stmt: &Stmt, name: &str, language: Language) -> bool {
    matches!(&stmt.kind, StmtKind::Declare { name: declared, .. } if declared == name)
        || language == Language::Python && writes(stmt, name)
}

fn writes(stmt: &Stmt, name: &str) -> bool {
    let mut writes = matches!(&stmt.kind, StmtKind::Declare { name: declared, .. } if declared == name);
    let is_it = |target: &Expr| match &target.kind {
        ExprKind::List(targets) => targets.iter().any(|target| target.as_name() == Some(name)),
        _ => target.as_name() == Some(name),
    };
    walk_exprs(std::slice::from_ref(stmt), &mut |expr| {
        writes |= expr.written().is_some_and(is_it);
    });
    writes
}
