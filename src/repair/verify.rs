//! The only place where a `Fix` is made.

use crate::base::finding::{Finding, Fix, Location, Verification};
use crate::base::source::{Edit, Span, identifiers, mentions, squeeze};
use crate::judge::{Analysis, analyse_for};
use crate::program::{Callable, Program, Unit};
use crate::rules::Candidate;
use crate::rules::removed::{self, Version};
use crate::syntax::ir::{ExprKind, Function, walk_exprs};

pub struct Verifier<'a> {
    pub program: &'a Program,
    /// The program before the change, for a finding about a removed check.
    pub previous: Option<&'a Program>,
    /// Every finding that the file has without a patch.
    pub known: &'a [Candidate],
}

/// Where `site` begins once `edits` are made to the file `before`.
fn shifted(site: &Location, before: &Unit, edits: &[Edit]) -> usize {
    let is_earlier = |edit: &&Edit| site.file.path == before.file.path && edit.span.end <= site.span.start;
    let earlier: Vec<Edit> = edits.iter().filter(is_earlier).cloned().collect();
    site.span.start + before.file.edited(&earlier).text.len() - before.file.text.len()
}

fn error_count(unit: &Unit) -> usize {
    unit.module.errors.len() + unit.module.functions.iter().filter(|function| function.first_error.is_some()).count()
}

impl Verifier<'_> {
    /// Accepts `edits` as a fix of `candidate`, or says why not. Without a use to prove, as for
    /// a model's own finding, the other tests still apply and the fix is marked unchecked.
    pub fn verify(&self, candidate: &Candidate, edits: Vec<Edit>) -> Result<Fix, String> {
        let (before, finding) = (self.program.target(), &candidate.finding);
        let extent = before.file.whole_lines(finding.function_span);
        if edits.iter().any(|edit| !extent.contains(edit.span)) {
            return Err("it changes code outside the function".into());
        }
        let file = before.file.edited(&edits);
        if file.text == before.file.text {
            return Err("it changes nothing".into());
        }
        if file.to_bytes().is_none() {
            return Err("it has characters that the file's encoding cannot hold".into());
        }
        let program = self.program.with_target(file);
        let after = program.target();
        let position = before.module.functions.iter().position(|function| function.span == finding.function_span);
        let parses =
            error_count(after) <= error_count(before) && after.module.functions.len() == before.module.functions.len();
        let patched = position
            .and_then(|position| after.callables().nth(position))
            .filter(|_| parses)
            .ok_or("it does not parse")?;
        let original = position.and_then(|position| before.callables().nth(position)).ok_or("it does not parse")?;
        if let Some(name) = stray_name(original, patched.function) {
            return Err(format!("`{name}` is not in scope there"));
        }
        let patched_use = candidate.use_site.as_ref().map(|site| (site, shifted(site, before, &edits)));
        let is_the_use = |at: &Location| {
            patched_use.is_some_and(|(site, start)| {
                let is_rewritten = edits.iter().any(|edit| edit.span.contains(site.span));
                at.file.path == site.file.path
                    && (at.span.start == start || is_rewritten && squeeze(at.text()) == squeeze(site.text()))
            })
        };
        let analysis = analyse_for(&program, &|callable| callable.is(patched), &|_, at| is_the_use(at));
        self.compare_findings(finding, &analysis)?;
        if finding.rule == removed::RULE.id {
            self.restores(finding, Version { program: &program, callable: patched })?;
        } else if candidate.use_site.is_some()
            && !analysis.proven.iter().any(|(rule, at)| *rule == finding.rule && is_the_use(at))
        {
            return Err("the use is not proven safe with it, or can no longer be reached".into());
        }
        let diff = before.file.diff(&after.file);
        let mut fix = Fix { diff, edits, checked: true, verified: vec![], caveat: None, by_model: false };
        match finding.rule == crate::rules::MODEL_REVIEW.id {
            true => fix.demote("only a model says that this check is needed"),
            false => fix.verified.push(Verification::Proof),
        }
        Ok(fix)
    }

    /// As `verify`, for a patch that a model wrote: it may add checks, but no other behaviour.
    pub fn verify_foreign(&self, candidate: &Candidate, edits: Vec<Edit>) -> Result<Fix, String> {
        let before = self.program.target();
        for edit in &edits {
            let code = String::from_utf8_lossy(&crate::syntax::blank_literals(&edit.text, before.dialect.language))
                .into_owned();
            let called = code
                .split('(')
                .rev()
                .skip(1)
                .filter_map(|head| identifiers(head).last().filter(|name| head.ends_with(name)));
            let names = &before.dialect.names;
            let is_known = |name: &&str| {
                mentions(&before.file.text, name)
                    || before.dialect.has_contract(name)
                    || name.ends_with("Error")
                    || names.failures.has(name)
                    || ["if", "static_cast", "InvalidArgument"].contains(name)
            };
            if let Some(name) = called.into_iter().find(|name| !is_known(name)) {
                return Err(format!("it calls `{name}`, which the file does not use"));
            }
        }
        self.verify(candidate, edits)
    }

    fn compare_findings(&self, finding: &Finding, analysis: &Analysis) -> Result<(), String> {
        let before = |other: &Finding| {
            self.known
                .iter()
                .filter(|candidate| {
                    candidate.finding.function_span == finding.function_span && candidate.finding.is_same_bug(other)
                })
                .count()
        };
        let after = |other: &Finding| {
            analysis.candidates.iter().filter(|candidate| candidate.finding.is_same_bug(other)).count()
        };
        if after(finding) >= before(finding).max(1) {
            let needed =
                finding.condition.as_ref().map_or(String::new(), |condition| format!(": `{condition}` must hold"));
            return Err(format!("the finding is still there{needed}"));
        }
        match analysis.candidates.iter().map(|candidate| &candidate.finding).find(|other| after(other) > before(other))
        {
            Some(new) => Err(format!("it brings a new finding: {}", new.message)),
            None => Ok(()),
        }
    }

    fn restores(&self, finding: &Finding, patched: Version) -> Result<(), String> {
        let program = self.previous.ok_or("the old version is not at hand")?;
        let namesakes = program.target().callables().filter(|callable| callable.function.full_name == finding.function);
        let mut olds =
            namesakes.filter(|old| finding.related.iter().any(|related| old.function.span.contains(related.at.span)));
        let old = Version { program, callable: olds.next().ok_or("the old version is not at hand")? };
        if !crate::judge::can_return(patched.program, patched.callable) {
            return Err("the function rejects every input with it".into());
        }
        match removed::compare(old, patched, &String::new)
            .iter()
            .any(|candidate| candidate.finding.is_same_bug(finding))
        {
            true => Err("the old condition is still not enforced".into()),
            false => Ok(()),
        }
    }
}

/// A variable that the patch uses before its declaration, or that the file does not have at all.
fn stray_name(original: Callable, patched: &Function) -> Option<String> {
    let unknown = |function: &Function| {
        let (mut declared, mut used, mut callees) =
            (Vec::<(String, usize)>::new(), Vec::<(String, Span)>::new(), vec![]);
        crate::syntax::ir::walk_stmts(&function.body, &mut |stmt| {
            if let crate::syntax::ir::StmtKind::Declare { name, .. } = &stmt.kind {
                declared.push((name.clone(), stmt.span.start));
            }
        });
        walk_exprs(&function.body, &mut |expr| match &expr.kind {
            ExprKind::Call(call) => callees.push(call.callee.span),
            ExprKind::Assign { target, op: None, .. } => {
                declared.extend(target.as_name().map(|name| (name.to_owned(), target.span.start)))
            }
            ExprKind::Name(name)
                if name.starts_with(|c: char| c.is_lowercase() || c == '_')
                    && !name.contains("::")
                    && !callees.contains(&expr.span) =>
            {
                used.push((name.clone(), expr.span));
            }
            _ => {}
        });
        let is_stray = |(name, at): &(String, Span)| {
            let first = declared.iter().filter(|(known, _)| known == name).map(|(_, start)| *start).min();
            let is_param = function.params.iter().any(|param| param.name == *name);
            let dialect = &original.unit.dialect;
            let is_constant =
                dialect.dtypes.values().any(|constant| constant == name) || dialect.names.failures.has(name);
            !is_param
                && !is_constant
                && first.map_or_else(|| !mentions(&original.unit.file.text, name), |first| first > at.start)
        };
        used.iter().filter(|used| is_stray(used)).map(|(name, _)| name.clone()).collect::<Vec<_>>()
    };
    let already = unknown(original.function);
    unknown(patched).into_iter().find(|name| !already.contains(name))
}
