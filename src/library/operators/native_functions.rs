//! PyTorch's `native_functions.yaml`: each operator's schema, and its kernel for each backend.

use std::fmt;

use yaml_rust2::parser::{Event, Parser};

use super::schema::Schema;
use crate::base::source::identifiers;

#[derive(Debug, Clone, Default)]
pub struct NativeFunction {
    pub schema: Schema,
    /// `None` if the entry has no dispatch table. Its kernel then has the operator's own name.
    pub dispatch: Option<Vec<Dispatch>>,
    /// The full name of the `out` overload whose kernel implements this operator.
    pub structured_delegate: Option<String>,
    /// It is such an overload itself.
    pub is_structured: bool,
    /// No code is generated to compare the devices of its tensors.
    pub skips_device_check: bool,
}

impl NativeFunction {
    /// The kernel that dense tensors on `backend`, such as `CPU`, get.
    pub fn kernel(&self, backend: &str) -> Option<&str> {
        let row = |is_key: &dyn Fn(&str) -> bool| {
            self.dispatch.iter().flatten().find(|row| identifiers(&row.keys).any(is_key))
        };
        let found = row(&|key| key == backend).or_else(|| row(&|key| key.starts_with("CompositeExplicit")));
        found.map(|row| row.kernel.as_str())
    }
}

#[derive(Debug, Clone)]
pub struct Dispatch {
    /// As written, such as `CPU, CUDA`.
    pub keys: String,
    /// Without its namespace.
    pub kernel: String,
}

#[derive(Debug, Default)]
pub struct Table {
    pub functions: Vec<NativeFunction>,
    pub malformed: Vec<Malformed>,
}

/// An entry that was left out.
#[derive(Debug)]
pub struct Malformed {
    pub line: usize,
    pub reason: String,
}

impl fmt::Display for Malformed {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (line, reason) = (self.line, self.reason.escape_debug());
        write!(out, "the operator at line {line} of native_functions.yaml is ignored ({reason}); correct its YAML")
    }
}

pub fn parse(text: &str) -> Table {
    let text = text.trim_start_matches('\u{feff}');
    if let Ok(functions) = functions(text) {
        return Table { functions, malformed: vec![] };
    }
    // A mistake in one entry, such as a merge conflict, must not hide the other operators.
    let (mut table, mut start, mut line) = (Table::default(), 0, 1);
    for end in text.match_indices("\n- ").map(|(at, _)| at + 1).chain([text.len()]) {
        let entry = &text[std::mem::replace(&mut start, end)..end];
        match functions(entry) {
            Ok(functions) => table.functions.extend(functions),
            Err(reason) => table.malformed.push(Malformed { line, reason }),
        }
        line += entry.matches('\n').count();
    }
    table
}

/// A collection that the parser is inside.
enum Open {
    Sequence,
    /// With the key whose value comes next, once that key has been read.
    Mapping(Option<String>),
}

/// Reads the parser's events. Its document loader would recurse without a limit, and expand aliases without one.
fn functions(text: &str) -> Result<Vec<NativeFunction>, String> {
    let (mut parser, mut open) = (Parser::new_from_str(text), vec![]);
    let (mut functions, mut function) = (vec![], NativeFunction::default());
    loop {
        let (event, _) = parser.next_token().map_err(|error| error.info().to_owned())?;
        let ends_value = matches!(event, Event::Scalar(..) | Event::SequenceEnd | Event::MappingEnd);
        match (event, &mut open[..]) {
            (Event::StreamEnd, _) => return Ok(functions),
            (Event::Alias(_), _) => return Err("aliases are not supported".into()),
            (Event::Scalar(text, ..), []) if text.is_empty() => {}
            (Event::Scalar(..) | Event::MappingStart(..), []) | (Event::Scalar(..) | Event::SequenceStart(..), [_]) => {
                return Err("expected `- func:`".into());
            }
            (Event::Scalar(text, ..), [.., Open::Mapping(key @ None)]) => {
                *key = Some(text);
                continue;
            }
            (Event::Scalar(text, ..), [_, Open::Mapping(Some(field))]) => match field.as_str() {
                "func" => function.schema = Schema::parse(&text),
                "device_check" => function.skips_device_check = text == "NoCheck",
                "structured" => function.is_structured = text == "True",
                "structured_delegate" => function.structured_delegate = Some(text),
                _ => {}
            },
            (Event::Scalar(text, ..), [_, Open::Mapping(Some(field)), Open::Mapping(Some(keys))])
                if field == "dispatch" =>
            {
                let row = |kernel: &str| Dispatch { keys: std::mem::take(keys), kernel: kernel.to_owned() };
                function.dispatch.get_or_insert_default().extend(identifiers(&text).last().map(row));
            }
            (Event::MappingStart(..), outer) => {
                if matches!(outer, [_, Open::Mapping(Some(field))] if field == "dispatch") {
                    function.dispatch.get_or_insert_default();
                }
                open.push(Open::Mapping(None));
            }
            (Event::SequenceStart(..), _) => open.push(Open::Sequence),
            (Event::MappingEnd, [_, _]) if function.schema.full_name.is_empty() => {
                return Err("it has no `func`".into());
            }
            (Event::MappingEnd | Event::SequenceEnd, all) => {
                functions.extend((all.len() == 2).then(|| std::mem::take(&mut function)));
                open.pop();
            }
            _ => {}
        }
        if let (true, Some(Open::Mapping(key))) = (ends_value, open.last_mut()) {
            *key = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "- func: a(Tensor self) -> Tensor\n  tags: [core]\n  dispatch: # why\n    CPU, CUDA: native::a_any\n\n\
                         # - func: gone() -> ()\n- func: b.out() -> ()\n  dispatch: {}\n\
                         - func: b() -> ()\n  structured_delegate: b.out\n";
    const READ: [&str; 3] = ["a [CPU, CUDA: a_any]", "b.out []", "b -> b.out"];

    fn read(text: &str) -> (Vec<String>, Vec<usize>) {
        let table = parse(text);
        let describe = |it: &NativeFunction| {
            let rows =
                |rows: &Vec<Dispatch>| Vec::from_iter(rows.iter().map(|it| format!("{}: {}", it.keys, it.kernel)));
            let dispatch = it.dispatch.as_ref().map_or(String::new(), |it| format!(" [{}]", rows(it).join("; ")));
            let delegate = it.structured_delegate.as_ref().map_or(String::new(), |name| format!(" -> {name}"));
            format!("{}{dispatch}{delegate}", it.schema.full_name)
        };
        (table.functions.iter().map(describe).collect(), table.malformed.iter().map(|it| it.line).collect())
    }

    #[test]
    fn how_the_file_was_saved_changes_nothing() {
        let restyled = TABLE.replace("# why\n    CPU, CUDA: native::a_any", "{'CPU, CUDA': \"a_any\"}");
        let indented = format!("---\n  {}", TABLE.replace('\n', "\n  "));
        for text in [TABLE.to_owned(), TABLE.replace('\n', "\r\n"), format!("\u{feff}{TABLE}"), restyled, indented] {
            assert_eq!(read(&text), (READ.map(String::from).to_vec(), vec![]), "{text}");
        }
        assert_eq!(read("# No operators yet.\n"), (vec![], vec![]));
    }

    #[test]
    fn a_malformed_entry_is_reported_and_the_others_are_read() {
        let nested = "- ".repeat(100_000);
        for bad in ["- func: x()\n<<<<<<< HEAD\n", "- func: 'x(\n", "- func: *x\n", "- fun: x()\n", "- x\n", &nested] {
            let text = TABLE.replace("- func: b.out", &format!("{}\n- func: b.out", bad.trim_end()));
            assert_eq!(read(&text), (READ.map(String::from).to_vec(), vec![7]), "{bad:.40}");
        }
        assert_eq!(read("<html>"), (vec![], vec![1]));
    }
}
