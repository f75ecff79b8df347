//! Patches the code before each flagged change, and compares the patch with the developer's.

use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::bench::Bench;
use super::data::Change;
use crate::agents::{Agents, Answer, HunkBriefing};
use crate::base::finding::Confidence;
use crate::base::source::{Language, SourceFile};
use crate::change::fragment::enclosure;
use crate::change::tree::Overlay;
use crate::judge::same_checks;
use crate::program::{Program, Unit};
use crate::review::Reviewer;
use crate::syntax::normalise;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It equals the developer's version, apart from layout and comments.
    Equal,
    /// It differs only in checks, and those imply the developer's and follow from them.
    SameCondition,
    NeedsReading,
    NoPatch,
    Unanswered,
}

impl Verdict {
    pub const ALL: [Self; 5] = [Self::Equal, Self::SameCondition, Self::NeedsReading, Self::NoPatch, Self::Unanswered];

    pub fn label(self) -> &'static str {
        match self {
            Self::Equal => "equal",
            Self::SameCondition => "same condition",
            Self::NeedsReading => "needs reading",
            Self::NoPatch => "no patch",
            Self::Unanswered => "unanswered",
        }
    }
}

pub struct Attempt<'c> {
    pub change: &'c Change,
    pub root_cause: Option<String>,
    /// The code with the patch made.
    pub patched: Answer<Option<String>>,
    pub verdict: Verdict,
}

/// `code` wrapped so that it parses as a file, and the lengths of the text added before and after it.
fn enclosed(change: &Change, code: &str, language: Language) -> (SourceFile, [usize; 2]) {
    let lines: Vec<String> = code.lines().map(str::to_owned).collect();
    let (opening, closing) = enclosure(&lines, change.heading(), language);
    (SourceFile::new(&change.path, format!("{opening}{}\n{closing}", lines.join("\n"))), [opening.len(), closing.len()])
}

fn judge(change: &Change, patched: &Answer<Option<String>>) -> Verdict {
    let language = Language::of(&change.path);
    let normal = |code: &str| normalise(code, language.unwrap_or(Language::Cpp));
    let program = |code: &str, language| {
        Program::of(Arc::new(Unit::parse(enclosed(change, code, language).0, language, &Default::default())))
    };
    let agree =
        |a: &str, b: &str| language.is_some_and(|language| same_checks(&program(a, language), &program(b, language)));
    let (before, after) = (change.before(), change.after());
    match patched {
        Err(_) => Verdict::Unanswered,
        Ok(Some(code)) if !code.trim().is_empty() && normal(code) != normal(&before) => match () {
            () if normal(code) == normal(&after) => Verdict::Equal,
            // Where the developer changed only a message, any rewording would pass.
            () if agree(code, &after) && !agree(&before, &after) => Verdict::SameCondition,
            () => Verdict::NeedsReading,
        },
        Ok(_) => Verdict::NoPatch,
    }
}

fn attempt(change: &Change, root_cause: Option<String>, patched: Answer<Option<String>>) -> Attempt<'_> {
    Attempt { change, root_cause, verdict: judge(change, &patched), patched }
}

/// The root cause and the patched code for the most confident finding that has a patch.
fn analysed(change: &Change) -> Option<(String, String)> {
    let (file, [opening, closing]) = enclosed(change, &change.before(), Language::of(&change.path)?);
    let tree = Overlay { files: [(change.path.clone(), file.text.clone().into_bytes())].into(), base: None };
    let review = Reviewer::new(Confidence::Low).audit(Arc::new(tree), std::slice::from_ref(&change.path)).ok()?;
    let finding = review
        .findings
        .into_iter()
        .filter(|finding| finding.fix.is_some())
        .min_by_key(|finding| std::cmp::Reverse(finding.confidence))?;
    let text = file.edited(&finding.fix?.edits).text;
    Some((finding.root_cause, text.get(opening..text.len().checked_sub(closing)?)?.to_owned()))
}

pub fn by_analysis<'c>(changes: &[&'c Change]) -> Vec<Attempt<'c>> {
    let repair = |change: &&'c Change| {
        let (root_cause, patched) = analysed(change).unzip();
        attempt(change, root_cause, Ok(patched))
    };
    changes.par_iter().map(repair).collect()
}

impl Bench {
    pub fn repair<'c>(&self, agents: &Agents, changes: &[&'c Change], with_root_cause: bool) -> Vec<Attempt<'c>> {
        let befores: Vec<String> = changes.iter().map(|change| change.before()).collect();
        let briefing = |at: usize| HunkBriefing {
            path: &changes[at].path,
            message: self.message(changes[at]),
            code: &befores[at],
            precedents: &[],
            run: 1,
        };
        let explain = async |at: usize| {
            if with_root_cause { agents.explain_hunk(briefing(at)).await.map(Some) } else { Ok(None) }
        };
        let causes = agents.run_all((0..changes.len()).map(explain));
        let cause = |at: usize| causes[at].as_ref().ok().and_then(Option::as_deref);
        let precedents = self.precedents(
            (0..changes.len()).map(|at| (changes[at], format!("{}\n{}", cause(at).unwrap_or(""), befores[at]))),
        );
        let patch = async |at: usize| {
            // A dry run has no root cause, and still shows the prompt that would follow it.
            if let Some(why) = causes[at].as_ref().err().filter(|_| !agents.is_dry_run()) {
                return Err(why.clone());
            }
            agents.patch_hunk(HunkBriefing { precedents: &precedents[at], ..briefing(at) }, cause(at)).await.map(Some)
        };
        let patches = agents.run_all((0..changes.len()).map(patch));
        patches
            .into_iter()
            .enumerate()
            .map(|(at, patched)| attempt(changes[at], cause(at).map(str::to_owned), patched))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(path: &str, hunk: String) -> Change {
        let (commit, message) = Default::default();
        Change {
            library: "pytorch",
            commit,
            time: 0,
            message,
            files_in_commit: 1,
            path: path.into(),
            hunk,
            is_buggy: true,
        }
    }

    fn verdict(added: &str, patch: &str) -> Verdict {
        let hunk = format!(
            "@@ -4,2 +4,3 @@ int64_t part(const at::Tensor& t, int64_t n) {{\n+  {added}\n   auto size = t.numel() / n;\n   use(size);"
        );
        let change = change("aten/op.cpp", hunk);
        judge(
            &change,
            &Ok(Some(patch.replace("DIVIDE", "\n  auto size = t.numel() / n;\n  ").replace("USE", "use(size);\n"))),
        )
    }

    #[test]
    fn a_patch_is_right_only_where_that_can_be_shown() {
        let developer = "TORCH_CHECK(n > 0 && t.dim() == 1, \"bad\");";
        for (patch, expected) in [
            ("  TORCH_CHECK(n>0 && t.dim()==1,\"bad\"); // guard DIVIDE USE", Verdict::Equal),
            ("  TORCH_CHECK(1 == t.dim(), \"rank\"); TORCH_CHECK(n >= 1, \"n\"); DIVIDE USE", Verdict::SameCondition),
            ("  TORCH_CHECK(n >= 0 && t.dim() == 1, \"bad\"); DIVIDE USE", Verdict::NeedsReading),
            ("  DIVIDE TORCH_CHECK(n > 0 && t.dim() == 1, \"bad\"); USE", Verdict::NeedsReading),
            ("  TORCH_INTERNAL_ASSERT(n > 0 && t.dim() == 1); DIVIDE USE", Verdict::NeedsReading),
            ("  TORCH_CHECK(n > 0 && t.dim() == 1, \"x\"); DIVIDE use(size + 1);", Verdict::NeedsReading),
            ("  // looks fine DIVIDE USE", Verdict::NoPatch),
            ("", Verdict::NoPatch),
        ] {
            assert_eq!(verdict(developer, patch), expected, "{patch}");
        }
    }

    #[test]
    fn what_the_prover_cannot_see_still_counts() {
        let python = "@@ -4,3 +4,4 @@ def f(x):\n+    assert x is not None and x.ndim > 0\n     if x.ndim > 2:\n         a(\" \")\n     b()";
        let cpp = |check: &str| {
            format!("@@ -4,1 +4,2 @@ void f(const at::Tensor& x, double p) {{\n+  TORCH_CHECK({check});\n   use(x);")
        };
        for (path, hunk, right, wrong) in [
            ("f.py", python.to_owned(), ["x.ndim > 0", "0 < x.ndim"], ["    b()", "        b()"]),
            ("f.py", python.to_owned(), ["x.ndim > 0", "0 < x.ndim"], ["\" \"", "\"\""]),
            (
                "f.py",
                python.to_owned(),
                ["> 0", "> 0, 'rank'"],
                ["x is not None and x.ndim > 0", "x.ndim > 0 and x is not None"],
            ),
            (
                "f.cpp",
                cpp("x.dim() > 0 && x.size(0) > 1"),
                ["> 1", ">= 2"],
                ["x.dim() > 0 && x.size(0) >= 2", "x.size(0) > 1 && x.dim() > 0"],
            ),
            ("f.cpp", cpp("p > 0"), ["p > 0", "0 < p"], ["0 < p", "p >= 1"]),
            ("f.cpp", cpp("isa<A>(x)"), ["(x));", "(x), \"kind\");"], ["<A>", "<B>"]),
        ] {
            let change = change(path, hunk);
            let reworded = change.after().replace(right[0], right[1]);
            let verdicts =
                [reworded.clone(), reworded.replace(wrong[0], wrong[1])].map(|code| judge(&change, &Ok(Some(code))));
            assert_eq!(verdicts, [Verdict::SameCondition, Verdict::NeedsReading], "{wrong:?}");
        }
    }
}
