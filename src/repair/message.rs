//! The error message of a new check: the operator, what it needs, and what it got.

use crate::base::source::{Language, replace_words};
use crate::library::dialect::MessageStyle;
use crate::program::{Callable, Program, Reach, with_callers};
use crate::rules::{Demand, Exemption, Placement, Quantity, Simple};

/// Each piece of text, and the value that is printed after it.
pub struct Message(Vec<(String, Option<String>)>);

impl Message {
    pub fn new(operator: &str, language: Language, placement: &Placement) -> Self {
        let (is_python, check) = (language == Language::Python, &placement.check);
        let condition = without_casts(&check.condition);
        let (need, prints) = match &check.simple {
            Some(simple) => sentence(simple, is_python),
            None => (format!("expected {}", condition.replace(" && ", " and ").replace(" || ", " or ")), true),
        };
        let mut text = if operator.is_empty() { need } else { format!("{operator}: {need}") };
        if let (Some(simple), [value]) = (&check.simple, &check.values[..]) {
            // A value that is exempt would contradict the message, and so would a check that allows another rank.
            let is_told =
                |it: &&Exemption| it.applies.contains(&format!("{value} == ")) || simple.quantity == Quantity::Rank;
            let named = if simple.quantity == Quantity::Value { &simple.subject } else { value };
            for (index, exemption) in placement.exemptions.iter().filter(is_told).enumerate() {
                let bare = exemption.applies.strip_prefix('(').and_then(|it| it.strip_suffix(')'));
                let case = bare.filter(|it| !it.contains(')')).unwrap_or(&exemption.applies);
                text += &format!(" {} {}", if index == 0 { "unless" } else { "or" }, case.replace(value, named));
            }
        }
        let mut pieces = vec![];
        // The values need no labels where they are the sides of one comparison.
        let sides = ["==", "!=", "<=", ">=", "<", ">"].iter().find_map(|it| condition.split_once(&format!(" {it} ")));
        let is_plain = |(left, right): (&str, &str)| {
            check.values == [left, right]
                || check.values == [left] && !right.contains(" && ") && !right.contains(" || ")
        };
        for (index, value) in check.values.iter().enumerate().filter(|_| prints) {
            text += if index == 0 { ", but got " } else { " and " };
            if check.simple.is_none() && !sides.is_some_and(is_plain) {
                text += &format!("{value} = ");
            }
            pieces.push((std::mem::take(&mut text), Some(value.clone())));
        }
        pieces.extend((!text.is_empty()).then_some((text, None)));
        Self(pieces)
    }

    /// Puts `to` for the word `from` in the text. The values that it prints stay as they are.
    pub fn rename(&mut self, from: &str, to: &str) {
        for (text, _) in self.0.iter_mut().filter(|_| from != to) {
            *text = replace_words(text, |word| (word == from).then(|| to.to_owned()));
        }
    }

    /// The message as the arguments of a check.
    pub fn written(&self, style: MessageStyle) -> String {
        let parts = |value: &dyn Fn(&str) -> String| -> Vec<String> {
            let both = |(text, it): &(String, Option<String>)| [Some(quoted(text)), it.as_deref().map(value)];
            self.0.iter().flat_map(both).flatten().collect()
        };
        let format = |text: &dyn Fn(&str) -> String, field: &dyn Fn(&str) -> String| {
            let both = |(own, it): &(String, Option<String>)| text(own) + &it.as_deref().map(field).unwrap_or_default();
            quoted(&self.0.iter().map(both).collect::<String>())
        };
        let values = || self.0.iter().filter_map(|(_, value)| value.as_deref());
        match style {
            MessageStyle::Arguments => parts(&str::to_owned).join(", "),
            MessageStyle::Stream => parts(&str::to_owned).join(" << "),
            MessageStyle::Concatenated => parts(&|value| format!("std::to_string({value})")).join(" + "),
            MessageStyle::Printf => {
                let cast = |value| format!(", static_cast<long long>({value})");
                format(&|text| text.replace('%', "%%"), &|_| "%lld".into()) + &values().map(cast).collect::<String>()
            }
            MessageStyle::Interpolated if values().next().is_none() => self.literal(),
            MessageStyle::Interpolated => {
                let text = |text: &str| text.replace('{', "{{").replace('}', "}}");
                "f".to_owned() + &format(&text, &|value| format!("{{{}}}", value.replace('"', "'")))
            }
        }
    }

    /// One string, which leaves out the values.
    pub fn literal(&self) -> String {
        quoted(self.0.first().and_then(|(text, _)| text.split(", but got ").next()).unwrap_or_default())
    }
}

/// A kernel often takes an argument as `input_` or `input_r`, and keeps the operator's name for a converted copy.
pub fn argument_name<'n>(program: &Program, parameter: &'n str) -> &'n str {
    let stem = ["_", "_r", "_t"].iter().find_map(|suffix| parameter.strip_suffix(suffix));
    stem.filter(|stem| program.registry.as_ref().is_some_and(|registry| registry.has_argument(stem)))
        .unwrap_or(parameter)
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// What is asked, and whether the value would tell the user more than that it was not so.
fn sentence(simple: &Simple, is_python: bool) -> (String, bool) {
    let counted = |count: i64, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let (need, prints) = match (simple.quantity, simple.demand) {
        (_, Demand::Is(kind)) => (format!("be {kind}"), false),
        (_, Demand::Present) if is_python => ("not be None".to_owned(), false),
        (_, Demand::Present) => ("be given".to_owned(), false),
        (Quantity::Rank, Demand::Exactly(rank)) => (format!("have {}", counted(rank, "dimension")), true),
        (Quantity::Rank, Demand::AtLeast(rank)) => (format!("have at least {}", counted(rank, "dimension")), true),
        (Quantity::Rank, Demand::NonZero) => ("have at least 1 dimension".to_owned(), true),
        (Quantity::Length, Demand::AtLeast(1) | Demand::NonZero) => ("not be empty".to_owned(), false),
        (Quantity::Length, Demand::Exactly(count)) => (format!("have exactly {}", counted(count, "element")), true),
        (Quantity::Length, Demand::AtLeast(count)) => (format!("have at least {}", counted(count, "element")), true),
        (Quantity::Value, Demand::AtLeast(0)) => ("be non-negative".to_owned(), true),
        (Quantity::Value, Demand::AtLeast(1)) => ("be positive".to_owned(), true),
        (Quantity::Value, Demand::AtLeast(least)) => (format!("be at least {least}"), true),
        (Quantity::Value, Demand::Exactly(value)) => (format!("be {value}"), true),
        (Quantity::Value, Demand::NonZero) => ("not be zero".to_owned(), false),
    };
    (format!("{} must {need}", simple.subject), prints)
}

/// The casts that keep a comparison signed mean nothing to a user.
fn without_casts(condition: &str) -> String {
    let Some((before, rest)) = condition.split_once("static_cast<int64_t>(") else { return condition.to_owned() };
    let mut depth = 1;
    let close = rest.find(|c| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        depth == 0
    });
    close.map_or(condition.to_owned(), |at| without_casts(&format!("{before}{}{}", &rest[..at], &rest[at + 1..])))
}

/// The operator that a function implements.
#[derive(Clone, Copy)]
pub struct Operator<'p> {
    /// What a user calls it: `pool` for `pool_out_cpu`, `Pool` for `PoolOp::Compute`. It is empty if a message needs none.
    pub name: &'p str,
    /// The library's declarations show that this is only a helper's name.
    pub is_helper: bool,
}

impl<'p> Operator<'p> {
    pub fn of(program: &'p Program, callable: Callable<'p>) -> Self {
        let own = Self::by_name(program, callable);
        own.is_helper.then(|| Self::of_all_callers(program, callable)).flatten().unwrap_or(own)
    }

    fn by_name(program: &'p Program, callable: Callable<'p>) -> Self {
        let (function, registry) = (callable.function, program.declarations());
        let declared = registry.filter(|_| function.class.is_none()).and_then(|it| it.schema_of(&function.name));
        match (declared, &callable.operators()[..]) {
            (Some(schema), _) => Self { name: schema.name(), is_helper: false },
            (None, [only]) => Self { name: only, is_helper: false },
            (None, registered) => {
                let name = without_suffixes(callable);
                let is_helper = registry.is_some_and(|registry| match function.class {
                    Some(_) => registered.is_empty() && registry.operators_named_for(name).is_empty(),
                    None => !registry.has_operator(name) && program.reach(callable) == Reach::Internal,
                });
                // The framework adds the operator's name to an error of a kernel, whichever operators share it.
                let is_kernel = callable.unit.dialect.names.entries.has(&function.name)
                    && function.class.as_ref().is_some_and(|class| class.ends_with("Op"));
                if is_helper && is_kernel { Self { name: "", is_helper: false } } else { Self { name, is_helper } }
            }
        }
    }

    /// The name as the messages of `callable` spell it, if they begin with it.
    pub fn as_spelt_in(self, callable: Callable<'p>) -> &'p str {
        let bare = self.name.trim_matches('_');
        let mut prefixes = callable.text().split('"').skip(1).filter_map(|text| Some(text.split_once(": ")?.0));
        prefixes.find(|prefix| prefix.trim_matches(['_', '(', ')']) == bare && !bare.is_empty()).unwrap_or(self.name)
    }

    /// A helper belongs to an operator if every way to it begins there. One in a header has callers that are out of sight.
    fn of_all_callers(program: &'p Program, helper: Callable<'p>) -> Option<Self> {
        let (entries, helpers): (Vec<Callable>, Vec<_>) =
            with_callers(program, &[helper]).into_iter().partition(|it| program.reach(*it) == Reach::Entry);
        let is_local = helpers.iter().all(|it| !it.unit.file.path.ends_with('h'));
        let mut operators = entries.into_iter().map(|entry| Self::by_name(program, entry));
        let first = operators.next().filter(|_| is_local)?;
        operators.all(|other| other.name.trim_end_matches('_') == first.name.trim_end_matches('_')).then_some(first)
    }
}

fn without_suffixes(callable: Callable<'_>) -> &str {
    let (function, names) = (callable.function, &callable.unit.dialect.names);
    let mut name = function.class.as_deref().unwrap_or(&function.name);
    if function.class.is_some() {
        let shorter = |name: &'_ str| {
            ["Base", "Op", "Kernel", "Functor", "Gpu", "GPU", "Cpu", "CPU"]
                .iter()
                .find_map(|it| Some(name.strip_suffix(it)?.len()))
        };
        while let Some(length) = shorter(name).filter(|length| *length > 0) {
            name = &name[..length];
        }
    }
    while let Some((head, last)) = name.trim_end_matches('_').rsplit_once('_').filter(|(head, _)| head.len() > 1)
        && (names.backends.has(last) || names.implementation_suffixes.has(last))
    {
        name = head;
    }
    name
}
