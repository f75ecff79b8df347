//! A report in the shape of its library's issue template.

use super::parts::{Block, Report};
use crate::base::source::fenced;
use crate::report::markdown::inline;
use crate::report::printable;
use crate::reproduce::Library;

fn block(block: &Block) -> String {
    match block {
        Block::Text(text) => inline(text),
        Block::Quote(text) if text.contains('\n') => fenced("text", &printable(text)),
        // The quotation mark keeps the first word from starting a list or a heading.
        Block::Quote(text) => format!("“{}”", inline(text)),
        Block::Steps(steps) => {
            let items = steps.iter().zip(1..).map(|(step, number)| {
                let marker = format!("{number}. ");
                marker.clone() + &self::block(step).replace('\n', &format!("\n{}", " ".repeat(marker.len())))
            });
            items.collect::<Vec<_>>().join("\n")
        }
        Block::Code { language, text } => fenced(language, &printable(text)),
    }
}

fn blocks(all: &[Block]) -> String {
    all.iter().map(|each| block(each) + "\n\n").collect()
}

pub fn markdown(report: &Report) -> String {
    let part = |name: &str, all: &[Block]| {
        if all.is_empty() { String::new() } else { format!("**{name}**\n\n{}", blocks(all)) }
    };
    let line = |text: &str| blocks(&[Block::Text(if text.is_empty() { "Not given." } else { text }.to_owned())]);
    let behaviour = report.warning.as_deref().map_or(String::new(), line)
        + &part("Observed", &report.observed)
        + &part("Expected", &report.expected)
        + &part("Steps to reproduce", &report.steps);
    let check = part("The missing check", &report.missing_check);
    let whole = behaviour.clone() + &part("Script", &report.script) + &part("Outcome", &report.outcome) + &check;
    let fields = match report.build.module {
        Library::Torch => vec![("🐛 Describe the bug", whole), ("Versions", blocks(&report.versions))],
        Library::Jax => {
            vec![("Description", whole), ("What jax/jaxlib version are you using?", blocks(&report.versions))]
        }
        Library::TensorFlow => vec![
            ("Issue Type", line("Bug")),
            ("Tensorflow Version", line(&report.build.release)),
            ("OS Platform and Distribution", line(&report.build.platform)),
            ("Python version", line(&report.build.python)),
            ("Current Behaviour?", behaviour + &check),
            ("Standalone code to reproduce the issue", blocks(&report.script)),
            ("Relevant log output", blocks(&report.outcome)),
        ],
    };
    let body: String = fields.into_iter().map(|(name, text)| format!("### {name}\n\n{text}")).collect();
    format!("## {}\n\n{}\n", inline(&report.title), body.trim_end())
}
