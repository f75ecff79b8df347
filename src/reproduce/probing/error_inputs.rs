//! Adds a failing call to the `ErrorInput`s of its operator's `OpInfo`, in PyTorch's table of tests.

use super::failure::Failure;
use crate::base::source::{Edit, SourceFile, Span, identifiers, mentions};
use crate::reproduce::candidate::{INDENT, indented};
use crate::reproduce::inject::Placement;
use crate::reproduce::sources::Sources;
use crate::syntax::outline::{Form, Outline, outline};

const KEY: &str = "error_inputs_func";
const EXPECTED: &str = r#"error_type=(RuntimeError, ValueError, IndexError), error_regex="^(?!.*INTERNAL ASSERT)""#;

struct Table<'s> {
    file: &'s SourceFile,
    outline: Outline,
    edits: Vec<Edit>,
    /// The functions that `edits` add, each with the position of its edit.
    added: Vec<(String, usize)>,
}

pub struct OpInfos<'s>(Vec<Table<'s>>);

impl<'s> OpInfos<'s> {
    pub fn new(sources: &'s Sources) -> Self {
        let is_table = |file: &&SourceFile| file.text.contains("\nop_db") && mentions(&file.text, "ErrorInput");
        let table = |file: &'s SourceFile| Table { file, outline: outline(&file.text), edits: vec![], added: vec![] };
        Self(sources.python().iter().filter(is_table).map(table).collect())
    }

    pub fn add(&mut self, failure: &Failure) -> Option<Placement> {
        let name = failure.public_name.as_ref().filter(|_| !failure.is_silent())?;
        let arguments = failure.call.trim_end().strip_prefix(&failure.operator)?;
        let code =
            format!("{}yield ErrorInput(\n{INDENT}SampleInput{arguments},\n{INDENT}{EXPECTED},\n)", failure.setup);
        self.0.iter_mut().find_map(|table| table.add(name, &format!("\n{}", indented(&code, INDENT))))
    }

    pub fn patch(&self) -> String {
        self.0.iter().filter(|table| !table.edits.is_empty()).map(|table| table.file.diff(&table.edits)).collect()
    }
}

impl Table<'_> {
    /// The span of the name in `OpInfo("name", ...)`, and that of all its arguments.
    fn entry(&self, name: &str) -> Option<(Span, Span)> {
        let (tokens, text) = (&self.outline.tokens, |span: &Span| self.file.slice(*span));
        let is_head = |it: &[Span]| {
            text(&it[0]).ends_with("Info") && text(&it[1]) == "(" && text(&it[2]).trim_matches(['"', '\'']) == name
        };
        let whole = |(at, head): (usize, &[Span])| {
            let mut depth = 0;
            let close = tokens[at + 1..].iter().find(|token| {
                depth += i32::from(text(token) == "(") - i32::from(text(token) == ")");
                depth == 0
            })?;
            Some((head[2], Span::new(head[2].start, close.start)))
        };
        let mut entries = tokens.windows(3).enumerate().filter(|(_, it)| is_head(it)).filter_map(whole);
        entries.find(|(_, all)| !mentions(text(all), "variant_test_name"))
    }

    fn add(&mut self, name: &str, code: &str) -> Option<Placement> {
        let (file, (head, all)) = (self.file, self.entry(name)?);
        let mut statements = self.outline.statements.iter();
        let own = match file.slice(all).split_once(&format!("{KEY}=")) {
            Some((_, rest)) => {
                // A function that several operators share is no place for a call of one of them.
                let function = identifiers(rest)
                    .next()
                    .filter(|it| identifiers(&file.text).filter(|word| word == it).count() == 2)?;
                let found =
                    statements.find(|it| matches!(&it.form, Form::Function { name, .. } if name == function))?;
                let edit = Edit::insert(file.whole_lines(found.span).end, code.to_owned());
                self.edits.push(edit.clone());
                vec![edit]
            }
            None => {
                let function = format!("error_inputs_{}", name.replace('.', "_"));
                let (line, table) = (file.whole_lines(head), statements.find(|it| it.span.contains(all))?);
                if mentions(&file.text, &function) || file.text[head.end..line.end].trim() != "," {
                    return None;
                }
                let start = file.text[..table.span.start].trim_end().len();
                let body = code.trim_start_matches('\n');
                let own = vec![
                    Edit::insert(
                        file.whole_lines(Span::new(start, start)).end,
                        format!("\n\ndef {function}(op_info, device, **kwargs):\n{body}"),
                    ),
                    Edit::insert(line.end, format!("{}{KEY}={function},\n", file.indent_at(line.end))),
                ];
                match self.added.iter().find(|(known, _)| *known == function) {
                    Some((_, at)) => self.edits[*at].text += code,
                    None => {
                        self.added.push((function, self.edits.len()));
                        self.edits.extend(own.clone());
                    }
                }
                own
            }
        };
        Some(Placement { path: file.path.clone(), class: None, patch: file.diff(&own) })
    }
}
