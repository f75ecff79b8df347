//! Writes checked fixes to the work tree.

use std::collections::BTreeMap;
use std::io::Write;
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

/// The checked fixes of one version of one file.
pub struct FileFix<'f> {
    pub file: &'f SourceFile,
    pub edits: Vec<Edit>,
    /// The positions of their findings.
    pub findings: Vec<usize>,
}

pub fn by_file<'f>(findings: impl Iterator<Item = (usize, &'f Finding)>) -> Vec<FileFix<'f>> {
    let mut by_version: BTreeMap<(&str, &str), FileFix> = BTreeMap::new();
    for (index, finding) in findings {
        let (Some(fix), file) = (finding.fix.as_ref().filter(|fix| fix.checked), &*finding.at.file) else { continue };
        let all =
            by_version.entry((&file.path, &file.text)).or_insert(FileFix { file, edits: vec![], findings: vec![] });
        let new: Vec<Edit> = fix.edits.iter().filter(|edit| !all.edits.contains(edit)).cloned().collect();
        // An overlapping fix is left for the next run, which sees the file as it then is.
        if !new.iter().any(|edit| all.edits.iter().any(|other| other.overlaps(edit))) {
            all.edits.extend(new);
            all.findings.push(index);
        }
    }
    by_version.into_values().collect()
}

pub fn apply(root: &Path, findings: &[Finding]) -> Applied {
    let mut applied = Applied::default();
    for fix in by_file(findings.iter().enumerate()) {
        match replace(root, fix.file, &fix.edits) {
            Ok(()) => applied.findings.extend(fix.findings),
            Err(error) => applied.refused.push(error),
        }
    }
    applied
}

/// Replaces the file in one step, and only if it still is what was reviewed.
fn replace(root: &Path, reviewed: &SourceFile, edits: &[Edit]) -> Result<()> {
    let failed = format!("cannot fix {}", reviewed.path);
    let remedy = "check that the file and its folder can be written";
    let path =
        root.join(&reviewed.path).canonicalize().explain(&failed, "check out the reviewed revision, then run again")?;
    if !path.starts_with(root.canonicalize().explain(&failed, remedy)?) {
        return Err(Error::new(format!("{failed}: it is a link out of the repository"), "fix the file where it lies"));
    }
    let bytes = reviewed
        .edited(edits)
        .to_bytes()
        .ok_or("its encoding cannot hold the patch")
        .explain(&failed, "save it as UTF-8")?;
    let mut temporary = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(root)).explain(&failed, remedy)?;
    let permissions = path.metadata().explain(&failed, remedy)?.permissions();
    let written = temporary.write_all(&bytes).and_then(|()| temporary.as_file().set_permissions(permissions));
    written.and_then(|()| temporary.as_file().sync_all()).explain(&failed, remedy)?;
    if Some(std::fs::read(&path).explain(&failed, remedy)?) != reviewed.to_bytes() {
        let cause = format!("{failed}: it has changed since the version that was reviewed");
        return Err(Error::new(cause, "run `tensorguard audit --fix` on the file as it is now"));
    }
    temporary.persist(&path).map(drop).explain(&failed, remedy)
}
