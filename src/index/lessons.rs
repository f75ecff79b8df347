//! What a past fix teaches: the condition that it added, and the call that the condition protects.
//!
//! The index keeps only the diff, so all of this is read from a hunk and its three lines of context.

use crate::base::finding::Property;
use crate::base::source::{Language, SourceFile};
use crate::change::fragment::enclosure;
use crate::judge::Proposal;
use crate::program::conditions::{self, Check, Condition, Pattern};
use crate::program::{Callable, Program, Unit};
use crate::syntax::ir::{Call, Expr, ExprKind, Stmt, StmtKind, UnaryOp, walk_stmts};

/// These take any value, so they say nothing of a check that stands before them.
const TAKES_ANYTHING: &str = "push_back emplace_back emplace insert append extend add update get set list tuple dict \
    str string repr format print move partial";

/// What a variable is to a call.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Argument(usize),
    Receiver,
    Result,
}

/// A call, and the role in it of each variable of a condition.
#[derive(Clone, PartialEq)]
pub struct Usage {
    pub callee: String,
    pub roles: Vec<(String, Role)>,
}

pub struct Lesson {
    /// What must hold, as source text.
    pub condition: String,
    pub patterns: Vec<Pattern>,
    pub property: Property,
    pub subjects: Vec<String>,
    /// The lines of the check, as the fix wrote them.
    pub check: String,
    pub usages: Vec<Usage>,
}

/// A call in a statement, with the variable that takes its result.
pub struct CallSite<'p> {
    pub stmt: &'p Stmt,
    pub call: &'p Call,
    result: Option<&'p str>,
}

impl CallSite<'_> {
    /// The variable or field that has `role`.
    pub fn operand(&self, role: Role) -> Option<String> {
        match (role, &self.call.callee.kind) {
            (Role::Result, _) => self.result.map(str::to_owned),
            (Role::Receiver, ExprKind::Member { base, .. }) => base.as_name().map(str::to_owned),
            (Role::Receiver, _) => None,
            (Role::Argument(at), _) => match &self.call.args.get(at)?.kind {
                ExprKind::Name(name) => Some(name.clone()),
                ExprKind::Unary(UnaryOp::Deref, inner) => inner.as_name().map(str::to_owned),
                _ => None,
            },
        }
    }
}

/// The calls of which the library's data says nothing. The rules know what the others need.
pub fn call_sites(callable: Callable<'_>) -> Vec<CallSite<'_>> {
    let mut sites = vec![];
    walk_stmts(&callable.function.body, &mut |stmt| {
        let assigned = match &stmt.kind {
            StmtKind::Declare { name, value: Some(value), .. } => Some((name.as_str(), value.span)),
            StmtKind::Expr(Expr { kind: ExprKind::Assign { target, op: None, value }, .. }) => {
                target.as_name().map(|name| (name, value.span))
            }
            _ => None,
        };
        let mut pending = stmt.exprs();
        while let Some(expr) = pending.pop() {
            let result = assigned.filter(|(_, value)| *value == expr.span).map(|(name, _)| name);
            sites.extend(expr.as_call().map(|call| CallSite { stmt, call, result }));
            pending.extend(expr.children());
        }
    });
    let is_telling =
        |name: &str| !callable.unit.dialect.has_contract(name) && !TAKES_ANYTHING.split(' ').any(|it| it == name);
    sites.retain(|site| !site.call.name().is_empty() && is_telling(site.call.name()));
    sites
}

fn usages(callable: Callable, check: &Check, part: &Condition) -> Vec<Usage> {
    let subjects = conditions::subjects(callable, &part.expr);
    let mut variables = part.expr.variables();
    variables.retain(|name| subjects.iter().any(|subject| subject == name));
    let usage = |site: &CallSite| {
        let roles: Vec<Role> = match site.stmt.span.start {
            start if start >= check.span.end => {
                (0..site.call.args.len()).map(Role::Argument).chain([Role::Receiver]).collect()
            }
            start if start < check.span.start => vec![Role::Result],
            _ => vec![],
        };
        let role = |name: &&str| {
            let role = roles.iter().find(|role| site.operand(**role).as_deref() == Some(name))?;
            Some(((*name).to_owned(), *role))
        };
        let roles = variables.iter().map(role).collect::<Option<Vec<_>>>().filter(|roles| !roles.is_empty())?;
        Some(Usage { callee: site.call.name().to_owned(), roles })
    };
    call_sites(callable).iter().filter_map(usage).collect()
}

/// One side of a hunk as a program, and where each of the hunk's lines begins in it.
fn side(path: &str, hunk: &str, other_mark: char, language: Language) -> (Program, Vec<usize>) {
    let (head, body) = hunk.split_once('\n').unwrap_or_default();
    let code = |line: &'_ str| line.get(1..).filter(|_| !line.starts_with([other_mark, '\\'])).map(str::to_owned);
    let lines: Vec<String> = body.lines().filter_map(code).collect();
    let (mut text, closing) = enclosure(&lines, head.rsplit("@@").next().unwrap_or("").trim(), language);
    let mut starts = vec![];
    for line in body.lines() {
        starts.push(text.len());
        text.extend(code(line).map(|code| code + "\n"));
    }
    starts.push(text.len());
    let unit = Unit::parse(SourceFile::new(path, text + &closing), language, &Default::default());
    (Program::of(unit.into()), starts)
}

fn is_enforced(program: &Program, condition: &str, offset: usize) -> Option<bool> {
    let callable = program.target().callables().filter(|it| it.function.span.start < offset).last()?;
    let proposal = Proposal::new(condition, offset, program.dialect().language).ok()?;
    Some(proposal.verdict_within(program, callable).ok()?.is_enforced())
}

fn of_hunk(path: &str, hunk: &str, language: Language) -> Vec<Lesson> {
    let [(before, old_starts), (after, new_starts)] = ['+', '-'].map(|mark| side(path, hunk, mark, language));
    let (file, mut lessons) = (&after.target().file, vec![]);
    let marks: Vec<bool> = hunk.lines().skip(1).map(|line| line.starts_with('+')).collect();
    let line_of = |offset: usize| new_starts.partition_point(|start| *start <= offset).saturating_sub(1);
    for callable in after.target().callables() {
        let mut old_forms = vec![];
        for old in before.target().callables().flat_map(conditions::checks) {
            old_forms.extend(old.conditions.into_iter().map(|part| part.form));
        }
        for check in conditions::checks(callable) {
            let lines = line_of(check.span.start)..=line_of(check.span.end - 1);
            let Some(&old_end) =
                old_starts.get(lines.end() + 1).filter(|_| marks.get(lines).is_some_and(|it| it.contains(&true)))
            else {
                continue;
            };
            for part in check.conditions.iter().filter(|part| !old_forms.contains(&part.form)) {
                let condition = part.text(&file.text, language);
                let is_gained = is_enforced(&after, &condition, check.span.start) == Some(true)
                    && is_enforced(&before, &condition, old_end) != Some(true);
                lessons.extend(is_gained.then(|| Lesson {
                    patterns: part.patterns(&file.text, callable),
                    property: part.property(after.dialect()),
                    subjects: conditions::subjects(callable, &part.expr),
                    check: file.slice(file.whole_lines(check.span)).to_owned(),
                    usages: usages(callable, &check, part),
                    condition,
                }));
            }
        }
    }
    lessons
}

/// The conditions that are enforced after `diff`, and were not before it.
pub fn lessons(path: &str, diff: &str) -> Vec<Lesson> {
    let Some(language) = Language::of(path) else { return vec![] };
    let headed = if diff.starts_with("@@") { diff.to_owned() } else { format!("@@\n{diff}") };
    headed.split("\n@@").flat_map(|hunk| of_hunk(path, hunk, language)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fix_teaches_its_new_condition_and_the_roles_of_its_variables() {
        let diff = "@@ -1,3 +1,5 @@ def spread(rows, lanes):\n   assert rows > 0, rows\n+  if lanes < 1 or rows <= 0:\n\
            +    raise ValueError(lanes)\n   return deal(rows, lanes)\n";
        let [lesson] = &lessons("a.py", diff)[..] else { panic!("one condition is new") };
        assert_eq!((&*lesson.condition, lesson.property), ("lanes >= 1", Property::Range));
        assert!(lesson.usages == [Usage { callee: "deal".into(), roles: vec![("lanes".into(), Role::Argument(1))] }]);
    }

    #[test]
    fn a_condition_that_held_before_teaches_nothing() {
        let diff = "@@ -1,2 +1,3 @@ void f(int n) {\n   TORCH_CHECK(n > 4);\n+  TORCH_CHECK(n > 0);\n   deal(n);\n";
        assert!(lessons("a.cpp", diff).is_empty());
        assert_eq!(lessons("a.cpp", &diff.replace("n > 4", "n < 4")).len(), 1);
    }
}
