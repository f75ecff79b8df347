//! Finds the Python in a bug report.

use super::candidate::{after_prompt, tidied};
use super::operator::Library;
use crate::base::source::mentions;
use crate::syntax::outline::outline;

const PYTHON_FENCES: [&str; 5] = ["", "python", "py", "python3", "pycon"];
/// How much output may have been pasted below a program.
const MAX_OUTPUT_LINES: usize = 40;
const MAX_BLOCKS: usize = 20;

/// Each fenced block, with its language.
fn fenced(report: &str) -> Vec<(String, String)> {
    let (mut blocks, mut opening) = (Vec::<(String, String)>::new(), None);
    for line in report.lines() {
        let trimmed = line.trim();
        let (fence, language) = trimmed.split_at(trimmed.len() - trimmed.trim_start_matches(['`', '~']).len());
        match (opening, blocks.last_mut()) {
            (Some(open), _) if fence.starts_with(open) && language.is_empty() => opening = None,
            (Some(_), Some((_, code))) => *code += &format!("{line}\n"),
            _ if fence.len() >= 3 && !language.contains('`') => {
                opening = Some(fence);
                blocks.push((language.trim().to_lowercase(), String::new()));
            }
            _ => {}
        }
    }
    blocks
}

/// The block without the output below it, if what is left calls something.
fn program(block: &str) -> Option<String> {
    let code = tidied(block);
    let lines: Vec<&str> = code.trim_end().lines().collect();
    let starts = (1..=lines.len()).rev().take(MAX_OUTPUT_LINES).map(|count| lines[..count].join("\n") + "\n");
    starts.into_iter().find(|code| !outline(code).has_error).filter(|code| code.contains('('))
}

/// The fenced blocks, or else the indented ones.
pub fn blocks_in(report: &str) -> Vec<String> {
    // GitHub's issue forms often mark Python as `shell`.
    let uses_library =
        |code: &str| Library::ALL.iter().any(|it| mentions(code, it.alias())) && mentions(code, "import");
    let is_python =
        |(language, code): &(String, String)| PYTHON_FENCES.contains(&language.as_str()) || uses_library(code);
    let mut blocks: Vec<String> = fenced(report).into_iter().filter(is_python).map(|(_, code)| code).collect();
    if blocks.is_empty() {
        let is_code =
            |line: &str| line.trim().is_empty() || line.starts_with(['\t', ' ']) || after_prompt(line).is_some();
        let lines: Vec<&str> = report.lines().collect();
        blocks = if outline(report).has_error {
            lines.split(|line| !is_code(line)).map(|block| block.join("\n")).collect()
        } else {
            vec![report.to_owned()]
        };
    }
    let mut programs: Vec<String> =
        blocks.iter().filter(|block| block.contains('(')).take(MAX_BLOCKS).filter_map(|block| program(block)).collect();
    programs.dedup();
    programs
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_program_is_taken() {
        for report in [
            "It dies:\n```Python\nimport torch\nf(0)\nFloating point exception (core dumped)\n```\n~~~sh\ng(1)\n~~~\n",
            "```shell\nimport torch\nf(0)\n```\n```\nFatal error (core dumped) !\n```",
            "Run this:\n\n    import torch\n    f(0)\n\nand it dies (always).",
            "```\nIn [1]: import torch\n\nIn [2]: f(0)\nOut[2]: 1\n",
        ] {
            assert_eq!(super::blocks_in(report).concat().trim(), "import torch\nf(0)", "{report}");
        }
    }
}
