//! What a dry run would have sent.

use serde_json::{Value, json};

use super::{plural, printable};
use crate::llm::Prompt;

pub fn render(prompts: &[Prompt]) -> (String, Value) {
    let total: usize = prompts.iter().map(Prompt::tokens).sum();
    let show = |(index, prompt): (usize, &Prompt)| {
        // The margin keeps a line of source from passing for a command to a CI runner.
        let lines = printable(&format!("{}\n{}", prompt.system, prompt.user))
            .lines()
            .map(|line| format!("  | {line}\n"))
            .collect::<String>();
        format!("Prompt {} ({}), about {} tokens\n{lines}\n", index + 1, prompt.name, prompt.tokens())
    };
    let text = prompts.iter().enumerate().map(show).collect::<String>()
        + &format!(
            "Dry run: {}, about {total} tokens. Nothing was sent, and nothing was judged.\n",
            plural(prompts.len(), "prompt")
        );
    let entry = |prompt: &Prompt| json!({"template": prompt.name, "run": prompt.run, "tokens": prompt.tokens(), "system": prompt.system, "user": prompt.user});
    (text, json!({"dry_run": true, "tokens": total, "prompts": prompts.iter().map(entry).collect::<Value>()}))
}
