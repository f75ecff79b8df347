//! Writes fixes to the work tree.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::Path;

use crate::base::error::{Error, Explain, Result};
use crate::base::finding::Finding;
use crate::base::source::{Edit, SourceFile};

#[derive(Default)]
pub struct Applied {
    /// Positions of the findings whose fix was written.
    pub findings: Vec<usize>,
    /// Files that were left untouched, and why.
    pub refused: Vec<Error>,
}

/// The fixes of one version of one file.
pub struct FileFix<'f> {
    pub file: &'f SourceFile,
    pub edits: Vec<Edit>,
    /// The positions of their findings.
    pub findings: Vec<usize>,
}

/// The checked fixes of `findings`.
pub fn by_file<'f>(findings: impl Iterator<Item = (usize, &'f Finding)>) -> Vec<FileFix<'f>> {
    group(findings.filter(|(_, finding)| is_checked(finding)))
}

fn is_checked(finding: &Finding) -> bool {
    finding.fix.as_ref().is_some_and(|fix| fix.checked)
}

fn group<'f>(findings: impl Iterator<Item = (usize, &'f Finding)>) -> Vec<FileFix<'f>> {
    let mut versions: BTreeMap<&str, Vec<FileFix>> = BTreeMap::new();
    for (index, finding) in findings {
        let (Some(fix), file) = (&finding.fix, &*finding.at.file) else { continue };
        let known = versions.entry(&file.path).or_default();
        let is_same = |all: &FileFix| std::ptr::eq(all.file, file) || all.file.text == file.text;
        let position = known.iter().position(is_same).unwrap_or_else(|| {
            known.push(FileFix { file, edits: vec![], findings: vec![] });
            known.len() - 1
        });
        let all = &mut known[position];
        let new: Vec<Edit> = fix.edits.iter().filter(|edit| !all.edits.contains(edit)).cloned().collect();
        // An overlapping fix is left for the next run, which sees the file as it then is.
        if !new.iter().any(|edit| all.edits.iter().any(|other| other.overlaps(edit))) {
            all.edits.extend(new);
            all.findings.push(index);
        }
    }
    versions.into_values().flatten().collect()
}

pub fn apply(root: &Path, findings: &[Finding], with_suggestions: bool) -> Applied {
    // Where two overlap, the checked one wins.
    let (checked, suggestions): (Vec<_>, Vec<_>) = findings.iter().enumerate().partition(|(_, it)| is_checked(it));
    let mut applied = Applied::default();
    for fix in group(checked.into_iter().chain(suggestions.into_iter().filter(|_| with_suggestions))) {
        match rewrite(root, fix.file, &fix.edits) {
            Ok(()) => applied.findings.extend(fix.findings),
            Err(error) => applied.refused.push(error),
        }
    }
    applied
}

/// Writes into the file itself, if it still is what was reviewed, so that its owner, links and attributes stay.
fn rewrite(root: &Path, reviewed: &SourceFile, edits: &[Edit]) -> Result<()> {
    let failed = format!("cannot fix {}", reviewed.path);
    let remedy = "check that the file can be written, and that its disk has room";
    let path =
        root.join(&reviewed.path).canonicalize().explain(&failed, "check out the reviewed revision, then run again")?;
    let within = path.strip_prefix(root.canonicalize().explain(&failed, remedy)?).ok();
    if within.is_none_or(|within| within.iter().any(|part| part == ".git")) {
        return Err(Error::new(format!("{failed}: it is a link out of the repository"), "fix the file where it lies"));
    }
    let patched = reviewed.edited(edits).to_bytes();
    let patched = patched.ok_or("its encoding cannot hold the patch").explain(&failed, "save it as UTF-8")?;
    let original = std::fs::read(&path).explain(&failed, remedy)?;
    // Another name of the same file may have been fixed a moment ago.
    if original == patched {
        return Ok(());
    }
    if Some(&original) != reviewed.to_bytes().as_ref() {
        let cause = format!("{failed}: it has changed since the version that was reviewed");
        return Err(Error::new(cause, "run `tensorguard audit --fix` on the file as it is now"));
    }
    let mut file = File::options().write(true).open(&path).explain(&failed, remedy)?;
    // The old text needs no new room on the disk, so it can be put back after a write that failed.
    let written = overwrite(&mut file, &patched).or_else(|error| overwrite(&mut file, &original).and(Err(error)));
    written.explain(&failed, remedy)
}

/// The file is never emptied, so a process that is killed leaves no empty file behind.
fn overwrite(file: &mut File, bytes: &[u8]) -> std::io::Result<()> {
    file.rewind()?;
    file.write_all(bytes)?;
    file.set_len(bytes.len() as u64)?;
    file.sync_all()
}
