//! A job summary. It shows the old line of a deleted check, which an annotation cannot.

use super::{Report, plural, printable, printable_line, wording};
use crate::base::error::Error;
use crate::base::finding::{Finding, Location};
use crate::base::source::{fenced, one_line, shorten};

/// GitHub drops a summary of more than 1 MiB.
const MAX_BYTES: usize = 900_000;
const MAX_LISTED: usize = 100;
const MAX_CODE_CHARS: usize = 600;

fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        // These would notify a user or link an issue.
        '@' | '#' => format!("\\{c}&#8203;"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '$' | '!' | ':' => format!("\\{c}"),
        _ => c.to_string(),
    };
    text.chars().map(escape).collect::<String>().replace("www.", "www\\.")
}

/// One line of Markdown that displays as `text`. Only spans in single backticks become code.
pub fn inline(text: &str) -> String {
    let text = printable_line(text);
    let pieces: Vec<&str> = text.trim_start().split('`').collect();
    if pieces.len().is_multiple_of(2) || text.contains("``") {
        return escaped(text.trim_start());
    }
    pieces
        .iter()
        .enumerate()
        .map(|(at, piece)| if at % 2 == 1 { format!("`{piece}`") } else { escaped(piece) })
        .collect()
}

fn place(at: &Location) -> String {
    escaped(&printable_line(&format!("{}:{}", at.file.path, at.line())))
}

fn code(at: &Location) -> String {
    fenced("", &shorten(&printable(at.file.slice(at.file.whole_lines(at.span))), MAX_CODE_CHARS))
}

fn section(finding: &Finding, blocks: bool) -> String {
    let commit = finding.commit.as_ref().map_or(String::new(), |commit| format!(", commit {commit:.10}"));
    let mut parts = vec![
        format!("### {}{}", if blocks { "Blocking: " } else { "" }, inline(&wording::headline(finding))),
        format!(
            "**{}** `{}` at {} in {}{commit}",
            finding.confidence,
            finding.rule,
            place(&finding.at),
            inline(&finding.function)
        ),
        code(&finding.at),
    ];
    for related in &finding.related {
        parts.extend([format!("At {}, {}:", place(&related.at), inline(&related.note)), code(&related.at)]);
    }
    let cited = finding.precedents.first().map(|precedent| ("precedent".to_owned(), wording::citation(precedent)));
    let fields = wording::fields(finding)
        .into_iter()
        .chain(cited)
        .map(|(name, text)| format!("- **{name}**: {}", inline(&text)));
    parts.push(fields.collect::<Vec<_>>().join("\n"));
    parts.extend(
        wording::test(finding).map(|(name, test)| format!("The {name}:\n\n{}", fenced("python", &printable(test)))),
    );
    if let Some((fix, (name, state))) = finding.fix.as_ref().zip(wording::patch_state(finding, false)) {
        parts.push(format!(
            "<details><summary>{name}: {state}</summary>\n\n{}{}\n\n</details>",
            fix.caveat.as_deref().map_or(String::new(), |caveat| format!("Unchecked, as {}.\n\n", inline(caveat))),
            fenced("diff", &printable(&fix.diff))
        ));
    }
    parts.join("\n\n") + "\n\n"
}

fn list(title: &str, items: Vec<String>) -> String {
    let more = items.len().checked_sub(MAX_LISTED).filter(|count| *count > 0).map(|count| format!("and {count} more"));
    let lines: String = items
        .into_iter()
        .take(MAX_LISTED)
        .chain(more)
        .map(|item| format!("- {}\n", inline(&shorten(&item, MAX_CODE_CHARS))))
        .collect();
    if lines.is_empty() { lines } else { format!("**{title}**\n\n{lines}\n") }
}

pub fn render(report: &Report) -> String {
    let (review, open) = (&report.review, report.ranked());
    let mut out =
        format!("## TensorGuard: {}\n\n{}\n\n", wording::outcome(report), inline(&one_line(&report.verdict())));
    out += &list("Not reviewed", report.unreviewed().map(|it| format!("In {}: {}", it.path, it.reason)).collect());
    out += &list(
        "Suppressed",
        review.suppressed.iter().map(|it| format!("`{}` at {}:{}: {}", it.rule, it.path, it.line, it.reason)).collect(),
    );
    out += &list("Notes", review.notes.clone());
    for (shown, (finding, blocks)) in open.iter().enumerate() {
        let section = section(finding, *blocks);
        if out.len() + section.len() > MAX_BYTES {
            return out
                + &format!(
                    "There is no room for {} more; `--format html` shows all.\n",
                    plural(open.len() - shown, "finding")
                );
        }
        out += &section;
    }
    out
}

pub fn failure(error: &Error) -> String {
    format!("## TensorGuard: could not run\n\nNothing was reviewed: {}\n", inline(&error.one_line()))
}
