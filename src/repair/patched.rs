//! A file with several patches at once, and whether each function is still well formed.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::source::{Edit, Language, Span, mentions};
use crate::program::{Callable, Program, Unit};
use crate::syntax::ir::{ExprKind, Stmt, StmtKind, walk_blocks, walk_exprs, walk_stmts};

pub struct Patched<'a> {
    before: &'a Unit,
    pub program: Program,
    /// Where each edit was and where it is now, in the order of the file.
    moves: Vec<(Span, Span)>,
    /// Where the text of each edit is now, in the order in which they were given.
    pub spans: Vec<Span>,
}

impl<'a> Patched<'a> {
    /// `edits` must not overlap. `None` if the file's outline no longer parses.
    pub fn new(original: &'a Program, edits: &[Edit]) -> Option<Self> {
        let before = original.target();
        let mut order: Vec<usize> = (0..edits.len()).collect();
        order.sort_by_key(|index| edits[*index].span);
        let (mut moves, mut spans) = (Vec::<(Span, Span)>::new(), vec![Span::default(); edits.len()]);
        for index in order {
            let old = edits[index].span;
            let start = moves.last().map_or(old.start, |(was, is)| is.end + old.start - was.end);
            spans[index] = Span::new(start, start + before.file.inserted_text(&edits[index]).len());
            moves.push((old, spans[index]));
        }
        let program = original.with_target(before.file.edited(edits));
        let [old, new] = [before, program.target()].map(|unit| &unit.module);
        let parses = new.errors.len() <= old.errors.len() && new.functions.len() == old.functions.len();
        parses.then_some(Self { before, program, moves, spans })
    }

    /// The function at `position` among the file's.
    pub fn callable(&self, position: usize) -> Callable<'_> {
        self.program.target().callable(position)
    }

    /// Where the text that was at `site` begins now. If it was rewritten, all that replaced it.
    pub fn place_of(&self, site: Span) -> Span {
        let next = self.moves.partition_point(|(was, _)| was.end <= site.start);
        let start = self.moves[..next].last().map_or(site.start, |(was, is)| is.end + site.start - was.end);
        self.moves.get(next).filter(|(was, _)| was.contains(site)).map_or(Span::new(start, start), |(_, is)| *is)
    }

    /// Why the function at `position` would not compile, or would mean something else outside the patches.
    pub fn flaw(&self, position: usize) -> Option<String> {
        let (old, new) = (self.before.callable(position), self.callable(position));
        if new.function.first_error.is_some() && old.function.first_error.is_none() {
            return Some("it does not parse".into());
        }
        let first = self.moves.partition_point(|(was, _)| was.end < old.function.span.start);
        let own = self.moves[first..].iter().take_while(|(was, _)| was.start <= old.function.span.end + 2);
        let is_lines = |(was, _): &&(Span, Span)| self.before.file.text[..was.start].ends_with('\n');
        let (removed, added): (Vec<Span>, Vec<Span>) = own.filter(is_lines).copied().unzip();
        if block_sizes(old, &removed) != block_sizes(new, &added) || ragged_blocks(new) > ragged_blocks(old) {
            return Some("it moves other code into or out of a block, or is not indented like its block".into());
        }
        let strays = stray_names(new, self.before);
        let already = if strays.is_empty() { vec![] } else { stray_names(old, self.before) };
        strays.into_iter().find(|name| !already.contains(name)).map(|name| format!("`{name}` is not in scope there"))
    }
}

/// The position in `spans`, which are in order, of the one in which `stmt` begins.
pub fn holding(spans: &[Span], stmt: &Stmt) -> Option<usize> {
    let position = spans.partition_point(|span| span.end <= stmt.span.start);
    spans.get(position).filter(|span| span.start <= stmt.span.start).map(|_| position)
}

/// How many statements each block has outside `edited`.
fn block_sizes(callable: Callable, edited: &[Span]) -> Vec<usize> {
    let is_value_of_lambda = |stmt: &Stmt| {
        matches!(stmt.kind, StmtKind::Return(_)) && !callable.unit.file.slice(stmt.span).starts_with("return")
    };
    let mut sizes = vec![];
    walk_blocks(&callable.function.body, &mut |block| {
        sizes.push(block.iter().filter(|stmt| holding(edited, stmt).is_none() && !is_value_of_lambda(stmt)).count());
    });
    sizes.retain(|size| *size > 0);
    sizes
}

/// The parser lets uneven indentation pass, and Python does not.
fn ragged_blocks(callable: Callable) -> usize {
    let (file, mut count) = (&callable.unit.file, 0);
    if callable.unit.dialect.language == Language::Python {
        walk_blocks(&callable.function.body, &mut |block| {
            let indents: FxHashSet<&str> = block.iter().map(|stmt| file.indent_at(stmt.span.start)).collect();
            count += indents.len().saturating_sub(1);
        });
    }
    count
}

/// The variables that are used before their declaration, or that the `original` file does not have at all.
fn stray_names<'p>(callable: Callable<'p>, original: &Unit) -> Vec<&'p str> {
    let (function, dialect) = (callable.function, &original.dialect);
    let (mut declared, mut used, mut callees) = (FxHashMap::default(), FxHashMap::default(), FxHashSet::default());
    let note = |first: &mut FxHashMap<&'p str, usize>, name: &'p str, at: usize| {
        first.entry(name).and_modify(|known| *known = at.min(*known)).or_insert(at);
    };
    function.params.iter().for_each(|param| note(&mut declared, &param.name, 0));
    walk_stmts(&function.body, &mut |stmt| {
        if let StmtKind::Declare { name, .. } = &stmt.kind {
            note(&mut declared, name, stmt.span.start);
        }
    });
    walk_exprs(&function.body, &mut |expr| match &expr.kind {
        ExprKind::Call(call) => drop(callees.insert(call.callee.span)),
        ExprKind::Comprehension(each) => {
            each.target.variables().into_iter().for_each(|name| note(&mut declared, name, expr.span.start));
        }
        ExprKind::Assign { target, op: None, .. } if let Some(name) = target.as_name() => {
            note(&mut declared, name, target.span.start);
        }
        ExprKind::Name(name) if !name.contains("::") && !callees.contains(&expr.span) => {
            note(&mut used, name, expr.span.start);
        }
        _ => {}
    });
    let is_stray = |&(name, at): &(&str, usize)| {
        name.starts_with(|c: char| c.is_lowercase() || c == '_')
            && declared.get(name).map_or_else(|| !mentions(&original.file.text, name), |first| *first > at)
            && !dialect.dtypes.values().any(|constant| constant == name)
            && !dialect.names.failures.has(name)
    };
    let mut strays: Vec<&str> = used.into_iter().filter(is_stray).map(|(name, _)| name).collect();
    strays.sort_unstable();
    strays
}
