//! GitHub's workflow commands. The text report follows them, because a step shows only a few annotations.

use super::{Report, printable, text, wording};
use crate::base::error::Error;
use crate::base::finding::Confidence;

const SHOWN_OF_EACH_LEVEL: usize = 10;

fn data(text: &str) -> String {
    printable(text).replace('%', "%25").replace('\n', "%0A")
}

fn command(level: &str, place: Option<(&str, usize)>, title: &str, message: &str) -> String {
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let place = place.map_or(String::new(), |(path, line)| format!("file={},line={line},", property(path)));
    format!("::{level} {place}title={}::{}\n", property(title), data(message))
}

pub fn render(report: &Report) -> String {
    let mut commands: Vec<(&str, String)> = vec![];
    for (finding, blocks) in report.ranked() {
        let level = match finding.confidence {
            _ if blocks => "error",
            Confidence::Low => "notice",
            _ => "warning",
        };
        let title = format!("tensorguard: {} ({})", finding.rule, finding.confidence);
        commands.push((
            level,
            command(level, Some((&finding.at.file.path, finding.at.line())), &title, &wording::explanation(finding)),
        ));
    }
    let level = if report.allow_incomplete { "warning" } else { "error" };
    for skipped in report.unreviewed() {
        commands.push((
            level,
            command(
                level,
                Some((&skipped.path, skipped.line.unwrap_or(1))),
                "tensorguard: incomplete",
                &skipped.reason,
            ),
        ));
    }
    if report.review.coverage.files == 0 {
        commands.push(("notice", command("notice", None, "tensorguard", report.verdict().trim_end())));
    }
    let of_level = |level| commands.iter().filter(move |command| command.0 == level).take(SHOWN_OF_EACH_LEVEL);
    let shown: Vec<&str> =
        ["error", "warning", "notice"].into_iter().flat_map(of_level).map(|command| command.1.as_str()).collect();
    let rest = match commands.len() - shown.len() {
        0 => String::new(),
        count => format!("{count} more have no annotation, as a step shows {SHOWN_OF_EACH_LEVEL} of each level.\n"),
    };
    format!("{}{}{rest}", shown.concat(), anstream::adapter::strip_str(&text::render(report)))
}

pub fn failure(error: &Error) -> String {
    command("error", None, "tensorguard could not run", &error.one_line())
}
