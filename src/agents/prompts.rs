//! Loads the prompt templates, and renders prompts that fit the model's context.

use std::path::Path;

use handlebars::{Handlebars, handlebars_helper};
use serde_json::Value;

use crate::base::error::{Error, Explain, Result};
use crate::base::source::shorten;
use crate::llm::{Answer, Prompt, Tool, Unanswered};

const TEMPLATES: [(&str, &str); 14] = [
    ("system", include_str!("../../prompts/system.hbs")),
    ("function", include_str!("../../prompts/function.hbs")),
    ("finding", include_str!("../../prompts/finding.hbs")),
    ("precedents", include_str!("../../prompts/precedents.hbs")),
    ("detect", include_str!("../../prompts/detect.hbs")),
    ("root_cause", include_str!("../../prompts/root_cause.hbs")),
    ("patch", include_str!("../../prompts/patch.hbs")),
    ("reproduce", include_str!("../../prompts/reproduce.hbs")),
    ("hunk", include_str!("../../prompts/hunk.hbs")),
    ("hunk_introduces", include_str!("../../prompts/hunk_introduces.hbs")),
    ("hunk_fixes", include_str!("../../prompts/hunk_fixes.hbs")),
    ("hunk_root_cause", include_str!("../../prompts/hunk_root_cause.hbs")),
    ("hunk_patch", include_str!("../../prompts/hunk_patch.hbs")),
    ("paper_system", include_str!("../../prompts/paper_system.hbs")),
];
/// To make a prompt fit, the commit message is halved until it is this short, and is then left out.
const MIN_MESSAGE_CHARS: usize = 200;

handlebars_helper!(fenced: |text: str| crate::base::source::fenced("", text));

pub struct Question {
    pub system: &'static str,
    pub template: &'static str,
    pub data: Value,
    pub schema: Value,
    pub tools: Vec<Tool>,
    pub run: u32,
    pub temperature: Option<f64>,
}

impl Question {
    pub fn new(template: &'static str, data: Value, schema: Value) -> Self {
        Self { system: "system", template, data, schema, tools: vec![], run: 1, temperature: None }
    }
}

pub struct Prompts(Handlebars<'static>);

impl Prompts {
    /// A file `NAME.hbs` in `overrides` replaces the template of that name.
    pub fn load(overrides: Option<&Path>) -> Result<Self> {
        let mut templates = Handlebars::new();
        templates.set_strict_mode(true);
        templates.register_escape_fn(handlebars::no_escape);
        templates.register_helper("fenced", Box::new(fenced));
        let built_in = TEMPLATES.map(|(name, text)| (name, text.to_owned()));
        for (name, text) in built_in.into_iter().chain(overrides.map(read_overrides).transpose()?.unwrap_or_default()) {
            // A checkout's line endings must not change the prompt, since that would change its key in the reply cache.
            let text = text.replace("\r\n", "\n");
            templates
                .register_template_string(name, text)
                .explain(format_args!("{name}.hbs is invalid"), "correct the template")?;
        }
        Ok(Self(templates))
    }

    /// Renders the prompt, dropping context until it fits in `max_prompt_tokens`. Also returns whether any was dropped.
    pub fn fit(&self, mut question: Question, max_prompt_tokens: usize) -> Answer<(Prompt, bool)> {
        let mut is_shortened = false;
        loop {
            let render = |name| {
                self.0
                    .render(name, &question.data)
                    .map_err(|error| Unanswered(format!("its prompt cannot be written: {error}")))
            };
            let (system, user) = (render(question.system)?, render(question.template)?);
            let prompt = Prompt {
                name: question.template,
                system,
                user,
                schema: question.schema.clone(),
                tools: question.tools.clone(),
                run: question.run,
                temperature: question.temperature,
            };
            if prompt.tokens() <= max_prompt_tokens {
                return Ok((prompt, is_shortened));
            }
            is_shortened = true;
            if !drop_some_context(&mut question.data) {
                let needed = prompt.tokens();
                return Err(Unanswered(format!(
                    "its prompt needs about {needed} tokens, and there is room for {max_prompt_tokens}; raise --context-size"
                )));
            }
        }
    }
}

/// Drops the least useful piece of context, and returns false if none is left. The code under review is never cut.
fn drop_some_context(data: &mut Value) -> bool {
    if ["helpers", "precedents"]
        .iter()
        .any(|list| data.get_mut(list).and_then(Value::as_array_mut).and_then(Vec::pop).is_some())
    {
        return true;
    }
    if let Some(message) = data["message"].as_str() {
        let length = message.chars().count();
        data["message"] = (length > MIN_MESSAGE_CHARS).then(|| shorten(message, length / 2)).into();
        return true;
    }
    let oldest_result =
        |data: &mut Value| Some(data.get_mut("results")?.as_array_mut().filter(|all| !all.is_empty())?.remove(0));
    data.get_mut("change").is_some_and(|change| !change.take().is_null()) || oldest_result(data).is_some()
}

fn read_overrides(folder: &Path) -> Result<Vec<(&'static str, String)>> {
    let remedy = format!(
        "give --prompts a folder with some of these, as NAME.hbs: {}",
        TEMPLATES.map(|(name, _)| name).join(", ")
    );
    let mut overrides = vec![];
    for entry in folder.read_dir().explain(format_args!("cannot read {}", folder.display()), &remedy)? {
        let path = entry.explain(format_args!("cannot read {}", folder.display()), &remedy)?.path();
        let file_name = path.file_name().unwrap_or_default().to_string_lossy();
        let Some(stem) = file_name.strip_suffix(".hbs").filter(|stem| !stem.starts_with('.')) else { continue };
        let known = TEMPLATES.iter().find(|(name, _)| *name == stem);
        let (name, _) =
            known.ok_or_else(|| Error::new(format!("there is no template `{stem}` to override"), &remedy))?;
        let failed = format!("cannot read {}", path.display());
        let text = crate::base::text::read_text(&path).explain(&failed, &remedy)?;
        overrides.push((*name, text));
    }
    if overrides.is_empty() {
        Err(Error::new(format!("{} has no templates", folder.display()), remedy))
    } else {
        Ok(overrides)
    }
}
