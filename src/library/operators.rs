//! What a library's operator declarations say: which functions users call, and with what.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::base::source::{identifiers, mentions};
use crate::library::dialect::RegistryFormat;

#[derive(Default)]
pub struct Registry {
    entries: FxHashSet<String>,
    /// Operators that the library refuses to run any more.
    retired: FxHashSet<String>,
    /// For each attribute name: the operators that bound it, and the least value or length.
    minimums: FxHashMap<String, Vec<(String, i64)>>,
}

impl Registry {
    pub fn read(&mut self, text: &str, format: RegistryFormat) {
        match format {
            RegistryFormat::Signatures => self.read_signatures(text),
            RegistryFormat::Attributes => self.read_attributes(text),
        }
    }

    fn read_signatures(&mut self, text: &str) {
        for entry in text.split("\n- func: ").skip(1) {
            let name = entry.split(['(', '.']).next().unwrap_or("");
            match entry.split_once("\n  dispatch:") {
                Some((_, table)) => {
                    let rows = table.lines().skip(1).take_while(|line| line.starts_with("    "));
                    let kernels = rows.filter_map(|row| identifiers(row.split('#').next()?.split_once(':')?.1).last());
                    self.entries.extend(kernels.map(str::to_owned));
                }
                // With no table, the kernel has the operator's own name.
                None => self.entries.extend([name.to_owned(), format!("{name}_out"), format!("{name}_symint")]),
            }
        }
    }

    fn read_attributes(&mut self, text: &str) {
        for entry in text.split("REGISTER_OP(\"").skip(1) {
            let operator = entry.split('"').next().unwrap_or("");
            self.retired.extend(entry.contains(".Deprecated(").then(|| operator.to_owned()));
            for attribute in entry.split(".Attr(\"").skip(1).filter_map(|rest| rest.split('"').next()) {
                let minimum = |spec: &str| spec.split_once(">=")?.1.split('=').next()?.trim().parse().ok();
                // The length of a list of tensors is at least 1, unless it says otherwise.
                let implied = |name: &str| entry.contains(&format!(": {} *", name.trim())).then_some(1);
                if let Some((name, spec)) = attribute.split_once(':')
                    && let Some(minimum) = minimum(spec).or(implied(name))
                {
                    self.minimums.entry(name.trim().to_owned()).or_default().push((operator.to_owned(), minimum));
                }
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty() && self.minimums.is_empty()
    }

    pub fn lists_entries(&self) -> bool {
        !self.entries.is_empty()
    }

    pub fn is_entry(&self, function: &str) -> bool {
        self.entries.contains(function)
    }

    /// Whether `kernel_source` registers `class` for retired operators, and for no others.
    pub fn is_retired(&self, class: &str, kernel_source: &str) -> bool {
        !self.retired.is_empty() && serves_only(class, kernel_source, |operator| self.retired.contains(operator))
    }

    /// The least values that an attribute has in the operators that `kernel_source` may implement.
    pub fn minimums(&self, attribute: &str, kernel_source: &str) -> Vec<i64> {
        let names_operators = kernel_source.contains("Name(\"");
        let applies = |operator: &str| !names_operators || kernel_source.contains(&format!("\"{operator}\""));
        self.minimums
            .get(attribute)
            .into_iter()
            .flatten()
            .filter(|(operator, _)| applies(operator))
            .map(|(_, minimum)| *minimum)
            .collect()
    }
}

/// Whether `class` serves only operators that the framework puts into a graph itself.
pub fn is_private(class: &str, kernel_source: &str) -> bool {
    serves_only(class, kernel_source, |operator| operator.starts_with('_'))
}

fn serves_only(class: &str, kernel_source: &str, accepts: impl Fn(&str) -> bool) -> bool {
    let registrations =
        kernel_source.split("Name(\"").skip(1).filter_map(|rest| rest.split(';').next()?.split_once('"'));
    let mut operators =
        registrations.filter(|(_, rest)| mentions(rest, class)).map(|(operator, _)| operator).peekable();
    operators.peek().is_some() && operators.all(accepts)
}
