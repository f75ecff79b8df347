//! The check macros and functions that a project names in its configuration.

use crate::base::source::{identifiers, is_word_char};
use crate::syntax::ir::{ExprKind, StmtKind};
use crate::syntax::parse_statements;

const FORM: &str = "write NAME, or NAME(PARAMETERS): CONDITION, as in `MY_CHECK_GT(a, b): a > b`";
const MAX_CHARS: usize = 300;

#[derive(Clone, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct OwnCheck {
    pub(super) signature: String,
    pub(super) condition: String,
}

impl TryFrom<String> for OwnCheck {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let whole = if text.contains('(') { text.clone() } else { format!("{text}(c): c") };
        let read = || {
            let (signature, condition) = whole.split_once("):").filter(|_| text.len() <= MAX_CHARS)?;
            let (name, parameters) = signature.split_once('(')?;
            let [statement] = &parse_statements(condition.trim())?[..] else { return None };
            let StmtKind::Expr(test) = &statement.kind else { return None };
            let is_foreign = test.any(|part| match &part.kind {
                ExprKind::Name(used) => identifiers(parameters).all(|parameter| parameter != used),
                other => {
                    !matches!(other, ExprKind::Int(_) | ExprKind::Null | ExprKind::Unary(..) | ExprKind::Binary(..))
                }
            });
            let is_name = name.contains(is_word_char) && name.chars().all(|c| is_word_char(c) || ":*".contains(c));
            (is_name && !is_foreign)
                .then(|| Self { signature: format!("{signature})"), condition: condition.trim().to_owned() })
        };
        read().ok_or_else(|| format!("\"{text}\" is no check; {FORM}"))
    }
}
