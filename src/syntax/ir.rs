//! The small structured language that C++ and Python are lowered to.

use std::sync::OnceLock;

use crate::base::source::{Span, identifiers};

/// The numbers reach fingerprints, through operations that are not understood, so they must not change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add = 0,
    Sub = 1,
    Mul = 2,
    /// Integer division where both sides are integers: C++ `/`, Python `//`.
    Div = 3,
    /// Python `/`.
    RealDiv = 4,
    Mod = 5,
    Lt = 6,
    Le = 7,
    Gt = 8,
    Ge = 9,
    Eq = 10,
    Ne = 11,
    And = 12,
    Or = 13,
    In = 14,
    NotIn = 15,
    Shl = 16,
    Bits = 17,
}

impl BinaryOp {
    pub fn parse(text: &str) -> Self {
        match text {
            "+" => Self::Add,
            "-" => Self::Sub,
            "*" => Self::Mul,
            "/" | "//" => Self::Div,
            "%" => Self::Mod,
            "<" => Self::Lt,
            "<=" => Self::Le,
            ">" => Self::Gt,
            ">=" => Self::Ge,
            "==" | "is" => Self::Eq,
            "!=" | "is not" | "not_eq" => Self::Ne,
            "&&" | "and" => Self::And,
            "||" | "or" => Self::Or,
            "in" => Self::In,
            "not in" => Self::NotIn,
            "<<" => Self::Shl,
            _ => Self::Bits,
        }
    }

    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Lt | Self::Le | Self::Gt | Self::Ge | Self::Eq | Self::Ne)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnaryOp {
    Not,
    Neg,
    Deref,
    AddressOf,
    /// Python `*args`.
    Spread,
}

#[derive(Debug, Clone)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
    pub parenthesised: bool,
}

#[derive(Debug, Clone)]
pub enum ExprKind {
    Int(i64),
    /// A floating-point literal, without its suffix.
    Real(String),
    Bool(bool),
    Null,
    /// A string literal: its content, and the expressions that an f-string interpolates.
    Text(String, Vec<Expr>),
    /// An identifier, with any `::` qualifiers and without template arguments.
    Name(String),
    Member {
        base: Box<Expr>,
        name: String,
        arrow: bool,
    },
    Call(Box<Call>),
    Keyword(String, Box<Expr>),
    Index(Box<Expr>, Box<Expr>),
    Slice(Option<Box<Expr>>, Option<Box<Expr>>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    Choice {
        test: Box<Expr>,
        then: Box<Expr>,
        otherwise: Box<Expr>,
    },
    Cast(String, Box<Expr>),
    List(Vec<Expr>),
    Assign {
        target: Box<Expr>,
        op: Option<BinaryOp>,
        value: Box<Expr>,
    },
    Lambda(Box<Lambda>),
    Comprehension(Box<Comprehension>),
    /// Anything else. Its parts are still evaluated.
    Opaque(Vec<Expr>),
}

#[derive(Debug, Clone)]
pub struct Call {
    pub callee: Expr,
    pub type_args: Vec<String>,
    pub args: Vec<Expr>,
    /// The grid and block of a CUDA launch.
    pub launch: Vec<Expr>,
}

#[derive(Debug, Clone)]
pub struct Lambda {
    pub params: Vec<Param>,
    pub body: Vec<Stmt>,
}

#[derive(Debug, Clone)]
pub struct Comprehension {
    pub target: Expr,
    pub source: Expr,
    pub filter: Option<Expr>,
    pub element: Expr,
}

#[derive(Debug, Clone)]
pub struct Stmt {
    pub kind: StmtKind,
    pub span: Span,
}

#[derive(Debug, Clone)]
pub enum StmtKind {
    Expr(Expr),
    Declare {
        name: String,
        ty: String,
        /// The `n` of `T name[n]`.
        length: Option<Box<Expr>>,
        value: Option<Expr>,
    },
    If {
        test: Expr,
        then: Vec<Stmt>,
        otherwise: Vec<Stmt>,
    },
    Loop {
        setup: Vec<Stmt>,
        test: Option<Expr>,
        step: Option<Expr>,
        body: Vec<Stmt>,
    },
    ForEach {
        target: Expr,
        source: Expr,
        body: Vec<Stmt>,
    },
    /// Each case has its labels and its body. A case with no labels is `default`.
    Switch {
        subject: Expr,
        cases: Vec<(Vec<Expr>, Vec<Stmt>)>,
    },
    Try {
        body: Vec<Stmt>,
        handlers: Vec<Vec<Stmt>>,
    },
    Block(Vec<Stmt>),
    /// Python's `assert`.
    Assert {
        test: Expr,
        message: Option<Expr>,
    },
    Return(Option<Expr>),
    Throw(Option<Expr>),
    Break,
    Continue,
}

#[derive(Debug, Clone)]
pub struct Param {
    pub name: String,
    /// As written, with `*` or `&`; empty where the language gives none.
    pub ty: String,
    pub default: Option<Expr>,
    pub variadic: bool,
    pub span: Span,
}

#[derive(Debug, Clone, Default)]
pub struct Function {
    pub name: String,
    /// With its class or enclosing function, as shown to the user.
    pub full_name: String,
    pub class: Option<String>,
    pub params: Vec<Param>,
    pub returns: String,
    pub body: Vec<Stmt>,
    pub span: Span,
    /// Only this file can call it.
    pub private: bool,
    /// It runs on an accelerator, where it cannot raise an error.
    pub on_device: bool,
    /// Python decorators, or the macro that defines the function.
    pub decorators: Vec<String>,
    /// The macro in `MACRO(name)(params) {...}`.
    pub defined_by_macro: bool,
    /// It is a lambda inside a top-level registration, such as TensorFlow's shape functions.
    pub is_registered_lambda: bool,
    /// Where the first piece that could not be parsed begins.
    pub first_error: Option<usize>,
    /// Every name that it calls or refers to, unqualified and sorted.
    pub mentions: Vec<String>,
    /// Each name that it gives to a template's instance, with the name of the template.
    pub aliases: Vec<(String, String)>,
}

impl Function {
    /// The template that `name` stands for here, or else `name` itself.
    pub fn unaliased<'f>(&'f self, name: &'f str) -> &'f str {
        self.aliases.iter().find(|(alias, _)| alias == name).map_or(name, |(_, template)| template)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Class {
    pub name: String,
    pub span: Span,
    pub bases: Vec<String>,
    /// Name and type of each data member.
    pub fields: Vec<(String, String)>,
    /// The data members that are declared constant, with an integer as their value.
    pub constants: Vec<(String, i64)>,
}

/// A `#define`. Its body is parsed on first use.
#[derive(Debug)]
pub struct Macro {
    pub name: String,
    pub params: Vec<Param>,
    /// From its name to its end.
    pub span: Span,
    pub body_span: Span,
    pub(super) body: OnceLock<Vec<Stmt>>,
}

#[derive(Debug, Clone)]
pub struct Import {
    /// An include path, or a dotted module.
    pub module: String,
    /// The name taken from the module, and what it is called here.
    pub item: Option<String>,
    pub alias: Option<String>,
}

#[derive(Debug, Default)]
pub struct Module {
    pub functions: Vec<Function>,
    pub classes: Vec<Class>,
    pub macros: Vec<Macro>,
    /// The macros that take no arguments. The evaluator does not expand these.
    pub plain_macros: Vec<Macro>,
    pub imports: Vec<Import>,
    /// Names that the file's top level binds to an integer, or to another name.
    pub constants: Vec<(String, Expr)>,
    /// Calls at the top level, which register things: the callee, and the identifiers in the call.
    pub registrations: Vec<(String, Vec<String>)>,
    /// Pieces outside any function that could not be parsed.
    pub errors: Vec<Span>,
    /// Nesting passed the limit, and what lay deeper was dropped.
    pub too_deep: bool,
}

/// The last component of a `::` or dotted path.
pub fn unqualified(name: &str) -> &str {
    name.bytes().rposition(|byte| byte == b':' || byte == b'.').map_or(name, |at| &name[at + 1..])
}

/// The name of a C++ type, without its qualifiers and template arguments.
pub fn outer_type(ty: &str) -> Option<&str> {
    identifiers(ty.split('<').next()?).last()
}

/// The last two components of a `::` or dotted path. The first is empty if there is only one.
pub fn split_path(path: &str) -> (&str, &str) {
    let name = unqualified(path);
    (unqualified(path[..path.len() - name.len()].trim_end_matches([':', '.'])), name)
}

impl Call {
    /// The function's or method's own name.
    pub fn name(&self) -> &str {
        match &self.callee.kind {
            ExprKind::Name(name) | ExprKind::Member { name, .. } => unqualified(name),
            _ => "",
        }
    }
}

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Self {
        Self { kind, span, parenthesised: false }
    }

    pub fn as_name(&self) -> Option<&str> {
        if let ExprKind::Name(name) = &self.kind { Some(name) } else { None }
    }

    /// `a.b.c` as text.
    pub fn dotted(&self) -> Option<String> {
        match &self.kind {
            ExprKind::Name(name) => Some(name.clone()),
            ExprKind::Member { base, name, .. } => Some(format!("{}.{name}", base.dotted()?)),
            _ => None,
        }
    }

    pub fn as_call(&self) -> Option<&Call> {
        if let ExprKind::Call(call) = &self.kind { Some(call) } else { None }
    }

    /// The direct subexpressions. A lambda's body is not among them.
    pub fn children(&self) -> Vec<&Expr> {
        use ExprKind::*;
        match &self.kind {
            Int(_) | Real(_) | Bool(_) | Null | Name(_) | Lambda(_) => vec![],
            Member { base: one, .. } | Keyword(_, one) | Unary(_, one) | Cast(_, one) => vec![one],
            Index(a, b) | Binary(_, a, b) | Assign { target: a, value: b, .. } => vec![a, b],
            Slice(a, b) => a.iter().chain(b).map(Box::as_ref).collect(),
            Choice { test, then, otherwise } => vec![test, then, otherwise],
            Text(_, all) | List(all) | Opaque(all) => all.iter().collect(),
            Call(call) => std::iter::once(&call.callee).chain(&call.launch).chain(&call.args).collect(),
            Comprehension(each) => [&each.source, &each.element].into_iter().chain(&each.filter).collect(),
        }
    }

    /// Visits this expression and all within it, lambdas included.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        visit(self);
        if let ExprKind::Lambda(lambda) = &self.kind {
            walk_exprs(&lambda.body, visit);
        }
        self.children().into_iter().for_each(|child| child.walk(visit));
    }

    pub fn any(&self, test: impl Fn(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found |= test(expr));
        found
    }

    /// The operands of a chain such as `a * b * c`, where `joint` is its operator.
    pub fn joined_by(&self, joint: BinaryOp) -> Vec<&Expr> {
        match &self.kind {
            ExprKind::Binary(op, a, b) if *op == joint => [a.joined_by(joint), b.joined_by(joint)].concat(),
            _ => vec![self],
        }
    }

    /// What it assigns to, or takes the address of.
    pub fn written(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Assign { target, .. } | ExprKind::Unary(UnaryOp::AddressOf, target) => Some(target),
            _ => None,
        }
    }

    /// The variables that it reads, in order, each once. Names of called functions are left out.
    pub fn variables(&self) -> Vec<&str> {
        let (mut names, mut callees) = (Vec::new(), Vec::new());
        self.walk(&mut |expr| match &expr.kind {
            ExprKind::Call(call) => callees.push(call.callee.span),
            ExprKind::Name(name)
                if !name.contains("::") && !callees.contains(&expr.span) && !names.contains(&name.as_str()) =>
            {
                names.push(name.as_str());
            }
            _ => {}
        });
        names
    }
}

impl Stmt {
    /// The expressions that the statement holds directly.
    pub fn exprs(&self) -> Vec<&Expr> {
        use StmtKind::*;
        match &self.kind {
            Expr(one) | If { test: one, .. } | Switch { subject: one, .. } => vec![one],
            Declare { value: one, .. } | Return(one) | Throw(one) => one.iter().collect(),
            Loop { test, step, .. } => test.iter().chain(step).collect(),
            ForEach { target, source, .. } => vec![target, source],
            Assert { test, message } => std::iter::once(test).chain(message).collect(),
            Try { .. } | Block(_) | Break | Continue => vec![],
        }
    }

    /// The blocks that the statement holds directly.
    pub fn blocks(&self) -> Vec<&[Stmt]> {
        use StmtKind::*;
        match &self.kind {
            If { then, otherwise, .. } => vec![then, otherwise],
            Loop { setup, body, .. } => vec![setup, body],
            ForEach { body, .. } | Block(body) => vec![body],
            Switch { cases, .. } => cases.iter().map(|(_, body)| body.as_slice()).collect(),
            Try { body, handlers } => std::iter::once(body).chain(handlers).map(Vec::as_slice).collect(),
            _ => vec![],
        }
    }
}

/// Visits every expression in `block`, at any depth.
pub fn walk_exprs<'a>(block: &'a [Stmt], visit: &mut dyn FnMut(&'a Expr)) {
    for stmt in block {
        stmt.exprs().into_iter().for_each(|expr| expr.walk(visit));
        stmt.blocks().into_iter().for_each(|inner| walk_exprs(inner, visit));
    }
}

/// Visits `block` and every block within it, those of lambdas included.
pub fn walk_blocks<'a>(block: &'a [Stmt], visit: &mut dyn FnMut(&'a [Stmt])) {
    fn lambdas<'a>(expr: &'a Expr, visit: &mut dyn FnMut(&'a [Stmt])) {
        if let ExprKind::Lambda(lambda) = &expr.kind {
            walk_blocks(&lambda.body, visit);
        }
        expr.children().into_iter().for_each(|child| lambdas(child, visit));
    }
    visit(block);
    for stmt in block {
        stmt.exprs().into_iter().for_each(|expr| lambdas(expr, visit));
        stmt.blocks().into_iter().for_each(|inner| walk_blocks(inner, visit));
    }
}

/// Visits every statement in `block`, at any depth.
pub fn walk_stmts<'a>(block: &'a [Stmt], visit: &mut dyn FnMut(&'a Stmt)) {
    walk_blocks(block, &mut |inner| inner.iter().for_each(&mut *visit));
}
