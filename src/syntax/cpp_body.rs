//! Lowers C++ statements and expressions.

use tree_sitter::Node;

use super::cursor::{Cursor, Field, children, fields, integer, type_argument};
use super::ir::{BinaryOp, Call, Expr, ExprKind, Lambda, Param, Stmt, StmtKind, UnaryOp, walk_stmts};
use crate::base::source::one_line;

pub struct Lowering<'t> {
    pub cursor: Cursor<'t>,
    pub launches: &'t [usize],
}

pub fn call(callee: Expr, args: Vec<Expr>) -> ExprKind {
    ExprKind::Call(Box::new(Call { callee, type_args: vec![], args, launch: vec![] }))
}

impl Lowering<'_> {
    /// A qualified name without template arguments, and the arguments of its last part.
    pub fn path(&self, mut node: Node) -> (String, Vec<String>) {
        let mut path = String::new();
        loop {
            let name = node.field("name");
            match (node.kind(), name, node.named_child(0)) {
                ("qualified_identifier", Some(name), _) => {
                    if let Some(scope) = node.field("scope") {
                        path += self.cursor.text(scope.field("name").unwrap_or(scope));
                        path += "::";
                    }
                    node = name;
                }
                ("dependent_name", _, Some(inner)) => node = inner,
                ("template_function" | "template_method" | "template_type", Some(name), _) => {
                    let args = node.field("arguments").map(children).unwrap_or_default();
                    return (
                        path + self.cursor.text(name),
                        args.iter().map(|arg| one_line(self.cursor.text(*arg))).collect(),
                    );
                }
                _ => return (path + self.cursor.text(node), vec![]),
            }
        }
    }

    /// Strips pointers, references and array bounds from a declarator, and gives them as text.
    pub fn declared<'n>(&self, mut node: Node<'n>) -> (Node<'n>, String) {
        let mut suffix = String::new();
        loop {
            let mark = match node.kind() {
                "pointer_declarator" => "*",
                "reference_declarator" => "&",
                "array_declarator" => "[]",
                "variadic_declarator" => "...",
                "init_declarator" | "attributed_declarator" => "",
                _ => return (node, suffix),
            };
            suffix += mark;
            match node.field("declarator").or(node.named_child(0)) {
                Some(inner) => node = inner,
                None => return (node, suffix),
            }
        }
    }

    pub fn type_text(&self, declaration: Node) -> String {
        let is_const = |child: &Node| child.kind() == "type_qualifier" && self.cursor.text(*child) == "const";
        let qualifier = if children(declaration).iter().any(is_const) { "const " } else { "" };
        let ty = declaration.field("type").filter(|ty| ty.field("body").is_none());
        format!("{qualifier}{}", one_line(ty.map_or("", |ty| self.cursor.text(ty))))
    }

    pub fn params(&self, list: Option<Node>) -> Vec<Param> {
        let param = |node: Node| {
            let declared = node.field("declarator").map(|declarator| self.declared(declarator));
            let (name, suffix) = declared.map_or(("", String::new()), |(name, suffix)| {
                (if name.kind() == "identifier" { self.cursor.text(name) } else { "" }, suffix)
            });
            Param {
                name: name.to_owned(),
                ty: self.type_text(node) + &suffix,
                default: node.field("default_value").map(|value| self.expr(value)),
                variadic: node.kind() == "variadic_parameter_declaration",
                span: self.cursor.span(node),
            }
        };
        list.map(children).unwrap_or_default().into_iter().filter(|node| !node.is_error()).map(param).collect()
    }

    pub fn block(&self, node: Option<Node>) -> Vec<Stmt> {
        match node {
            Some(node) if matches!(node.kind(), "compound_statement" | "else_clause" | "init_statement") => {
                match children(node)[..] {
                    [only] if node.kind() == "else_clause" => self.block(Some(only)),
                    ref all => self.statements(all),
                }
            }
            Some(node) => self.statements(&[node]),
            None => vec![],
        }
    }

    fn statements(&self, nodes: &[Node]) -> Vec<Stmt> {
        nodes.iter().flat_map(|node| self.cursor.nested(|| self.statement(*node)).unwrap_or_default()).collect()
    }

    fn field_block(&self, node: Node, field: &str) -> Vec<Stmt> {
        self.block(node.field(field))
    }

    fn statement(&self, node: Node) -> Vec<Stmt> {
        let first_expr = || children(node).first().map(|child| self.expr(*child));
        let optional = |field| node.field(field).map(|child| self.expr(child));
        let mut before = vec![];
        let kind = match node.kind() {
            "declaration" => return self.declaration(node),
            "compound_statement" => StmtKind::Block(self.block(Some(node))),
            "expression_statement" => match first_expr() {
                Some(expr) => StmtKind::Expr(expr),
                None => return vec![],
            },
            "if_statement" => StmtKind::If {
                test: self.condition(node, &mut before),
                then: self.field_block(node, "consequence"),
                otherwise: self.field_block(node, "alternative"),
            },
            "preproc_if" | "preproc_ifdef" | "preproc_elif" => self.conditional_compilation(node),
            "for_statement" => {
                let setup = self.field_block(node, "initializer");
                StmtKind::Loop {
                    setup,
                    test: optional("condition"),
                    step: optional("update"),
                    body: self.field_block(node, "body"),
                }
            }
            "while_statement" => {
                let test = Some(self.condition(node, &mut before));
                StmtKind::Loop { setup: vec![], test, step: None, body: self.field_block(node, "body") }
            }
            "do_statement" if ["(0)", "(false)"].contains(&self.cursor.field_text(node, "condition")) => {
                let (body, mut jumps) = (self.field_block(node, "body"), false);
                walk_stmts(&body, &mut |stmt| jumps |= matches!(stmt.kind, StmtKind::Break | StmtKind::Continue));
                let once = self.cursor.expr(node, ExprKind::List(vec![self.cursor.opaque(node)]));
                match jumps {
                    true => StmtKind::ForEach { target: self.cursor.opaque(node), source: once, body },
                    false => StmtKind::Block(body),
                }
            }
            // `LOOP_MACRO(i, n) {...}` parses as a nested function.
            "do_statement" | "function_definition" => {
                before.extend(node.field("declarator").map(|head| self.macro_call(head)));
                let step = node.field("condition").map(|condition| self.expr(condition));
                StmtKind::Loop { setup: vec![], test: None, step, body: self.field_block(node, "body") }
            }
            "for_range_loop" => StmtKind::ForEach {
                target: node.field("declarator").map_or(self.cursor.opaque(node), |target| self.binding(target)),
                source: self.field(node, "right"),
                body: self.field_block(node, "body"),
            },
            "switch_statement" => {
                StmtKind::Switch { subject: self.condition(node, &mut before), cases: self.cases(node) }
            }
            "try_statement" => {
                let handlers = children(node).into_iter().filter(|child| child.kind() == "catch_clause");
                StmtKind::Try {
                    body: self.field_block(node, "body"),
                    handlers: handlers.map(|handler| self.field_block(handler, "body")).collect(),
                }
            }
            "return_statement" => StmtKind::Return(first_expr()),
            "throw_statement" => StmtKind::Throw(first_expr()),
            "break_statement" => StmtKind::Break,
            "continue_statement" => StmtKind::Continue,
            "goto_statement" => StmtKind::Return(None),
            "ERROR" | "labeled_statement" | "attributed_statement" | "preproc_else" | "case_statement" => {
                return self.statements(&children(node));
            }
            kind if kind.ends_with("_expression") => StmtKind::Expr(self.expr(node)),
            _ => return vec![],
        };
        before.push(self.cursor.stmt(node, kind));
        before
    }

    fn conditional_compilation(&self, node: Node) -> StmtKind {
        let head = node.field("condition").or(node.field("name")).unwrap_or(node);
        let alternative = node.field("alternative");
        let mut test = self.cursor.expr(head, ExprKind::Name(format!("#{}", self.cursor.text(head))));
        if node.child(0).is_some_and(|directive| directive.kind() == "#ifndef") {
            test = self.cursor.expr(head, ExprKind::Unary(UnaryOp::Not, Box::new(test)));
        }
        let arm: Vec<Node> =
            children(node).into_iter().filter(|child| *child != head && Some(*child) != alternative).collect();
        StmtKind::If { test, then: self.statements(&arm), otherwise: self.block(alternative) }
    }

    /// `MACRO(a, b)`, which was parsed as a function whose parameters have the types `a` and `b`.
    fn macro_call(&self, head: Node) -> Stmt {
        self.cursor.stmt(
            head,
            StmtKind::Expr(self.cursor.expr(head, call(self.field(head, "declarator"), self.misread_arguments(head)))),
        )
    }

    fn misread_arguments(&self, declarator: Node) -> Vec<Expr> {
        let as_argument = |param: Node| match param.field("type") {
            Some(ty) if param.named_child_count() == 1 => self.cursor.expr(ty, ExprKind::Name(self.path(ty).0)),
            _ => self.cursor.opaque(param),
        };
        declarator.field("parameters").map(children).unwrap_or_default().into_iter().map(as_argument).collect()
    }

    /// The test of an `if`, `while` or `switch`. What it declares goes into `before`.
    fn condition(&self, statement: Node, before: &mut Vec<Stmt>) -> Expr {
        let Some(clause) = statement.field("condition") else { return self.cursor.opaque(statement) };
        before.extend(self.field_block(clause, "initializer"));
        match clause.field("value") {
            Some(value) if value.kind() == "declaration" => {
                before.extend(self.declaration(value));
                value.field("declarator").map_or(self.cursor.opaque(value), |name| self.binding(name))
            }
            Some(value) => self.expr(value),
            None => self.cursor.opaque(clause),
        }
    }

    fn cases(&self, switch: Node) -> Vec<(Vec<Expr>, Vec<Stmt>)> {
        let (mut cases, mut labels, mut has_default) = (vec![], vec![], false);
        for case in switch.field("body").map(children).unwrap_or_default() {
            let label = case.field("value");
            let mut body = children(case);
            match label {
                _ if case.kind() != "case_statement" => {
                    // A macro that expands to cases.
                    labels.push(self.cursor.opaque(case));
                    body = vec![case];
                }
                Some(label) => {
                    labels.push(self.expr(label));
                    body.retain(|child| *child != label);
                }
                None => has_default = true,
            }
            if !body.is_empty() {
                let labels = std::mem::take(&mut labels);
                cases.push((if std::mem::take(&mut has_default) { vec![] } else { labels }, self.statements(&body)));
            }
        }
        cases
    }

    /// The name, or the list of names, that a declarator binds.
    fn binding(&self, declarator: Node) -> Expr {
        let (node, _) = self.declared(declarator);
        let name = |node: Node| self.cursor.expr(node, ExprKind::Name(self.cursor.text(node).to_owned()));
        if node.kind() == "structured_binding_declarator" {
            self.cursor.expr(node, ExprKind::List(children(node).into_iter().map(name).collect()))
        } else {
            name(node)
        }
    }

    pub fn declaration(&self, node: Node) -> Vec<Stmt> {
        let constructed = |args: Vec<Expr>| {
            let ty = node.field("type").unwrap_or(node);
            let callee = self.cursor.expr(ty, ExprKind::Name(self.path(ty).0));
            self.cursor.expr(node, call(callee, args))
        };
        let declare = |declarator: Node| {
            let (mut named, suffix) = self.declared(declarator);
            let given = ["value", "default_value"].iter().find_map(|field| node.field(field));
            let mut value = declarator.field("value").or(given).map(|value| match value.kind() {
                "argument_list" => constructed(self.all(value)),
                _ => self.expr(value),
            });
            if named.kind() == "function_declarator" {
                // `T x(a, b);` parses as a function whose parameters have the types `a` and `b`.
                value = Some(constructed(self.misread_arguments(named)));
                named = named.field("declarator").unwrap_or(named);
            }
            let target = self.binding(named);
            let kind = match (target.as_name(), value) {
                (Some(name), value) => {
                    let size = named.parent().filter(|_| suffix == "[]").and_then(|array| array.field("size"));
                    let length = size.map(|size| Box::new(self.expr(size)));
                    StmtKind::Declare { name: name.to_owned(), ty: self.type_text(node) + &suffix, length, value }
                }
                (None, value) => {
                    let value = Box::new(value.unwrap_or_else(|| self.cursor.opaque(named)));
                    StmtKind::Expr(
                        self.cursor.expr(node, ExprKind::Assign { target: Box::new(target), op: None, value }),
                    )
                }
            };
            self.cursor.stmt(node, kind)
        };
        fields(node, "declarator").into_iter().map(declare).collect()
    }

    fn all(&self, node: Node) -> Vec<Expr> {
        children(node).into_iter().map(|child| self.expr(child)).collect()
    }

    fn field(&self, node: Node, name: &str) -> Expr {
        node.field(name).map_or_else(|| self.cursor.opaque(node), |child| self.expr(child))
    }

    pub fn expr(&self, node: Node) -> Expr {
        let lowered = self.cursor.nested(|| match children(node)[..] {
            [inner] if node.kind() == "parenthesized_expression" => {
                Expr { parenthesised: true, span: self.cursor.span(node), ..self.expr(inner) }
            }
            _ if let Some(ty) = type_argument(node) => self.expr(ty),
            _ => self.cursor.expr(node, self.expr_kind(node)),
        });
        lowered.unwrap_or_else(|| self.cursor.opaque(node))
    }

    fn expr_kind(&self, node: Node) -> ExprKind {
        let field = |name| Box::new(self.field(node, name));
        let operator = self.cursor.field_text(node, "operator");
        match node.kind() {
            "char_literal" if let [b'\'', byte, b'\''] = self.cursor.text(node).as_bytes() => {
                ExprKind::Int((*byte).into())
            }
            "number_literal" => integer(self.cursor.text(node)),
            "true" => ExprKind::Bool(true),
            "false" => ExprKind::Bool(false),
            "null" => ExprKind::Null,
            "string_literal" | "concatenated_string" | "raw_string_literal" => {
                ExprKind::Text(self.cursor.text(node).split('"').skip(1).step_by(2).collect(), vec![])
            }
            "identifier"
            | "this"
            | "qualified_identifier"
            | "template_function"
            | "primitive_type"
            | "type_identifier"
            | "template_type" => ExprKind::Name(self.path(node).0),
            "field_expression" => {
                let name = node.field("field").map(|field| self.path(field).0).unwrap_or_default();
                ExprKind::Member { base: field("argument"), name, arrow: operator == "->" }
            }
            "call_expression" => self.call(node),
            "subscript_expression" => match node.field("indices").map(|indices| self.all(indices)) {
                Some(mut indices) if indices.len() == 1 => {
                    ExprKind::Index(field("argument"), Box::new(indices.remove(0)))
                }
                _ => ExprKind::Opaque(vec![*field("argument")]),
            },
            "unary_expression" | "pointer_expression" => match operator {
                "!" | "not" => ExprKind::Unary(UnaryOp::Not, field("argument")),
                "-" => ExprKind::Unary(UnaryOp::Neg, field("argument")),
                "*" => ExprKind::Unary(UnaryOp::Deref, field("argument")),
                "&" => ExprKind::Unary(UnaryOp::AddressOf, field("argument")),
                _ => ExprKind::Opaque(vec![*field("argument")]),
            },
            "binary_expression" if let Some(call) = self.misread_method_call(node) => call,
            "binary_expression" => ExprKind::Binary(BinaryOp::parse(operator), field("left"), field("right")),
            "assignment_expression" => {
                let op = operator.strip_suffix('=').filter(|op| !op.is_empty()).map(BinaryOp::parse);
                ExprKind::Assign { target: field("left"), op, value: field("right") }
            }
            "update_expression" => ExprKind::Assign {
                target: field("argument"),
                op: Some(if operator == "++" { BinaryOp::Add } else { BinaryOp::Sub }),
                value: Box::new(self.cursor.expr(node, ExprKind::Int(1))),
            },
            "conditional_expression" => ExprKind::Choice {
                test: field("condition"),
                then: field("consequence"),
                otherwise: field("alternative"),
            },
            "cast_expression" => ExprKind::Cast(one_line(self.cursor.field_text(node, "type")), field("value")),
            "initializer_list" => ExprKind::List(self.all(node)),
            "compound_literal_expression" => call(*field("type"), vec![*field("value")]),
            "new_expression" => {
                let args = node.field("arguments").map(|args| self.all(args)).unwrap_or_default();
                ExprKind::Opaque(vec![self.cursor.expr(node, call(*field("type"), args))])
            }
            "lambda_expression" => {
                let params = node.field("declarator").and_then(|head| head.field("parameters"));
                ExprKind::Lambda(Box::new(Lambda { params: self.params(params), body: self.field_block(node, "body") }))
            }
            "compound_statement" => ExprKind::Lambda(Box::new(Lambda { params: vec![], body: self.block(Some(node)) })),
            "sizeof_expression" => call(self.cursor.expr(node, ExprKind::Name("sizeof".into())), vec![]),
            "decltype" | "type_descriptor" => ExprKind::Opaque(vec![]),
            _ => ExprKind::Opaque(self.all(node)),
        }
    }

    /// `view.chip<0>(i)`, which was parsed as two comparisons.
    fn misread_method_call(&self, node: Node) -> Option<ExprKind> {
        let (opening, argument) = (node.field("left")?, node.field("right")?);
        let (method, number) = (opening.field("left")?, opening.field("right")?);
        let operators = [opening, node].map(|comparison| self.cursor.field_text(comparison, "operator"));
        let kinds = [method, number, argument].map(|part| part.kind());
        (operators == ["<", ">"] && kinds == ["field_expression", "number_literal", "parenthesized_expression"]).then(
            || {
                let type_args = vec![self.cursor.text(number).to_owned()];
                ExprKind::Call(Box::new(Call {
                    callee: self.expr(method),
                    type_args,
                    args: self.all(argument),
                    launch: vec![],
                }))
            },
        )
    }

    fn call(&self, node: Node) -> ExprKind {
        let (Some(mut function), Some(arguments)) = (node.field("function"), node.field("arguments")) else {
            return ExprKind::Opaque(self.all(node));
        };
        let mut launch = vec![];
        if let (Some(grid), Some(kernel)) = (function.field("arguments"), function.field("function"))
            && self.launches.contains(&grid.start_byte())
        {
            (launch, function) = (self.all(grid), kernel);
        }
        let mut args = self.all(arguments);
        let named = function.field("field").unwrap_or(function);
        let is_named =
            matches!(named.kind(), "template_function" | "template_method" | "dependent_name" | "qualified_identifier");
        let (name, mut type_args) = if is_named { self.path(named) } else { Default::default() };
        if args.len() == 1 && function.kind() == "primitive_type" {
            return ExprKind::Cast(self.cursor.text(function).to_owned(), Box::new(args.remove(0)));
        }
        if args.len() == 1
            && type_args.len() == 1
            && ["static_cast", "reinterpret_cast", "const_cast"].contains(&name.as_str())
        {
            return ExprKind::Cast(type_args.remove(0), Box::new(args.remove(0)));
        }
        ExprKind::Call(Box::new(Call { callee: self.expr(function), type_args, args, launch }))
    }
}
