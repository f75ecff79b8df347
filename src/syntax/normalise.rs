//! Code without its comments and layout.

use super::mask::blank_literals;
use crate::base::source::Language;

/// Strings are kept as they are. In Python, so is each statement's indentation, relative to the first.
pub fn normalise(text: &str, language: Language) -> String {
    let (code, mut kept) = (blank_literals(text, language), Vec::new());
    let (mut quote, mut depth, mut column, mut margin) = (None, 0_usize, Some(0), None);
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let (mut previous, mut in_directive) = (b'\n', false);
    for (byte, original) in code.into_iter().zip(text.bytes()) {
        let follows_space = std::mem::replace(&mut previous, byte).is_ascii_whitespace();
        match (quote, byte) {
            (Some(open), _) => {
                quote = quote.filter(|_| byte != open);
                kept.push(original);
            }
            (None, b'\n') if std::mem::take(&mut in_directive) => kept.push(byte),
            (None, b'\n') => column = (depth == 0).then_some(0),
            (None, _) if byte.is_ascii_whitespace() => column = column.map(|column: isize| column + 1),
            (None, _) => {
                if let Some(column) = column.take().filter(|_| language == Language::Python) {
                    let first = *margin.get_or_insert(column);
                    kept.push(b'\n');
                    kept.extend(std::iter::repeat_n(if column < first { b'\t' } else { b' ' }, column.abs_diff(first)));
                }
                if follows_space && is_word(&byte) && kept.last().is_some_and(is_word) {
                    kept.push(b' ');
                }
                in_directive |= byte == b'#';
                depth =
                    (depth + usize::from(b"([{".contains(&byte))).saturating_sub(usize::from(b")]}".contains(&byte)));
                quote = b"\"'".contains(&byte).then_some(byte);
                kept.push(byte);
            }
        }
    }
    String::from_utf8_lossy(&kept).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_and_comments_go_and_meaning_stays() {
        let cpp = |text| normalise(text, Language::Cpp);
        assert_eq!(cpp("f(a,\n  \"x y\"); // why\r\n"), cpp("/* so */ f( a, \"x y\" );"));
        assert_ne!(cpp("f(\"x y\");"), cpp("f(\"xy\");"));
        assert_ne!(cpp("#ifdef A\nh();\n#endif"), cpp("#ifdef A h(); #endif"));
        let python = |text| normalise(text, Language::Python);
        assert_ne!(python("if not x: f()"), python("if notx: f()"));
        assert_eq!(python("  if a:  # why\n    f(1,\n      2)\n"), python("if a:\n\n  f(1, 2)"));
        assert_ne!(python("if a:\n  f()\n  g()\n"), python("if a:\n  f()\ng()\n"));
    }
}
