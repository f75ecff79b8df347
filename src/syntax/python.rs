//! Lowers Python.

use tree_sitter::Node;

use super::cursor::{Cursor, Field, children, fields, first_error, integer, parse_tree};
use super::ir::*;
use crate::base::source::{Span, identifiers, one_line};

pub fn parse(text: &str) -> Module {
    let tree = parse_tree(text.as_bytes(), tree_sitter_python::LANGUAGE.into());
    let lowering = Lowering { cursor: Cursor::new(text.as_bytes(), 0) };
    let mut module = Module::default();
    lowering.collect(tree.root_node(), &Scope::default(), &mut module);
    let errors =
        children(tree.root_node()).into_iter().filter_map(first_error).map(|error| lowering.cursor.span(error));
    let is_outside = |error: &Span| module.functions.iter().all(|function| !function.span.contains(*error));
    module.errors = errors.filter(is_outside).collect();
    module.too_deep = lowering.cursor.too_deep.get();
    module
}

pub fn parse_statements(text: &str) -> Option<Vec<Stmt>> {
    let tree = parse_tree(text.as_bytes(), tree_sitter_python::LANGUAGE.into());
    let lowering = Lowering { cursor: Cursor::new(text.as_bytes(), 0) };
    (!tree.root_node().has_error()).then(|| lowering.block(Some(tree.root_node())))
}

#[derive(Default)]
struct Scope {
    prefix: String,
    class: Option<String>,
    private: bool,
    in_function: bool,
}

struct Lowering<'t> {
    cursor: Cursor<'t>,
}

impl Lowering<'_> {
    fn collect(&self, node: Node, scope: &Scope, module: &mut Module) {
        let name = self.cursor.field_text(node, "name");
        let inner = |class: Option<&str>| Scope {
            prefix: format!("{}{name}.", scope.prefix),
            class: class.map(str::to_owned),
            private: scope.private || class.is_none() || name.starts_with('_'),
            in_function: scope.in_function || class.is_none(),
        };
        let descend = |scope: &Scope, module: &mut Module| {
            children(node).into_iter().for_each(|child| self.collect(child, scope, module));
        };
        self.cursor.nested(|| match node.kind() {
            "function_definition" => {
                module.functions.push(self.function(node, name, scope));
                descend(&inner(None), module);
            }
            "class_definition" => {
                let bases = identifiers(self.cursor.field_text(node, "superclasses")).map(str::to_owned).collect();
                module.classes.push(Class {
                    name: name.to_owned(),
                    span: self.cursor.span(node),
                    bases,
                    fields: vec![],
                    constants: vec![],
                });
                descend(&inner(Some(name)), module);
            }
            "import_statement" | "import_from_statement" => self.imports(node, module),
            "expression_statement" if scope.prefix.is_empty() => self.top_level(node, module),
            "expression_statement" | "return_statement" | "parameters" => {}
            _ => descend(scope, module),
        });
    }

    fn imports(&self, node: Node, module: &mut Module) {
        let from = node.field("module_name").map(|name| self.cursor.text(name));
        for name in fields(node, "name") {
            let imported = self.cursor.text(name.field("name").unwrap_or(name));
            let alias = name.field("alias").map_or(imported, |alias| self.cursor.text(alias));
            let (module_name, item) = from.map_or((imported, None), |from| (from, Some(imported.to_owned())));
            module.imports.push(Import { module: module_name.to_owned(), item, alias: Some(alias.to_owned()) });
        }
    }

    fn top_level(&self, node: Node, module: &mut Module) {
        let Some(expr) = node.named_child(0).map(|child| self.expr(child)) else { return };
        let mut value = &expr;
        if let ExprKind::Assign { target, op: None, value: assigned } = &expr.kind {
            value = assigned;
            let pairs = match (&target.kind, &assigned.kind) {
                (ExprKind::List(targets), ExprKind::List(values)) => targets.iter().zip(values).collect(),
                _ => vec![(&**target, &**assigned)],
            };
            for (target, value) in pairs {
                if let (Some(name), ExprKind::Int(_) | ExprKind::Name(_) | ExprKind::Member { .. }) =
                    (target.as_name(), &value.kind)
                {
                    module.constants.push((name.to_owned(), value.clone()));
                }
            }
        }
        if let Some(call) = value.as_call() {
            module
                .registrations
                .push((call.name().to_owned(), identifiers(self.cursor.text(node)).map(str::to_owned).collect()));
        }
    }

    fn function(&self, node: Node, name: &str, scope: &Scope) -> Function {
        let decorated = node.parent().filter(|parent| parent.kind() == "decorated_definition");
        let decorators =
            decorated.map(children).unwrap_or_default().into_iter().filter(|child| child.kind() == "decorator");
        Function {
            name: name.to_owned(),
            full_name: format!("{}{name}", scope.prefix),
            class: scope.class.clone(),
            params: self.params(node.field("parameters")),
            returns: one_line(self.cursor.field_text(node, "return_type")),
            body: self.block(node.field("body")),
            span: self.cursor.span(node),
            private: scope.private || name.starts_with('_') && !name.ends_with("__"),
            decorators: decorators.map(|decorator| one_line(&self.cursor.text(decorator)[1..])).collect(),
            first_error: first_error(node).map(|error| error.start_byte()),
            ..Function::default()
        }
    }

    fn params(&self, list: Option<Node>) -> Vec<Param> {
        let param = |node: Node| {
            let text = self.cursor.text(node);
            Some(Param {
                name: identifiers(text).next()?.to_owned(),
                ty: one_line(self.cursor.field_text(node, "type")),
                default: node.field("value").map(|value| self.expr(value)),
                variadic: text.starts_with('*'),
                span: self.cursor.span(node),
            })
        };
        list.map(children).unwrap_or_default().into_iter().filter_map(param).collect()
    }

    fn block(&self, node: Option<Node>) -> Vec<Stmt> {
        let lower = |child: Node| {
            self.cursor.nested(|| self.statement(child)).flatten().map(|kind| self.cursor.stmt(child, kind))
        };
        node.map(children).unwrap_or_default().into_iter().filter_map(lower).collect()
    }

    fn statement(&self, node: Node) -> Option<StmtKind> {
        let parts = children(node);
        let part = |index: usize| parts.get(index).map(|child| self.expr(*child));
        let body = || self.block(node.field("body"));
        let last_block = |clause: &Node| self.block(children(*clause).pop());
        let clauses = |kind: &'static str| parts.iter().filter(move |child| child.kind() == kind);
        Some(match node.kind() {
            "expression_statement" => StmtKind::Expr(part(0).filter(|expr| !matches!(expr.kind, ExprKind::Text(..)))?),
            "if_statement" => self.branch(node, &fields(node, "alternative")),
            "for_statement" => {
                let (target, source) = (self.field(node, "left"), self.field(node, "right"));
                self.with_else(node, StmtKind::ForEach { target, source, body: body() })
            }
            "while_statement" => {
                let test = Some(self.field(node, "condition"));
                self.with_else(node, StmtKind::Loop { setup: vec![], test, step: None, body: body() })
            }
            "try_statement" => {
                let mut body = body();
                body.extend(clauses("else_clause").flat_map(last_block));
                let handlers = clauses("except_clause").map(last_block).collect();
                let attempt = self.cursor.stmt(node, StmtKind::Try { body, handlers });
                StmtKind::Block(
                    std::iter::once(attempt).chain(clauses("finally_clause").flat_map(last_block)).collect(),
                )
            }
            "with_statement" => {
                let head = self.cursor.stmt(node, StmtKind::Expr(part(0)?));
                let catches = |name| ["suppress", "raises"].contains(&name) || str::starts_with(name, "assertRaises");
                let body = match identifiers(self.cursor.text(parts[0])).any(catches) {
                    true => vec![self.cursor.stmt(node, StmtKind::Try { body: body(), handlers: vec![vec![]] })],
                    false => body(),
                };
                StmtKind::Block(std::iter::once(head).chain(body).collect())
            }
            "match_statement" => {
                let case = |clause: Node| {
                    let is_default = clause.named_child(0).is_some_and(|pattern| self.cursor.text(pattern) == "_");
                    let unknown = || vec![self.cursor.opaque(clause)];
                    match clause.field("guard") {
                        Some(_) => (unknown(), last_block(&clause)),
                        None if is_default => (vec![], last_block(&clause)),
                        None => (self.literal_patterns(clause).unwrap_or_else(unknown), last_block(&clause)),
                    }
                };
                let cases = node.field("body").map(children).unwrap_or_default();
                StmtKind::Switch { subject: self.field(node, "subject"), cases: cases.into_iter().map(case).collect() }
            }
            "assert_statement" => StmtKind::Assert { test: part(0)?, message: part(1) },
            "return_statement" => StmtKind::Return(part(0)),
            "raise_statement" => StmtKind::Throw(part(0)),
            "break_statement" => StmtKind::Break,
            "continue_statement" => StmtKind::Continue,
            "ERROR" | "block" => StmtKind::Block(self.block(Some(node))),
            _ => return None,
        })
    }

    /// The values of a `case` such as `0 | None`.
    fn literal_patterns(&self, clause: Node) -> Option<Vec<Expr>> {
        let [pattern, _body] = children(clause)[..] else { return None };
        let inner = pattern.named_child(0)?;
        let options = if inner.kind() == "union_pattern" { children(inner) } else { vec![inner] };
        let is_literal = |node: &Node| matches!(node.kind(), "integer" | "string" | "none" | "true" | "false");
        // A sign is no node of its own.
        (options.iter().all(is_literal) && !self.cursor.text(pattern).contains('-'))
            .then(|| options.into_iter().map(|option| self.expr(option)).collect())
    }

    /// A loop, and its `else` clause, which runs unless a `break` ended the loop.
    fn with_else(&self, node: Node, repeated: StmtKind) -> StmtKind {
        let Some(clause) = node.field("alternative") else { return repeated };
        let (test, then) = (self.cursor.opaque(clause), self.block(clause.field("body")));
        let after = self.cursor.stmt(clause, StmtKind::If { test, then, otherwise: vec![] });
        let span = Span::new(node.start_byte(), node.field("body").unwrap_or(node).end_byte());
        StmtKind::Block(vec![Stmt { kind: repeated, span }, after])
    }

    fn branch(&self, node: Node, alternatives: &[Node]) -> StmtKind {
        let otherwise = match alternatives {
            [next, rest @ ..] if next.kind() == "elif_clause" => {
                let span = Span::new(next.start_byte(), rest.last().unwrap_or(next).end_byte());
                self.cursor.nested(|| vec![Stmt { kind: self.branch(*next, rest), span }]).unwrap_or_default()
            }
            [last, ..] => self.block(last.field("body")),
            [] => vec![],
        };
        StmtKind::If { test: self.field(node, "condition"), then: self.block(node.field("consequence")), otherwise }
    }

    fn all(&self, node: Node) -> Vec<Expr> {
        children(node).into_iter().map(|child| self.expr(child)).collect()
    }

    fn field(&self, node: Node, name: &str) -> Expr {
        node.field(name).map_or_else(|| self.cursor.opaque(node), |child| self.expr(child))
    }

    fn expr(&self, node: Node) -> Expr {
        let lowered = self.cursor.nested(|| match children(node)[..] {
            [inner] if node.kind() == "parenthesized_expression" => {
                Expr { parenthesised: true, span: self.cursor.span(node), ..self.expr(inner) }
            }
            _ => self.cursor.expr(node, self.expr_kind(node)),
        });
        lowered.unwrap_or_else(|| self.cursor.opaque(node))
    }

    fn expr_kind(&self, node: Node) -> ExprKind {
        let field = |name| Box::new(self.field(node, name));
        let part = |index: usize| {
            Box::new(children(node).get(index).map_or_else(|| self.cursor.opaque(node), |child| self.expr(*child)))
        };
        let operator = self.cursor.field_text(node, "operator");
        let arithmetic = |text| if text == "/" { BinaryOp::RealDiv } else { BinaryOp::parse(text) };
        match node.kind() {
            "integer" => integer(self.cursor.text(node)),
            "float" => ExprKind::Real(self.cursor.text(node).to_owned()),
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            "none" => ExprKind::Null,
            "identifier" => ExprKind::Name(self.cursor.text(node).to_owned()),
            "string" | "concatenated_string" => self.text(node),
            "attribute" => ExprKind::Member {
                base: field("object"),
                name: self.cursor.field_text(node, "attribute").to_owned(),
                arrow: false,
            },
            "call" => {
                let args = match node.field("arguments") {
                    Some(list) if list.kind() == "argument_list" => self.all(list),
                    _ => vec![*field("arguments")],
                };
                ExprKind::Call(Box::new(Call { callee: *field("function"), type_args: vec![], args, launch: vec![] }))
            }
            "keyword_argument" => ExprKind::Keyword(self.cursor.field_text(node, "name").to_owned(), field("value")),
            "subscript" => match &fields(node, "subscript")[..] {
                [only] => ExprKind::Index(field("value"), Box::new(self.expr(*only))),
                _ => ExprKind::Opaque(self.all(node)),
            },
            "slice" => self.slice(node),
            "not_operator" => ExprKind::Unary(UnaryOp::Not, field("argument")),
            "unary_operator" if operator == "-" => ExprKind::Unary(UnaryOp::Neg, field("argument")),
            "list_splat" | "list_splat_pattern" | "dictionary_splat" => ExprKind::Unary(UnaryOp::Spread, part(0)),
            "binary_operator" | "boolean_operator" => {
                ExprKind::Binary(arithmetic(operator), field("left"), field("right"))
            }
            "comparison_operator" => self.comparison(node),
            "conditional_expression" => ExprKind::Choice { test: part(1), then: part(0), otherwise: part(2) },
            "assignment" | "augmented_assignment" => ExprKind::Assign {
                target: field("left"),
                op: operator.strip_suffix('=').map(arithmetic),
                value: field("right"),
            },
            "named_expression" => ExprKind::Assign { target: field("name"), op: None, value: field("value") },
            "tuple" | "list" | "set" | "expression_list" | "pattern_list" | "tuple_pattern" | "list_pattern" => {
                ExprKind::List(self.all(node))
            }
            "lambda" => {
                let body = vec![self.cursor.stmt(node, StmtKind::Return(Some(*field("body"))))];
                ExprKind::Lambda(Box::new(Lambda { params: self.params(node.field("parameters")), body }))
            }
            "generator_expression" | "list_comprehension" | "set_comprehension" | "dictionary_comprehension" => {
                self.comprehension(node)
            }
            _ => ExprKind::Opaque(self.all(node)),
        }
    }

    fn text(&self, node: Node) -> ExprKind {
        let (mut content, mut interpolated) = (String::new(), vec![]);
        let strings = if node.kind() == "string" { vec![node] } else { children(node) };
        for piece in strings.into_iter().flat_map(children) {
            match piece.kind() {
                "string_content" => content += self.cursor.text(piece),
                "interpolation" => interpolated.push(self.field(piece, "expression")),
                _ => {}
            }
        }
        ExprKind::Text(content, interpolated)
    }

    fn slice(&self, node: Node) -> ExprKind {
        let (mut bounds, mut position) = ([None, None], 0);
        for child in node.children(&mut node.walk()) {
            match bounds.get_mut(position) {
                _ if child.kind() == ":" => position += 1,
                Some(bound) => *bound = Some(Box::new(self.expr(child))),
                None => return ExprKind::Opaque(self.all(node)),
            }
        }
        let [from, to] = bounds;
        ExprKind::Slice(from, to)
    }

    /// `a < b < c` becomes `a < b and b < c`.
    fn comparison(&self, node: Node) -> ExprKind {
        let operands = self.all(node);
        if operands.len() > 8 {
            return ExprKind::Opaque(operands);
        }
        let link = |(operator, pair): (Node, &[Expr])| {
            let op = BinaryOp::parse(&one_line(self.cursor.text(operator)));
            let span = Span::new(pair[0].span.start, pair[1].span.end);
            Expr::new(ExprKind::Binary(op, Box::new(pair[0].clone()), Box::new(pair[1].clone())), span)
        };
        let links = fields(node, "operators").into_iter().zip(operands.windows(2)).map(link);
        let chain = links.reduce(|left, right| {
            self.cursor.expr(node, ExprKind::Binary(BinaryOp::And, Box::new(left), Box::new(right)))
        });
        chain.map_or(ExprKind::Opaque(vec![]), |chain| chain.kind)
    }

    fn comprehension(&self, node: Node) -> ExprKind {
        let (element, each, filter) = match children(node)[..] {
            [element, each] => (element, each, None),
            [element, each, filter] if filter.kind() == "if_clause" => (element, each, filter.named_child(0)),
            _ => return ExprKind::Opaque(vec![]),
        };
        ExprKind::Comprehension(Box::new(Comprehension {
            target: self.field(each, "left"),
            source: self.field(each, "right"),
            filter: filter.map(|filter| self.expr(filter)),
            element: self.expr(element),
        }))
    }
}
