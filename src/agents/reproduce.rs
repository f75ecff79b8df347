//! The test-writing agent: writes one candidate test for a bug report.

use serde::Deserialize;
use serde_json::json;

use super::prompts::Question;
use super::schema::{object, text};
use super::{Agents, Answer, Unanswered};
use crate::base::source::shorten;

/// Tests are ranked by how many samples agree, which means nothing if all samples are the same.
const TEMPERATURE: f64 = 0.7;
const MAX_CHARS: usize = 3000;
const MAX_REPORT_CHARS: usize = 8000;
const MAX_TRACE_LINES: usize = 30;

#[derive(Deserialize)]
struct Reply {
    test: String,
}

/// The stack trace goes into the prompt separately, because it often comes last in a report that has to be cut.
fn stack_trace(report: &str) -> Option<String> {
    let is_start = |line: &&str| {
        ["Traceback (most recent", "Fatal Python error", "#0 ", "frame #0"]
            .iter()
            .any(|it| line.trim_start().starts_with(it))
    };
    let lines = report.lines().skip_while(|line| !is_start(line)).take_while(|line| !line.starts_with("```"));
    let trace = lines.take(MAX_TRACE_LINES).map(|line| shorten(line, 200)).collect::<Vec<_>>().join("\n");
    Some(trace).filter(|trace| !trace.is_empty())
}

impl Agents {
    pub async fn write_test(&self, report: &str, run: u32) -> Answer<String> {
        let data = json!({"message": shorten(report, MAX_REPORT_CHARS), "trace": stack_trace(report)});
        let question = Question::new("reproduce", data, object(json!({"test": text(MAX_CHARS)})));
        let Reply { test } = self.ask(Question { run, temperature: Some(TEMPERATURE), ..question }).await?;
        let code: String =
            test.lines().filter(|line| !line.starts_with("```")).map(|line| format!("{line}\n")).collect();
        if code.trim().is_empty() { Err(Unanswered("its test is empty".into())) } else { Ok(code) }
    }
}
