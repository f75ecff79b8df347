//! The names that a file mentions, declares and defines, found in one pass over its text.
//!
//! Parsing a whole repository takes a minute, and this takes a fraction of a second. The result is approximate,
//! so it only chooses the files that are worth parsing.

use std::hash::Hasher;

use rustc_hash::{FxHashSet, FxHasher};

use crate::base::source::{Language, identifiers};
use crate::change::paths::says_it_is_generated;
use crate::change::tree::file_name;

/// The hash of an identifier, or of the file name of an included header.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Name(u32);

impl Name {
    pub fn of(text: impl AsRef<[u8]>) -> Self {
        let mut hasher = FxHasher::default();
        hasher.write(text.as_ref());
        Self(hasher.finish() as u32)
    }
}

/// Each list is sorted.
pub struct Symbols {
    mentioned: Box<[Name]>,
    /// What is used like a free function: it is followed by `(` or `<`, and is no member.
    called: Box<[Name]>,
    /// Functions, classes, macros and constants, with or without a body.
    declared: Box<[Name]>,
    /// Those of `declared` that have a body here.
    defined: Box<[Name]>,
    /// The innermost namespaces around those definitions: `native` for `at::native`, but not `at`.
    namespaces: Box<[Name]>,
    /// The paths of its `#include` lines, one on each line.
    includes: Box<str>,
    pub is_generated: bool,
}

#[derive(Default)]
struct Found {
    mentioned: FxHashSet<Name>,
    declared: FxHashSet<Name>,
    defined: FxHashSet<Name>,
    called: FxHashSet<Name>,
    namespaces: FxHashSet<Name>,
    includes: String,
}

impl Symbols {
    pub fn of(text: &str, language: Language) -> Self {
        let found = match language {
            Language::Cpp => scan_cpp(text),
            Language::Python => scan_python(text),
        };
        let declared = found.declared.union(&found.defined).copied().collect();
        let [mentioned, called, declared, defined, namespaces] =
            [found.mentioned, found.called, declared, found.defined, found.namespaces].map(|names| {
                let mut names: Box<[Name]> = names.into_iter().collect();
                names.sort_unstable();
                names
            });
        let (includes, is_generated) = (found.includes.into(), says_it_is_generated(text));
        Self { mentioned, called, declared, defined, namespaces, includes, is_generated }
    }

    pub fn has_mention(&self, name: Name) -> bool {
        self.mentioned.binary_search(&name).is_ok()
    }

    pub fn has_declaration(&self, name: Name) -> bool {
        self.declared.binary_search(&name).is_ok()
    }

    pub fn has_definition(&self, name: Name) -> bool {
        self.defined.binary_search(&name).is_ok()
    }

    pub fn has_call(&self, name: Name) -> bool {
        self.called.binary_search(&name).is_ok()
    }

    pub fn opens_namespace(&self, name: Name) -> bool {
        self.namespaces.binary_search(&name).is_ok()
    }

    pub fn includes(&self) -> impl Iterator<Item = &str> {
        self.includes.lines()
    }

    pub fn declares_any(&self, names: &FxHashSet<Name>) -> bool {
        self.declared.iter().any(|name| names.contains(name))
    }
}

/// Only what stands at the left margin can be imported.
fn scan_python(text: &str) -> Found {
    let defined = text.lines().filter_map(|line| {
        let rest = ["def ", "async def ", "class "].iter().find_map(|keyword| line.strip_prefix(keyword))?;
        identifiers(rest).next().map(Name::of)
    });
    Found { mentioned: identifiers(text).map(Name::of).collect(), defined: defined.collect(), ..Found::default() }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

fn scan_cpp(text: &str) -> Found {
    let (bytes, mut at) = (text.as_bytes(), 0);
    let (mut found, mut scopes) = (Found::default(), Scopes::default());
    // Up to this offset the text is a preprocessor line, whose brackets say nothing about scopes.
    let mut directive_end = 0;
    let after = |from: usize, end: &str| text[from..].find(end).map_or(text.len(), |offset| from + offset + end.len());
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match (byte, bytes.get(at)) {
            (b' ' | b'\n' | b'\t' | b'\r', _) => {}
            _ if is_word_byte(byte) => {
                at += bytes[at..].iter().take_while(|byte| is_word_byte(**byte)).count();
                if !byte.is_ascii_digit() {
                    let name = Name::of(&bytes[start..at]);
                    found.mentioned.insert(name);
                    if matches!(bytes.get(at), Some(b'(' | b'<'))
                        && !matches!(bytes[..start], [.., b'.'] | [.., b'-', b'>'])
                    {
                        found.called.insert(name);
                    }
                    if start >= directive_end {
                        scopes.word(&bytes[start..at]);
                    }
                }
            }
            (b'/', Some(b'/')) => at = after(at, "\n"),
            (b'/', Some(b'*')) => at = after(at + 1, "*/"),
            (b'"', _) if bytes[..start].ends_with(b"R") => {
                let tag = bytes[at..].iter().take(17).position(|byte| *byte == b'(').unwrap_or(0);
                at = after(at, &format!("){}\"", &text[at..at + tag]));
            }
            // After a digit, it separates thousands.
            (b'\'', _) if bytes[..start].last().is_some_and(u8::is_ascii_hexdigit) => {}
            (b'"' | b'\'', _) => {
                // A kernel names the operator that it implements only in a string.
                if bytes[..start].ends_with(b"Name(") {
                    let length = bytes[at..].iter().take_while(|byte| is_word_byte(**byte)).count();
                    found.mentioned.insert(Name::of(&bytes[start..at + length]));
                }
                while let Some(inner) = bytes.get(at).filter(|inner| **inner != byte && **inner != b'\n') {
                    at += if *inner == b'\\' { 2 } else { 1 };
                }
                at += 1;
            }
            _ if start < directive_end => {}
            (b'#', _) => {
                directive_end = after(at, "\n");
                while directive_end < text.len()
                    && text[at..directive_end].trim_end_matches(['\n', '\r']).ends_with("\\")
                {
                    let next = after(directive_end, "\n");
                    let is_blank = text[directive_end..next].trim().is_empty();
                    directive_end = next;
                    if is_blank {
                        break;
                    }
                }
                if read_directive(&text[at..directive_end], &mut found) {
                    at = directive_end;
                }
            }
            (b':', Some(b':')) | (b'-', Some(b'>')) => {
                at += 1;
                scopes.qualifier();
            }
            _ => scopes.punctuation(byte, bytes[..start].ends_with(b"\n"), &mut found),
        }
    }
    found
}

/// Notes the header of an `#include` or the name of a `#define`. Tells whether the line holds nothing else of use.
fn read_directive(line: &str, found: &mut Found) -> bool {
    let mut words = identifiers(line);
    match words.next() {
        Some("include" | "import") => {
            if let Some(path) = line.split(['"', '<', '>']).nth(1) {
                found.mentioned.insert(Name::of(file_name(path)));
                found.includes.extend([path, "\n"]);
            }
            return true;
        }
        Some("define") => found.defined.extend(words.next().map(Name::of)),
        _ => {}
    }
    false
}

/// Follows the braces of a C++ file, and reads the declarations that stand outside function bodies.
#[derive(Default)]
struct Scopes<'t> {
    /// How many braces are open within the current function body or initialiser.
    body_depth: usize,
    /// The named namespace that was opened last.
    namespace: Option<Name>,
    head: Head<'t>,
}

/// What has been read of the current declaration, up to its `;` or `{`.
#[derive(Default)]
struct Head<'t> {
    parentheses: usize,
    angles: usize,
    /// The last word outside all brackets, and the word that qualified it, as in `Class::method`.
    last_word: Option<&'t [u8]>,
    qualifier: Option<&'t [u8]>,
    /// The words that a `(` follows. An annotation macro may come before the function's name.
    functions: Vec<Name>,
    is_namespace: bool,
    is_class: bool,
    is_constant: bool,
    /// The name is complete: base classes, member initialisers or a value follow.
    is_named: bool,
}

impl<'t> Scopes<'t> {
    fn word(&mut self, word: &'t [u8]) {
        let head = &mut self.head;
        if self.body_depth + head.parentheses + head.angles > 0 {
            return;
        }
        match word {
            b"namespace" => *head = Head { is_namespace: true, ..Head::default() },
            _ if head.is_named => {}
            b"class" | b"struct" | b"union" => *head = Head { is_class: true, ..Head::default() },
            b"constexpr" | b"const" => head.is_constant = true,
            b"final" => {}
            // A functor is called by the name of its class.
            b"operator" => {
                head.functions.push(Name::of(head.qualifier.unwrap_or(word)));
                head.is_named = true;
            }
            _ => (head.last_word, head.qualifier) = (Some(word), None),
        }
    }

    fn qualifier(&mut self) {
        if self.body_depth + self.head.parentheses + self.head.angles == 0 {
            self.head.qualifier = self.head.last_word;
        }
    }

    fn punctuation(&mut self, byte: u8, starts_line: bool, found: &mut Found) {
        let head = &mut self.head;
        match byte {
            // The arms of an `#if` can leave braces unbalanced. One in the first column closes a function in any style.
            b'}' if starts_line => (self.body_depth, *head) = (0, Head::default()),
            b'}' if self.body_depth > 0 => self.body_depth -= 1,
            b'{' if self.body_depth > 0 || head.parentheses > 0 => self.body_depth += 1,
            _ if self.body_depth > 0 => {}
            b'(' => {
                if head.parentheses + head.angles == 0 && !head.is_named {
                    head.functions.extend(head.last_word.take().map(Name::of));
                }
                head.parentheses += 1;
            }
            b')' => head.parentheses = head.parentheses.saturating_sub(1),
            b';' | b'}' => {
                found.declared.extend(head.functions.drain(..));
                *head = Head::default();
            }
            b'{' => {
                let class = head.last_word.filter(|_| head.is_class);
                let opens_scope = head.is_namespace || class.is_some() || head.last_word == Some(b"extern");
                match class {
                    Some(class) => drop(found.defined.insert(Name::of(class))),
                    None => found.defined.extend(head.functions.drain(..)),
                }
                match head.is_namespace {
                    true => self.namespace = head.last_word.map(Name::of).or(self.namespace),
                    false => found.namespaces.extend(self.namespace),
                }
                (self.body_depth, *head) = (usize::from(!opens_scope), Head::default());
            }
            _ if head.parentheses > 0 || head.is_named => {}
            b'<' => head.angles += 1,
            b'>' => head.angles = head.angles.saturating_sub(1),
            _ if head.angles > 0 => {}
            b':' if matches!(head.last_word, Some(b"public" | b"protected" | b"private")) => *head = Head::default(),
            b':' => head.is_named = true,
            b'=' => {
                let is_constant = head.is_constant && head.functions.is_empty();
                // Only the `kName` style is taken for a constant: any file may have a local `size` or `value`.
                found
                    .declared
                    .extend(head.last_word.filter(|word| is_constant && word.starts_with(b"k")).map(Name::of));
                head.is_named = true;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CPP: &str = r##"#include <lib/ops/Pool.h>
#define OPEN_LOOP(i) for (int i = 0; i < limit; i++) { \
  step(i);
namespace lib { extern "C" {
LIB_API void declared_only(const Tensor& t, std::function<void(int)> callback = {});
constexpr int kLanes = lanes_for(8);
template <class T, int N = 4>
class LIB_API Window final : public Base<T> {
   public:
    Window(int size) : size_(size) { setup(size); }
    bool operator<(const Window& other) const;
    virtual int stride() const = 0;
};
REGISTER(first, [](int x) { in_lambda(x); })
template <> void Fill<float>::operator()(int n) { /* in_comment(n); } */ log("in_string(}", '}', 1'000); }
LAUNCH_BOUNDS(256) __global__ void kernel(float* out) {
#if A
  if (a) {
#else
  if (b) {
#endif
    in_body(R"x(")} in_raw()x");
  }
}
struct Window<int>* make_window() { return inner(); }
}}
"##;

    #[test]
    fn declarations_are_told_from_calls_comments_and_strings() {
        let symbols = Symbols::of(CPP, Language::Cpp);
        let kind = |word: &str| match Name::of(word) {
            name if symbols.has_definition(name) => "defined",
            name if symbols.has_declaration(name) => "declared",
            name if symbols.has_mention(name) => "mentioned",
            _ => "absent",
        };
        for (expected, words) in [
            ("defined", "OPEN_LOOP Window Fill kernel make_window"),
            ("declared", "declared_only kLanes stride"),
            ("mentioned", "Pool.h step lanes_for Base size_ setup in_lambda log in_body inner callback"),
            ("absent", "ops in_comment in_string in_raw"),
        ] {
            words.split(' ').for_each(|word| assert_eq!(kind(word), expected, "{word}"));
        }
        assert_eq!(symbols.includes().collect::<Vec<_>>(), ["lib/ops/Pool.h"]);
        assert!(symbols.opens_namespace(Name::of("lib")));
        assert!(symbols.has_call(Name::of("inner")) && !symbols.has_call(Name::of("limit")));
    }

    #[test]
    fn damaged_text_is_scanned_to_its_end() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let mut text: Vec<char> = CPP.chars().take(random.usize(1..CPP.len())).collect();
            for _ in 0..8 {
                let at = random.usize(..text.len());
                text[at] = random.choice(['é', '"', '\'', '\\', '#', '(', '}', 'R', '*', '/', '\n']).unwrap();
            }
            let text = format!("int first();\n{}", String::from_iter(text));
            assert!(Symbols::of(&text, Language::Cpp).has_declaration(Name::of("first")), "{text}");
        }
    }
}
