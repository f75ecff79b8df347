//! What the changed lines of a file hold: the checks that went, those that were switched off, and code that the
//! ordinary parse leaves out.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::arms::{self, Arm};
use super::constants::{self, Moved};
use super::sides::{Functions, NEW, OLD, Sides};
use super::written::{Text, WrittenCheck};
use crate::base::source::{Language, SourceFile, Span, squeeze};
use crate::program::{Callable, Unit};
use crate::syntax::ir::{walk_exprs, walk_stmts};
use crate::syntax::mask::blank_literals;

/// How far below a check its values are looked for, in statements.
const USE_DISTANCE: usize = 40;

#[derive(Default)]
pub struct Edits {
    /// Runs of whole lines, before and after.
    pub hunks: Vec<[Span; 2]>,
    pub lost: Vec<Lost>,
    /// The keys of the checks that are new in their place.
    pub gained: Vec<u64>,
    pub disabled: Vec<Disabled>,
    pub unread: Vec<Unread>,
    pub constants: Vec<Moved>,
}

/// A check of the old side that the new side does not have in that place.
pub struct Lost {
    pub check: WrittenCheck,
    pub subjects: Vec<String>,
    /// Where it would be in the new side.
    pub place: usize,
    /// The ordinary parse has it as a statement of a function.
    pub is_parsed: bool,
    /// Its hunk adds another check.
    pub is_replaced: bool,
    /// Its hunk removes only checks, and adds no work.
    pub went_alone: bool,
    /// Code below it that uses its values is still there.
    pub leaves_uses: bool,
}

/// A check of the old side that the new side has under a `condition` which a release build does not meet.
pub struct Disabled {
    pub checks: [WrittenCheck; 2],
    pub condition: Span,
}

/// Changed code that takes another parse to be seen as it runs.
pub struct Unread {
    pub side: usize,
    pub span: Span,
    pub configuration: Vec<(String, usize)>,
}

struct Side<'u> {
    text: Text<'u>,
    arms: Vec<Arm>,
    functions: Functions<'u>,
    /// Where the statements and expressions of the changed functions start, sorted.
    parsed: Vec<usize>,
}

impl Edits {
    pub fn of(sides: &Sides) -> Self {
        let [old, new] = [OLD, NEW].map(|side| sides.unit(side).map(|unit| &*unit.file));
        let mut edits = Self { hunks: changed_lines(old, new), ..Self::default() };
        if edits.hunks.is_empty() || new.is_none() {
            return edits;
        }
        let read = [OLD, NEW].map(|side| sides.unit(side).map(|unit| Side::of(unit, sides, side)));
        for (side, own) in read.iter().enumerate().filter_map(|(side, own)| Some((side, own.as_ref()?))) {
            let statements = edits.hunks.iter().flat_map(|hunk| own.statements(hunk[side]));
            let unread =
                statements.filter(|at| own.is_unread(*at)).filter_map(|at| own.unread(side, own.text.code.span(at)));
            edits.unread.extend(unread.collect::<Vec<_>>());
        }
        match &read {
            [Some(old), Some(new)] => {
                edits.compare_checks(old, new);
                edits.find_wrapped(old, new);
                edits.constants = constants::moved([&old.text, &new.text]);
            }
            [_, new] => edits.gained.extend(new.iter().flat_map(|new| new.text.checks()).map(|check| check.key)),
        }
        edits
    }

    pub fn touches(&self, side: usize, span: Span) -> bool {
        let later = &self.hunks[self.hunks.partition_point(|hunk| hunk[side].end <= span.start)..];
        later.iter().take_while(|hunk| hunk[side].start < span.end).any(|hunk| hunk[side].start < hunk[side].end)
    }

    fn compare_checks(&mut self, old: &Side, new: &Side) {
        for [before, after] in self.hunks.clone() {
            let checks =
                |side: &Side, span: Span| if span.start < span.end { side.text.checks_in(span) } else { vec![] };
            let (removed, mut added) = (checks(old, before), checks(new, after));
            // A hunk may change only the message of a check, or add to its branch.
            let mut kept = new.text.checks_in(Span::new(after.start.saturating_sub(1), after.end + 1));
            kept.retain(|check| {
                check.span.start < after.start && after.end < check.span.end && after.start == after.end
            });
            let is_part = |at: usize| removed.iter().any(|check| check.statements.contains(&at));
            let is_work = |at| new.text.code.text(at).contains(['(', '=']);
            let went_alone = old.statements(before).all(is_part) && !new.statements(after).any(is_work);
            let mut gone = vec![];
            for check in &removed {
                let extends = |other: &WrittenCheck| check.is_guess && new.text.has_all_of(other, &old.text, check);
                match added.iter().position(|other| other.key == check.key).or_else(|| added.iter().position(extends)) {
                    Some(position) => drop(added.remove(position)),
                    None => gone.extend(kept.iter().all(|other| other.key != check.key).then_some(check)),
                }
            }
            for check in gone {
                let is_known = self.lost.last().is_some_and(|last| last.check.span == check.span);
                if is_known || old.arms_around(check.span).any(|arm| arm.is_off) {
                    continue;
                }
                let subjects = old.text.subjects(check);
                self.unread.extend(old.unread(OLD, check.span));
                self.lost.push(Lost {
                    leaves_uses: self.leaves_uses(old, check, &subjects),
                    subjects: subjects.into_iter().map(str::to_owned).collect(),
                    place: after.start,
                    is_parsed: old.is_parsed(check.span),
                    is_replaced: !added.is_empty(),
                    went_alone,
                    check: check.clone(),
                });
            }
            self.gained.extend(added.into_iter().map(|check| check.key));
        }
    }

    fn leaves_uses(&self, old: &Side, check: &WrittenCheck, subjects: &[&str]) -> bool {
        let code = &old.text.code;
        let end = old.functions.at(check.span.start).map_or(usize::MAX, |it| it.function.span.end);
        let is_inside =
            |at: &usize| code.span(*at).start < end && code.indent(*at) >= code.indent(check.statements.start).min(1);
        let below = (check.statements.end..code.len()).take(USE_DISTANCE);
        // A directive is not indented, and ends no function.
        let below = below.filter(|at| code.word(*at, 0) != "#").take_while(is_inside);
        let uses = |at: &usize| old.text.words(*at).iter().any(|word| subjects.contains(word));
        // A statement that was edited in the same hunk may stay too, but nothing tells.
        below.filter(uses).any(|at| !self.touches(OLD, code.span(at)))
    }

    /// Finds the checks that stay, and now run only under some condition.
    fn find_wrapped(&mut self, old: &Side, new: &Side) {
        let is_new = |arm: &&Arm| self.touches(NEW, Span::new(arm.condition.start, arm.body.end + 1));
        let wrappers: Vec<&Arm> = new.arms.iter().filter(is_new).filter(|arm| new.wraps_checks(arm)).collect();
        for is_off in [true, false].into_iter().filter(|is_off| wrappers.iter().any(|arm| arm.is_off == *is_off)) {
            let free = |side: &Side| {
                let wraps = |arm: &Arm| arm.is_off || !is_off && side.wraps_checks(arm);
                let mut by_key: FxHashMap<u64, Vec<WrittenCheck>> = FxHashMap::default();
                let checks = side.text.checks().into_iter().filter(|check| !side.arms_around(check.span).any(wraps));
                checks.for_each(|check| by_key.entry(check.key).or_default().push(check));
                by_key
            };
            let (before, after) = (free(old), free(new));
            for arm in wrappers.iter().filter(|arm| arm.is_off == is_off) {
                for check in new.text.checks_in(arm.body).into_iter().filter(|check| arm.body.contains(check.span)) {
                    let count = after.get(&check.key).map_or(0, Vec::len);
                    let originals = before.get(&check.key).into_iter().filter(|all| all.len() > count).flatten();
                    let home = |side: &Side, at: &WrittenCheck| {
                        side.functions.at(at.span.start).map(|it| it.function.full_name.clone())
                    };
                    let originals = originals.filter(|original| home(old, original) == home(new, &check));
                    let Some(original) = originals.min_by_key(|it| it.span.start.abs_diff(check.span.start)) else {
                        continue;
                    };
                    match &arm.choice {
                        Some((line, position)) if !is_off => {
                            let configuration = vec![(line.clone(), usize::from(*position == 0))];
                            self.unread.push(Unread { side: NEW, span: check.span, configuration });
                        }
                        _ => {
                            self.disabled.push(Disabled { checks: [original.clone(), check], condition: arm.condition })
                        }
                    }
                }
            }
        }
    }
}

impl<'u> Side<'u> {
    fn of(unit: &'u Unit, sides: &Sides, side: usize) -> Self {
        let mut parsed = vec![];
        for Callable { function, .. } in unit.callables().filter(|it| sides.is_changed(side, it.function.span)) {
            parsed.push(function.span.start);
            walk_stmts(&function.body, &mut |stmt| parsed.push(stmt.span.start));
            walk_exprs(&function.body, &mut |expr| parsed.push(expr.span.start));
        }
        parsed.sort_unstable();
        let text = Text::of(unit);
        Self { arms: arms::of(&text), text, functions: Functions::of(unit), parsed }
    }

    fn statements(&self, lines: Span) -> Range<usize> {
        if lines.start < lines.end { self.text.code.within(lines) } else { 0..0 }
    }

    fn is_parsed(&self, span: Span) -> bool {
        self.parsed.get(self.parsed.partition_point(|start| *start < span.start)).is_some_and(|start| *start < span.end)
    }

    fn arms_around(&self, span: Span) -> impl Iterator<Item = &Arm> {
        self.arms.iter().filter(move |arm| arm.body.contains(span))
    }

    /// Whether the statement may do something, and is in no function that was parsed.
    fn is_unread(&self, at: usize) -> bool {
        let code = &self.text.code;
        (code.word(at, 0) != "#" || code.word(at, 1) == "define")
            && (code.text(at).contains(['(', '=']) || code.word(at, 0) == "return")
            && !self.is_parsed(code.span(at))
    }

    /// `None` for code that a release build leaves out, and for Python, whose every function is parsed.
    fn unread(&self, side: usize, span: Span) -> Option<Unread> {
        if self.text.unit.dialect.language != Language::Cpp || self.arms_around(span).any(|arm| arm.is_off) {
            return None;
        }
        let function = self.functions.at(span.start).map(|it| it.function.span);
        let matters = |arm: &&Arm| match function {
            Some(function) => !arm.body.contains(function),
            None => arm.choice.as_ref().is_some_and(|(_, position)| *position > 0),
        };
        let configuration = self.arms_around(span).filter(matters).filter_map(|arm| arm.choice.clone()).collect();
        Some(Unread { side, span, configuration })
    }

    /// Whether the arm holds checks without the code that they protect.
    fn wraps_checks(&self, arm: &Arm) -> bool {
        let is_in_function = || self.functions.at(arm.condition.start).is_some();
        let ends_with_check = || {
            let last = self.text.code.within(arm.body).last().map(|at| self.text.code.span(at));
            last.is_some_and(|last| !self.text.checks_in(last).is_empty())
        };
        arm.is_off && is_in_function() || ends_with_check()
    }
}

/// The runs of lines that differ. libgit2's diff stays quick with thousands of them, and `similar`'s does not.
fn changed_lines(old: Option<&SourceFile>, new: Option<&SourceFile>) -> Vec<[Span; 2]> {
    let texts = [old, new].map(|file| file.map_or("", |file| &file.text));
    let whole = || vec![texts.map(|text| Span::new(0, text.len()))];
    if texts[OLD] == texts[NEW] {
        return vec![];
    }
    let mut options = git2::DiffOptions::new();
    options.context_lines(0).force_text(true).ignore_whitespace_eol(true);
    let patch = git2::Patch::from_buffers(texts[OLD].as_bytes(), None, texts[NEW].as_bytes(), None, Some(&mut options));
    let Ok(patch) = patch else { return whole() };
    let starts = texts.map(|text| {
        let ends = text.match_indices('\n').map(|(at, _)| at + 1);
        [0].into_iter().chain(ends).chain([text.len()]).collect::<Vec<_>>()
    });
    // An empty run is given by the line before it.
    let span = |side: usize, start: u32, count: u32| {
        let first = (start - u32::from(count > 0)) as usize;
        Some(Span::new(*starts[side].get(first)?, *starts[side].get(first + count as usize)?))
    };
    let hunk = |at| {
        let (hunk, _) = patch.hunk(at).ok()?;
        Some([span(OLD, hunk.old_start(), hunk.old_lines())?, span(NEW, hunk.new_start(), hunk.new_lines())?])
    };
    (0..patch.num_hunks()).map(hunk).collect::<Option<_>>().unwrap_or_else(whole)
}

/// The lines that a change adds in all its files, without white space and comments.
#[derive(Default)]
pub struct Added {
    text: String,
    /// For each line: its file and its offset there, and its offset in `text`.
    lines: Vec<((usize, usize), usize)>,
}

impl Added {
    pub fn push(&mut self, position: usize, file: &SourceFile, edits: &Edits) {
        let Some(language) = Language::of(&file.path) else { return };
        let code = blank_literals(&file.text, language);
        for (offset, line) in edits.hunks.iter().flat_map(|hunk| file.lines(hunk[NEW])) {
            let own = &code[offset..offset + line.len()];
            let (start, end) = (own.len() - own.trim_ascii_start().len(), own.trim_ascii_end().len());
            self.lines.push(((position, offset), self.text.len()));
            self.text += &squeeze(line.get(start..end).unwrap_or_default());
        }
    }

    /// What comes before and after the lines of `span`, in the file at `position`.
    pub fn outside(&self, position: usize, span: Span) -> [&str; 2] {
        let [start, end] = [span.start, span.end].map(|offset| {
            let line = self.lines.get(self.lines.partition_point(|(place, _)| *place < (position, offset)));
            line.map_or(self.text.len(), |(_, at)| *at)
        });
        [&self.text[..start], &self.text[end..]]
    }
}
