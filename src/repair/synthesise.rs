//! Writes the missing check in the idiom of the file.

use crate::base::source::{Edit, Language, SourceFile, Span, glob_matches};
use crate::library::dialect::{FixTemplate, MessageStyle};
use crate::program::Program;
use crate::rules::{Candidate, GuardPlan, Placement, Remedy};
use crate::syntax::ir::Function;

const LINE_WIDTH: usize = 80;
/// Placements further out than this are rarely right, and each costs a new analysis.
const MAX_PLACEMENTS: usize = 4;

/// Patches to try, best first.
pub fn candidates(program: &Program, candidate: &Candidate) -> Vec<Vec<Edit>> {
    let unit = program.target();
    let function = unit.module.functions.iter().find(|function| function.span == candidate.finding.function_span);
    let mut candidates = vec![];
    for remedy in &candidate.remedies {
        match (remedy, function) {
            (Remedy::Rewrite(edits), _) => candidates.push(edits.clone()),
            (Remedy::Guard(plan), Some(function)) if !function.on_device => {
                candidates.extend(plan.extends.clone());
                let writer = Writer { file: &unit.file, language: unit.dialect.language, function, plan };
                let insertion =
                    |placement| unit.dialect.fixes.iter().find_map(|template| writer.insertion(template, placement));
                candidates
                    .extend(plan.placements.iter().filter_map(insertion).take(MAX_PLACEMENTS).map(|edit| vec![edit]));
            }
            (Remedy::Guard(_), _) => {}
        }
    }
    candidates
}

struct Writer<'a> {
    file: &'a SourceFile,
    language: Language,
    function: &'a Function,
    plan: &'a GuardPlan,
}

impl Writer<'_> {
    fn insertion(&self, template: &FixTemplate, placement: &Placement) -> Option<Edit> {
        let any_matches = |patterns: &[String], text: &str| {
            patterns.iter().any(|pattern| {
                glob_matches(pattern, text) || pattern.strip_suffix('*').is_some_and(|head| glob_matches(head, text))
            })
        };
        let can_leave = template.returns.is_empty()
            || !placement.in_lambda && any_matches(&template.returns, &self.function.returns);
        if !can_leave || !template.file_has.iter().all(|text| self.file.text.contains(text)) {
            return None;
        }
        let named = || self.function.params.iter().filter(|param| !param.name.is_empty());
        let context = match template.context.is_empty() {
            true => "",
            false => &named().find(|param| any_matches(&template.context, &param.ty))?.name,
        };
        let done = named().find(|param| param.ty.contains("DoneCallback")).map(|param| &param.name);
        let (indent, step) = (self.file.indent_at(placement.before), self.indent_step());
        let (message, literal) = self.message(template.message);
        let fill = |line: &str| {
            let mut text = String::new();
            // One pass, so that braces in the source text are never taken for placeholders.
            for (index, piece) in line.split('{').enumerate() {
                let value = |name: &str| match name {
                    "condition" => Some(placement.condition.clone()),
                    "negated" => Some(placement.negated.clone()),
                    "message" => Some(message.clone()),
                    "literal" => Some(literal.clone()),
                    "context" => Some(context.to_owned()),
                    "indent" => Some(step.clone()),
                    "async" => Some(done.map_or("", |_| "_ASYNC").to_owned()),
                    "done" => Some(done.map_or(String::new(), |done| format!(", {done}"))),
                    "last_param" => named().next_back().map(|param| param.name.clone()),
                    _ => None,
                };
                match piece.split_once('}').and_then(|(name, rest)| Some(value(name)? + rest)) {
                    Some(filled) if index > 0 => text += &filled,
                    _ => text += &format!("{}{piece}", if index > 0 { "{" } else { "" }),
                }
            }
            wrap(&format!("{indent}{text}"), &step) + "\n"
        };
        Some(Edit::insert(self.line_before_comments(placement.before), template.text.lines().map(fill).collect()))
    }

    /// The start of the statement's line, or of the comment that introduces it.
    fn line_before_comments(&self, offset: usize) -> usize {
        let marker = if self.language == Language::Python { "#" } else { "//" };
        let start = self.file.whole_lines(Span::new(offset, offset)).start;
        let comments = self.file.text[..start]
            .split_inclusive('\n')
            .rev()
            .take_while(|line| line.trim_start().starts_with(marker));
        start - comments.map(str::len).sum::<usize>()
    }

    fn indent_step(&self) -> String {
        let outer = self.file.indent_at(self.function.span.start);
        let inner = self.function.body.last().map_or("", |stmt| self.file.indent_at(stmt.span.start));
        inner.strip_prefix(outer).filter(|step| !step.is_empty()).unwrap_or("  ").to_owned()
    }

    /// The message's arguments, which print the offending values, and a plain literal without them.
    fn message(&self, style: MessageStyle) -> (String, String) {
        let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
        let plain = self.plan.condition.replace("static_cast<int64_t>", "");
        let expected = format!("expected {}", escape(&plain));
        let values = &self.plan.values;
        let label = |index: usize| match (index, values.len()) {
            (0, 1) if plain.starts_with(&values[0]) => ", but got ".to_owned(),
            (0, _) => format!(", but got {} = ", escape(&values[0])),
            _ => format!(", {} = ", escape(&values[index])),
        };
        let pieces = |join: &dyn Fn(String, &str) -> String| {
            (0..values.len()).map(|index| join(label(index), &values[index])).collect::<String>()
        };
        let streamed = |separator: &str| {
            let text = format!(
                "\"{expected}{}\"",
                pieces(&|label, value| format!("{label}\"{separator}{value}{separator}\""))
            );
            text.strip_suffix(&format!("{separator}\"\"")).map_or(text.clone(), str::to_owned)
        };
        let message = match style {
            MessageStyle::Arguments => streamed(", "),
            MessageStyle::Stream => streamed(" << "),
            MessageStyle::Printf => {
                let format = expected.replace('%', "%%") + &pieces(&|label, _| label.replace('%', "%%") + "%lld");
                format!("\"{format}\"{}", pieces(&|_, value| format!(", static_cast<long long>({value})")))
            }
            MessageStyle::Interpolated if values.is_empty() => format!("\"{expected}\""),
            MessageStyle::Interpolated => {
                let braces = |text: String| text.replace('{', "{{").replace('}', "}}");
                format!(
                    "f\"{}{}\"",
                    braces(expected.clone()),
                    pieces(&|label, value| format!("{}{{{}}}", braces(label), value.replace('"', "'")))
                )
            }
        };
        (message, format!("\"{expected}\""))
    }
}

/// Breaks a long call after its opening parenthesis and between its arguments.
fn wrap(line: &str, step: &str) -> String {
    let code = crate::syntax::blank_literals(line, Language::Cpp);
    let is_call = line.ends_with([')', ';']) && !line.contains(") << ");
    let Some(open) = code.iter().position(|&byte| byte == b'(').filter(|_| line.len() > LINE_WIDTH && is_call) else {
        return line.to_owned();
    };
    let own_indent = &line[..line.len() - line.trim_start().len()];
    let indent = format!("{own_indent}{}", if step.len() == 2 { "    " } else { step });
    let (mut depth, mut start, mut arguments) = (0, open + 1, vec![]);
    for (at, byte) in code.iter().enumerate().skip(open) {
        depth += i32::from(b"([".contains(byte)) - i32::from(b")]".contains(byte));
        if depth == 1 && *byte == b',' {
            arguments.push(line[start..=at].trim());
            start = at + 1;
        }
    }
    arguments.push(line[start..].trim());
    let mut lines: Vec<String> = vec![];
    for argument in arguments {
        match lines.last_mut() {
            Some(last) if last.len() + 1 + argument.len() <= LINE_WIDTH => *last += &format!(" {argument}"),
            _ => lines.push(format!("{indent}{argument}")),
        }
    }
    let lines: Vec<String> = lines.iter().map(|line| wrap(line, step)).collect();
    format!("{}\n{}", &line[..=open], lines.join("\n"))
}
