//! What a dry run would have sent.

use serde_json::{Value, json};

use super::{plural, printable};
use crate::llm::Prompt;

pub fn render(prompts: &[Prompt], failures: &[String]) -> (String, Value) {
    let total: usize = prompts.iter().map(Prompt::tokens).sum();
    let show = |(index, prompt): (usize, &Prompt)| {
        // Without the margin, a CI runner could read a line of source as a command.
        let lines = printable(&format!("{}\n{}", prompt.system, prompt.user))
            .lines()
            .map(|line| format!("  | {line}\n"))
            .collect::<String>();
        format!("Prompt {} ({}), about {} tokens\n{lines}\n", index + 1, prompt.name, prompt.tokens())
    };
    let lost = failures.first().map(|why| {
        printable(&format!("INCOMPLETE: {} could not be made. The first: {why}\n", plural(failures.len(), "prompt")))
    });
    let text = prompts.iter().enumerate().map(show).collect::<String>()
        + &lost.unwrap_or_default()
        + &format!(
            "Dry run: {}, about {total} tokens, without those that only a reply would lead to. Nothing was sent or judged.\n",
            plural(prompts.len(), "prompt")
        );
    let entry = |prompt: &Prompt| json!({"template": prompt.name, "run": prompt.run, "tokens": prompt.tokens(), "system": prompt.system, "user": prompt.user});
    (
        text,
        json!({"dry_run": true, "tokens": total, "failures": failures, "prompts": prompts.iter().map(entry).collect::<Value>()}),
    )
}
