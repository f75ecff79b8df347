//! Finds the functions, classes and registrations of a C++ file.

use rustc_hash::FxHashSet;
use tree_sitter::Node;

use super::cpp_body::Lowering;
use super::cursor::{Cursor, Field, children, fields, first_error, parse_tree};
use super::directives::Configuration;
use super::ir::{Class, Expr, ExprKind, Function, Module, Stmt, StmtKind, unqualified};
use super::mask::Masked;
use crate::base::source::{identifiers, one_line};

pub fn parse(text: &str, objective_c: bool) -> Module {
    read(text, objective_c, None, 0)
}

/// Parses the chosen arms, and makes functions also of lambdas, of local classes' methods and of what macros define.
pub fn parse_closely(text: &str, objective_c: bool, configuration: &Configuration) -> Module {
    let mut module = read(text, objective_c, Some(configuration), 0);
    for span in module.macros.iter().chain(&module.plain_macros).map(|it| it.body_span).collect::<Vec<_>>() {
        if let Some(body) = text.get(span.start..span.end).filter(|body| body.contains('{')) {
            let defined = read(&(as_code(body) + "\n;"), objective_c, Some(&[]), span.start);
            module.functions.extend(defined.functions.into_iter().map(|it| Function { private: true, ..it }));
            module.classes.extend(defined.classes);
        }
    }
    module
}

/// `text` starts at `offset` in its file.
fn read(text: &str, objective_c: bool, closely: Option<&Configuration>, offset: usize) -> Module {
    let mut module = Module::default();
    let mut masked = Masked::new(text);
    super::directives::read(text, closely.unwrap_or_default(), &mut masked, &mut module);
    masked.rewrite(objective_c);
    let tree = parse_tree(&masked.output, tree_sitter_cpp::LANGUAGE.into());
    let lowering = Lowering { cursor: Cursor::new(&masked.output, offset as isize), launches: &masked.launches };
    let collector = Collector { lowering: &lowering, original: text };
    collector.collect(tree.root_node(), &Scope::default(), &mut module);
    if closely.is_some() {
        collector.inner_functions(tree.root_node(), &mut module);
    }
    module.too_deep = lowering.cursor.too_deep.get();
    module
}

/// The replacement text of a macro as plain code of the same length.
fn as_code(body: &str) -> String {
    let mut pieces = body.split("##");
    let first = pieces.next().unwrap_or("").to_owned();
    let pasted = pieces.fold(first, |left, right| {
        let (kept, rest) = (left.trim_end_matches(' '), right.trim_start_matches(' '));
        format!("{kept}{}{rest}", "_".repeat(left.len() - kept.len() + 2 + right.len() - rest.len()))
    });
    pasted.replace("\\\n", " \n").replace("\\\r\n", " \r\n").replace('#', " ")
}

/// Lowers the replacement text of a macro that starts at `offset` in its file.
pub fn parse_macro_body(body: &str, offset: usize) -> Vec<Stmt> {
    const OPENING: &str = "void f(){";
    let mut masked = Masked::new(&format!("{OPENING}{}\n;}}", as_code(body)));
    masked.rewrite(false);
    let tree = parse_tree(&masked.output, tree_sitter_cpp::LANGUAGE.into());
    let cursor = Cursor::new(&masked.output, offset as isize - OPENING.len() as isize);
    let lowering = Lowering { cursor, launches: &masked.launches };
    let function = tree.root_node().named_child(0);
    lowering.block(function.and_then(|function| function.field("body")))
}

#[derive(Clone, Default)]
struct Scope {
    class: Option<String>,
    anonymous: bool,
}

struct Collector<'a> {
    lowering: &'a Lowering<'a>,
    original: &'a str,
}

impl Collector<'_> {
    fn cursor(&self) -> &Cursor<'_> {
        &self.lowering.cursor
    }

    fn collect(&self, node: Node, scope: &Scope, module: &mut Module) {
        self.cursor().nested(|| match node.kind() {
            "function_definition" => self.function(node, scope, module),
            "namespace_definition" => {
                let anonymous = scope.anonymous || node.field("name").is_none();
                self.collect_children(node, &Scope { class: None, anonymous }, module);
            }
            "class_specifier" | "struct_specifier" => self.class(node, scope, module),
            "declaration" | "field_declaration" | "expression_statement" => {
                self.registration(node, module);
                if let Some(ty) = node.field("type") {
                    self.collect(ty, scope, module);
                }
            }
            "ERROR" | "compound_statement" | "if_statement" | "for_statement" | "return_statement" => {
                // A statement at this level belongs to a function whose signature could not be parsed.
                module.errors.push(self.cursor().span(node));
                if node.is_error() {
                    self.collect_children(node, scope, module);
                }
            }
            "translation_unit"
            | "declaration_list"
            | "field_declaration_list"
            | "template_declaration"
            | "linkage_specification"
            | "friend_declaration"
            | "preproc_if"
            | "preproc_ifdef"
            | "preproc_else"
            | "preproc_elif" => self.collect_children(node, scope, module),
            _ => {}
        });
    }

    fn collect_children(&self, node: Node, scope: &Scope, module: &mut Module) {
        children(node).into_iter().for_each(|child| self.collect(child, scope, module));
    }

    fn registration(&self, node: Node, module: &mut Module) {
        let text = self.cursor().text(node);
        let mut words = identifiers(text);
        let Some(first) = words.next() else { return };
        if text.strip_prefix(first).is_some_and(|rest| rest.starts_with('(')) {
            module.registrations.push((first.to_owned(), words.map(str::to_owned).collect()));
            self.registered_lambdas(node, module);
        } else if text.contains("const") {
            for stmt in self.lowering.declaration(node) {
                if let StmtKind::Declare { name, value: Some(value @ Expr { kind: ExprKind::Int(_), .. }), .. } =
                    stmt.kind
                {
                    module.constants.push((name, value));
                }
            }
        }
    }

    /// A lambda that is passed to a registration becomes a function, named after what is registered.
    fn registered_lambdas(&self, registration: Node, module: &mut Module) {
        let name = self.original.get(registration.byte_range()).and_then(|text| text.split('"').nth(1));
        let mut open = vec![registration];
        while let Some((node, name)) = open.pop().zip(name) {
            match self.lambda(node, name) {
                Some(lambda) => module.functions.push(Function { is_registered_lambda: true, ..lambda }),
                None => open.extend(children(node).into_iter().rev()),
            }
        }
    }

    fn lambda(&self, node: Node, name: &str) -> Option<Function> {
        let body = node.field("body").filter(|_| node.kind() == "lambda_expression")?;
        Some(Function {
            name: format!("{name} lambda"),
            full_name: format!("{name} lambda"),
            params: self.lowering.params(node.field("declarator").and_then(|head| head.field("parameters"))),
            // The return type is deduced. For a lambda that checks something, it is a status.
            returns: "bool".into(),
            body: self.lowering.block(Some(body)),
            span: self.cursor().span(node),
            private: true,
            first_error: first_error(body).map(|error| self.cursor().span(error).start),
            ..Function::default()
        })
    }

    /// Adds every function and lambda that `collect` passed over, wherever in the tree it is.
    fn inner_functions(&self, root: Node, module: &mut Module) {
        let cursor = self.cursor();
        let known: FxHashSet<usize> = module.functions.iter().map(|function| function.span.start).collect();
        // Each node comes with its scope, the name that a lambda there gets, and whether it is in a function's body.
        let mut open = vec![(root, Scope { class: None, anonymous: true }, "global", false)];
        while let Some((node, mut scope, mut label, mut is_in_body)) = open.pop() {
            let is_new = !known.contains(&cursor.span(node).start);
            match node.kind() {
                "class_specifier" | "struct_specifier" | "union_specifier" => {
                    scope.class = node.field("name").map(|name| unqualified(&self.lowering.path(name).0).to_owned());
                    is_in_body = false;
                }
                "init_declarator" => label = cursor.field_text(node, "declarator"),
                "argument_list" => {
                    let text = children(node).into_iter().find(|argument| argument.kind() == "string_literal");
                    label = text.map_or(label, |text| cursor.text(text).trim_matches('"'));
                }
                // Within a body, this is a loop that a macro opens.
                "function_definition" if !is_in_body => {
                    if is_new && self.signature(node).is_some() {
                        self.function(node, &scope, module);
                    }
                    is_in_body = self.signature(node).is_some();
                }
                "lambda_expression" => {
                    // One that captures is walked among the variables of the function around it, unless it is
                    // registered under a name, to be called later.
                    let is_registered = node.field("declarator").is_some()
                        && node
                            .parent()
                            .and_then(|list| list.named_child(0))
                            .is_some_and(|it| it.kind() == "string_literal");
                    let stands_alone =
                        !is_in_body || is_registered || cursor.field_text(node, "captures").len() <= "[]".len();
                    let returns = if cursor.text(node).contains("Status") { "bool" } else { "auto" }.to_owned();
                    let lambda = (is_new && stands_alone).then(|| self.lambda(node, label)).flatten();
                    module.functions.extend(lambda.map(|lambda| Function { returns, ..lambda }));
                    is_in_body = true;
                }
                _ => {}
            }
            open.extend(children(node).into_iter().rev().map(|child| (child, scope.clone(), label, is_in_body)));
        }
    }

    /// The declarator with the parameters, and the marks that belong to the return type.
    fn signature<'n>(&self, function: Node<'n>) -> Option<(Node<'n>, String)> {
        let declared = self.lowering.declared(function.field("declarator")?);
        (declared.0.kind() == "function_declarator").then_some(declared)
    }

    fn class(&self, node: Node, scope: &Scope, module: &mut Module) {
        let Some(body) = node.field("body") else { return };
        let Some(name) = node.field("name").map(|name| self.lowering.path(name).0) else { return };
        let name = unqualified(&name).to_owned();
        let base_clause = children(node).into_iter().find(|child| child.kind() == "base_class_clause");
        let bases =
            base_clause.map(children).unwrap_or_default().into_iter().filter(|base| base.kind() != "access_specifier");
        let mut class = Class {
            name: name.clone(),
            span: self.cursor().span(node),
            bases: bases.map(|base| unqualified(&self.lowering.path(base).0).to_owned()).collect(),
            fields: vec![],
            constants: vec![],
        };
        for member in children(body).into_iter().filter(|member| member.kind() == "field_declaration") {
            for declarator in fields(member, "declarator") {
                let (field, suffix) = self.lowering.declared(declarator);
                class.fields.push((self.cursor().text(field).to_owned(), self.lowering.type_text(member) + &suffix));
            }
            class.constants.extend(self.member_constants(member));
        }
        module.classes.push(class);
        self.collect(body, &Scope { class: Some(name), ..scope.clone() }, module);
    }

    /// One declaration may have several, each followed by its value.
    fn member_constants(&self, member: Node) -> Vec<(String, i64)> {
        let cursor = self.cursor();
        let is_constant = identifiers(cursor.text(member)).any(|word| ["const", "constexpr"].contains(&word));
        let constant = |value: Node| {
            let name = value.prev_named_sibling().filter(|name| is_constant && name.kind() == "field_identifier")?;
            let ExprKind::Int(number) = self.lowering.expr(value).kind else { return None };
            Some((cursor.text(name).to_owned(), number))
        };
        fields(member, "default_value").into_iter().filter_map(constant).collect()
    }

    fn function(&self, node: Node, scope: &Scope, module: &mut Module) {
        let (cursor, lowering) = (self.cursor(), self.lowering);
        let Some(body) = node.field("body") else { return };
        let Some((signature, suffix)) = self.signature(node) else {
            // A macro before a class or namespace made it parse as a function.
            return self.collect_children(body, scope, module);
        };
        let Some(named) = signature.field("declarator") else { return };
        let mut function = Function {
            params: lowering.params(signature.field("parameters")),
            returns: lowering.type_text(node) + &suffix,
            span: cursor.span(node),
            first_error: first_error(body).map(|error| cursor.span(error).start),
            ..Function::default()
        };
        let path = if named.kind() == "function_declarator" {
            function.decorators.push(cursor.field_text(named, "declarator").to_owned());
            function.defined_by_macro = true;
            identifiers(cursor.field_text(named, "parameters")).collect::<Vec<_>>().join("_")
        } else {
            lowering.path(named).0
        };
        let mut parts = path.rsplit("::");
        function.name = one_line(parts.next().unwrap_or(""));
        function.class = parts.next().map(str::to_owned).or_else(|| scope.class.clone());
        function.full_name = match &function.class {
            Some(class) => format!("{class}::{}", function.name),
            None => function.name.clone(),
        };
        // Qualifiers that were masked lie just before the node.
        let before = self.original.get(..node.start_byte()).unwrap_or("");
        let head_start = before.rfind([';', '}', '{']).unwrap_or(0);
        let head = self.original.get(head_start..signature.start_byte()).unwrap_or("");
        function.on_device = head.contains("__global__") || head.contains("__device__") || head.contains("_DEVICE");
        let is_static = children(node).iter().any(|child| cursor.text(*child) == "static");
        function.private = scope.anonymous || is_static && function.class.is_none();
        function.body = self.initialisers(node);
        function.body.extend(lowering.block(Some(body)));
        module.functions.push(function);
    }

    /// A constructor's `: field(value), Base(args)`, as assignments and calls. Only the name tells which it is.
    fn initialisers(&self, function: Node) -> Vec<Stmt> {
        let list = children(function).into_iter().find(|child| child.kind() == "field_initializer_list");
        let initialiser = |node: Node| {
            let parts = children(node);
            let (name, args) = (self.lowering.path(*parts.first()?).0, children(*parts.last()?));
            let is_base = unqualified(&name).starts_with(|c: char| c.is_ascii_uppercase()) && !name.ends_with('_');
            let target = self.cursor().expr(parts[0], ExprKind::Name(name));
            let mut args: Vec<Expr> = args.into_iter().map(|arg| self.lowering.expr(arg)).collect();
            let kind = if is_base {
                super::cpp_body::call(target, args)
            } else {
                let this = Box::new(Expr::new(ExprKind::Name("this".into()), target.span));
                let name = target.as_name()?.to_owned();
                let target = Expr::new(ExprKind::Member { base: this, name, arrow: true }, target.span);
                let value =
                    if args.len() == 1 { args.remove(0) } else { self.cursor().expr(node, ExprKind::Opaque(args)) };
                ExprKind::Assign { target: Box::new(target), op: None, value: Box::new(value) }
            };
            Some(self.cursor().stmt(node, StmtKind::Expr(self.cursor().expr(node, kind))))
        };
        list.map(children).unwrap_or_default().into_iter().filter_map(initialiser).collect()
    }
}
