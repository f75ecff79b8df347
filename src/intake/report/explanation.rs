//! The missing check behind a report, as the source shows it.

use serde::{Deserialize, Serialize};

use super::parts::Block;
use crate::base::finding::Finding;
use crate::report::wording;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Explanation {
    Pending,
    Done(Vec<Block>),
}

pub fn explain(finding: &Finding) -> Vec<Block> {
    let place = format!("`{}:{}`, in `{}`", finding.at.file.path, finding.at.line(), finding.function);
    let mut blocks =
        vec![Block::Text(format!("At {place}: {}.", finding.message)), Block::Text(finding.root_cause.clone())];
    if let Some((fix, (_, state))) = finding.fix.as_ref().zip(wording::patch_state(finding, false)) {
        let state = if fix.checked { "proven on the source to refuse only calls that would fail" } else { state };
        blocks.extend([Block::Text(format!("This patch is {state}.")), Block::code("diff", &fix.diff)]);
    }
    if let Some((_, test)) = wording::test(finding) {
        blocks
            .extend([Block::Text("This test fails until the check is there.".to_owned()), Block::code("python", test)]);
    }
    blocks.extend(
        finding.precedents.iter().map(|it| Block::Text(format!("A past fix like it: {}.", wording::citation(it)))),
    );
    blocks
}
