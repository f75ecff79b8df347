//! Macros whose being defined, or not, turns checks off.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::report::Report;
use crate::base::error::Result;
use crate::base::finding::{Confidence, Location, Related};
use crate::base::source::{Span, identifiers};
use crate::program::Unit;
use crate::review::scan::arms;
use crate::review::scan::sides::{NEW, OLD};
use crate::review::scan::written::Text;

const MAX_SWITCHES: usize = 32;

pub fn review(report: &mut Report) -> Result<()> {
    let (old, new, hunks) = (report.old, report.new, &report.file.edits.hunks);
    let Some(home) = &report.file.sides.new else { return Ok(()) };
    // For each name that a changed line defines or undefines: the hunk, and by how much it is more defined.
    let mut switches: BTreeMap<&str, ([Span; 2], i32)> = BTreeMap::new();
    for (hunk, side) in hunks.iter().flat_map(|hunk| [(hunk, OLD), (hunk, NEW)]) {
        for line in [old, new][side].file.slice(hunk[side]).lines().filter(|line| line.trim_start().starts_with('#')) {
            let (name, step) = match identifiers(line).collect::<Vec<_>>()[..] {
                ["define", name] => (name, 1),
                ["undef", name] => (name, -1),
                _ => continue,
            };
            switches.entry(name).or_insert((*hunk, 0)).1 += if side == NEW { step } else { -step };
        }
    }
    let added = report.scan.added.outside(report.file.position, Span::new(0, new.file.text.len()));
    for (name, (hunk, step)) in switches.into_iter().filter(|(_, (_, step))| *step != 0).take(MAX_SWITCHES) {
        if step < 0 && added.iter().any(|text| text.contains(&format!("#define{name}"))) {
            continue;
        }
        let lines = match step < 0 {
            true => ["#ifdef{}", "#if{}", "#ifdefined({})"],
            false => ["#ifndef{}", "#if!{}", "#if!defined({})"],
        };
        let lines = lines.map(|line| line.replace("{}", name));
        // A test that the same change adds has turned nothing off.
        let had_test = |unit: &&Arc<Unit>| {
            report
                .scan
                .before
                .unit(&unit.file.path)
                .ok()
                .flatten()
                .is_some_and(|it| !checks_under(&it, &lines).is_empty())
        };
        let users = report.users(home, name)?;
        let checks: Vec<Location> = users.iter().filter(had_test).flat_map(|unit| checks_under(unit, &lines)).collect();
        if !checks.is_empty() {
            let places = [old.file.code_line(hunk[OLD].start), new.file.code_line(hunk[NEW].start)];
            let what = if step < 0 { "no longer defined" } else { "now defined" };
            let message = format!("`{name}` is {what}, which turns checks off");
            let related = checks.into_iter().take(3).map(|at| Related { at, note: "this check is off".into() });
            report.add((name, places[NEW]), places, message, Confidence::High).finding.related.extend(related);
        }
    }
    Ok(())
}

/// The last check of each arm that one of `lines` opens, and that ends with a check.
pub fn checks_under(unit: &Unit, lines: &[String]) -> Vec<Location> {
    let text = Text::of(unit);
    let is_opened = |arm: &&arms::Arm| arm.choice.as_ref().is_some_and(|(line, at)| *at == 0 && lines.contains(line));
    let last_check = |arm: &arms::Arm| {
        text.checks_in(arm.body).pop().filter(|check| check.statements.end == text.code.within(arm.body).end)
    };
    let all = arms::of(&text);
    all.iter().filter(is_opened).filter_map(last_check).map(|check| Location::new(&unit.file, check.span)).collect()
}
