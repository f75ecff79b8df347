//! The missing check behind a report, as the source shows it.

use serde::{Deserialize, Serialize};

use super::parts::Block;
use crate::base::finding::{Finding, Location};
use crate::report::wording;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Explanation {
    Pending,
    Done(Vec<Block>),
}

pub fn explain(finding: &Finding) -> Vec<Block> {
    let place = |at: &Location| format!("`{}:{}`", at.file.path, at.line());
    let related = finding.related.iter().map(|it| format!(" At {}, {}.", place(&it.at), it.note));
    let mut blocks = vec![
        Block::Text(format!("At {}, in `{}`: {}.", place(&finding.at), finding.function, finding.message)),
        Block::Text(std::iter::once(finding.root_cause.clone()).chain(related).collect()),
    ];
    if let Some(fix) = &finding.fix {
        let doubt =
            fix.caveat.as_ref().map_or(String::new(), |caveat| format!(" It is only a suggestion, as {caveat}."));
        let state = format!("This patch has not been built, so it is not known to stop the failure.{doubt}");
        blocks.extend([Block::Text(state), Block::code("diff", &fix.diff)]);
    }
    if let Some((_, test)) = wording::test(finding) {
        blocks.extend([Block::Text("This test fails on the server's build.".to_owned()), Block::code("python", test)]);
    }
    blocks.extend(
        finding.precedents.iter().map(|it| Block::Text(format!("A past fix like it: {}.", wording::citation(it)))),
    );
    blocks
}
