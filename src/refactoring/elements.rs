//! The classes, functions and fields of one version of a file.

use std::ops::Range;
use std::sync::Arc;

use crate::base::source::Language;
use crate::syntax::ir::Module;
use crate::syntax::statements::{Class, Code, Pairs, hash};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Sort {
    Class,
    Function,
    Field,
}

pub struct Element {
    pub sort: Sort,
    pub name: String,
    pub class: Option<String>,
    pub bases: Vec<String>,
    /// The first statement is its signature. A nested function counts as part of the one around it.
    pub statements: Range<usize>,
}

pub struct Version {
    pub code: Arc<Code>,
    pub elements: Vec<Element>,
}

/// One file before and after.
pub struct Sides {
    pub old: Option<Arc<Version>>,
    pub new: Option<Arc<Version>>,
}

/// An element, in its file.
#[derive(Clone, Copy)]
pub struct Member<'v> {
    pub version: &'v Version,
    pub element: &'v Element,
}

impl Version {
    pub fn of(code: Arc<Code>) -> Self {
        match Language::of(&code.file.path) {
            Some(Language::Cpp) => Self::parsed(&crate::syntax::parse(&code.file, Language::Cpp), code),
            _ => Self { elements: python_elements(&code), code },
        }
    }

    /// Like `of`, for C++ that has been parsed already.
    pub fn parsed(module: &Module, code: Arc<Code>) -> Self {
        let element = |sort, name: &str, class: Option<&String>, statements| Element {
            sort,
            name: name.to_owned(),
            class: class.cloned(),
            bases: vec![],
            statements,
        };
        let mut elements = vec![];
        for function in module.functions.iter().filter(|function| !function.name.starts_with("TORCH_LIBRARY")) {
            let own = Some(code.within(function.span)).filter(|own| !own.is_empty());
            elements.extend(own.map(|own| element(Sort::Function, &function.name, function.class.as_ref(), own)));
        }
        let bodies: Vec<Range<usize>> = elements.iter().map(|function| function.statements.clone()).collect();
        for class in &module.classes {
            let Some(head) = Some(code.within(class.span)).filter(|own| !own.is_empty()) else { continue };
            let declared: Vec<usize> =
                head.clone().skip(1).filter(|at| !bodies.iter().any(|body| body.contains(at))).collect();
            for (name, _) in &class.fields {
                let name = name.split('(').next().unwrap_or("").trim();
                let at = declared
                    .iter()
                    .find(|at| code.has(**at, hash(name)) && !code.text(**at).contains(&format!("{name}(")));
                elements.extend(at.map(|at| element(Sort::Field, name, Some(&class.name), *at..at + 1)));
            }
            elements.push(Element { bases: class.bases.clone(), ..element(Sort::Class, &class.name, None, head) });
        }
        Self { code, elements }
    }

    pub fn members(&self) -> impl Iterator<Item = Member<'_>> {
        self.elements.iter().map(|element| Member { version: self, element })
    }

    /// The function of this version that has the name of `function`.
    pub fn namesake(&self, function: Member) -> Option<Member<'_>> {
        let Element { name, class, .. } = function.element;
        self.members()
            .find(|it| it.element.sort == Sort::Function && it.element.name == *name && it.element.class == *class)
    }

    pub fn function_at(&self, statement: usize) -> Option<Member<'_>> {
        self.members()
            .find(|member| member.element.sort == Sort::Function && member.element.statements.contains(&statement))
    }
}

fn python_elements(code: &Code) -> Vec<Element> {
    let (mut elements, mut open) = (Vec::<Element>::new(), Vec::<(usize, usize)>::new());
    for at in 0..code.len() {
        let indent = code.file.indent_at(code.span(at).start).len();
        open.retain(|(own, _)| *own < indent);
        open.iter().for_each(|(_, element)| elements[*element].statements.end = at + 1);
        let is_in_function = open.last().is_some_and(|(_, inner)| elements[*inner].sort == Sort::Function);
        let class = open
            .iter()
            .rev()
            .map(|(_, element)| &elements[*element])
            .find(|it| it.sort == Sort::Class)
            .map(|it| it.name.clone());
        let word = |position| code.word(at, position + usize::from(code.word(at, 0) == "async"));
        let is_assigned = |position| ["=", ":"].contains(&word(position));
        let (sort, name) = match word(0) {
            "def" if !is_in_function => (Sort::Function, word(1)),
            "class" if !is_in_function => (Sort::Class, word(1)),
            "self" if class.is_some() && word(1) == "." && is_assigned(3) => (Sort::Field, word(2)),
            name if class.is_some()
                && !is_in_function
                && is_assigned(1)
                && !word(2).is_empty()
                && !name.starts_with("__") =>
            {
                (Sort::Field, name)
            }
            _ => continue,
        };
        if sort == Sort::Field
            && elements.iter().rev().take_while(|it| it.class.is_some()).any(|it| it.name == name && it.class == class)
        {
            continue;
        }
        let is_base = |position: &usize| {
            code.tokens(at)[*position].class == Class::Word && [",", ")", "["].contains(&word(position + 1))
        };
        let bases = (2..code.tokens(at).len())
            .filter(|_| sort == Sort::Class)
            .filter(is_base)
            .map(|position| word(position).to_owned());
        open.extend((sort != Sort::Field).then_some((indent, elements.len())));
        elements.push(Element { sort, name: name.to_owned(), class, bases: bases.collect(), statements: at..at + 1 });
    }
    elements
}

impl<'v> Member<'v> {
    pub fn path(self) -> &'v str {
        &self.version.code.file.path
    }

    pub fn line(self) -> usize {
        self.version.code.line(self.element.statements.start)
    }

    pub fn full_name(self) -> String {
        let separator = if self.path().ends_with(".py") { "." } else { "::" };
        self.element
            .class
            .iter()
            .map(|class| format!("{class}{separator}"))
            .chain([self.element.name.clone()])
            .collect()
    }

    pub fn hashes(self) -> &'v [u64] {
        &self.version.code.hashes[self.element.statements.clone()]
    }

    pub fn body(self) -> Range<usize> {
        self.element.statements.start + 1..self.element.statements.end
    }

    pub fn body_pairs(self) -> Pairs {
        Pairs::of(&self.version.code, self.body())
    }

    /// How often its body names `name`.
    pub fn mentions(self, name: &str) -> usize {
        let word = hash(name);
        self.body().filter(|at| self.version.code.has(*at, word)).count()
    }

    pub fn is(self, other: Self) -> bool {
        std::ptr::eq(self.element, other.element)
    }
}
