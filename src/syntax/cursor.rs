//! Helpers for reading a tree-sitter tree, shared by the lowerings of C++ and Python.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::{LazyLock, Once};

use libmimalloc_sys::{mi_free, mi_malloc, mi_realloc, mi_zalloc};
use rustc_hash::FxHashMap;
use tree_sitter::{Allocator, Language, Node, Parser, Tree};

use super::ir::{Expr, ExprKind, Stmt, StmtKind};
use crate::base::source::Span;

/// Syntax nested deeper than this is dropped, which bounds every later recursion.
pub const MAX_NESTING: usize = 400;

/// Parsing is mostly small allocations, which mimalloc makes quicker than the system's allocator.
fn use_mimalloc() {
    extern "C" fn calloc(count: usize, size: usize) -> *mut c_void {
        // SAFETY: any size is valid, and one that is too large gives null.
        unsafe { mi_zalloc(count.saturating_mul(size)) }
    }
    static DONE: Once = Once::new();
    let allocator = Allocator { malloc: mi_malloc, calloc, realloc: mi_realloc, free: mi_free };
    // SAFETY: every parser is made after this, so tree-sitter holds no memory of another allocator.
    DONE.call_once(|| unsafe { tree_sitter::set_allocator(Some(allocator)) });
}

pub trait Field: Sized {
    /// As `child_by_field_name`, which compares the name with each of the grammar's fields in turn.
    fn field(&self, name: &str) -> Option<Self>;
}

impl Field for Node<'_> {
    fn field(&self, name: &str) -> Option<Self> {
        static IDS: LazyLock<[(Language, FxHashMap<String, u16>); 2]> = LazyLock::new(|| {
            [tree_sitter_cpp::LANGUAGE, tree_sitter_python::LANGUAGE].map(Language::from).map(|grammar| {
                let ids = (1..=grammar.field_count() as u16)
                    .filter_map(|id| Some((grammar.field_name_for_id(id)?.to_owned(), id)))
                    .collect();
                (grammar, ids)
            })
        });
        let (_, ids) = IDS.iter().find(|(grammar, _)| *grammar == *self.language())?;
        self.child_by_field_id(*ids.get(name)?)
    }
}

pub fn parse_tree(text: &[u8], grammar: Language) -> Tree {
    use_mimalloc();
    let mut parser = Parser::new();
    parser.set_language(&grammar).expect("the grammar is linked at a matching version");
    parser.parse(text, None).expect("no timeout or cancellation is set")
}

pub struct Cursor<'t> {
    source: &'t [u8],
    /// Added to tree positions, where the parsed text is an excerpt of the file.
    shift: isize,
    depth: Cell<usize>,
    pub too_deep: Cell<bool>,
}

impl<'t> Cursor<'t> {
    pub fn new(source: &'t [u8], shift: isize) -> Self {
        Self { source, shift, depth: Cell::new(0), too_deep: Cell::new(false) }
    }

    pub fn text(&self, node: Node) -> &'t str {
        std::str::from_utf8(&self.source[node.byte_range()]).unwrap_or("")
    }

    pub fn field_text(&self, node: Node, field: &str) -> &'t str {
        node.field(field).map_or("", |child| self.text(child))
    }

    pub fn span(&self, node: Node) -> Span {
        Span::new(
            node.start_byte().saturating_add_signed(self.shift),
            node.end_byte().saturating_add_signed(self.shift),
        )
    }

    pub fn expr(&self, node: Node, kind: ExprKind) -> Expr {
        Expr::new(kind, self.span(node))
    }

    pub fn stmt(&self, node: Node, kind: StmtKind) -> Stmt {
        Stmt { kind, span: self.span(node) }
    }

    pub fn opaque(&self, node: Node) -> Expr {
        self.expr(node, ExprKind::Opaque(vec![]))
    }

    /// Runs `lower` one level deeper, or gives `None` past the limit.
    pub fn nested<T>(&self, lower: impl FnOnce() -> T) -> Option<T> {
        if self.depth.get() >= MAX_NESTING {
            self.too_deep.set(true);
            return None;
        }
        self.depth.set(self.depth.get() + 1);
        let result = lower();
        self.depth.set(self.depth.get() - 1);
        Some(result)
    }
}

/// The named children, without comments.
pub fn children(node: Node) -> Vec<Node> {
    let is_code = |child: &Node| !matches!(child.kind(), "comment" | "line_continuation");
    node.named_children(&mut node.walk()).filter(is_code).collect()
}

pub fn fields<'t>(node: Node<'t>, name: &str) -> Vec<Node<'t>> {
    node.children_by_field_name(name, &mut node.walk()).collect()
}

/// The first place within `node` that the parser could not read.
pub fn first_error(root: Node) -> Option<Node> {
    let mut open = Vec::from_iter(root.has_error().then_some(root));
    while let Some(node) = open.pop() {
        let inner: Vec<Node> = node.children(&mut node.walk()).filter(Node::has_error).collect();
        match node {
            _ if type_argument(node).is_some() => {}
            _ if node.is_error() || node.is_missing() || inner.is_empty() => return Some(node),
            _ => open.extend(inner.into_iter().rev()),
        }
    }
    None
}

/// The `float` of `MACRO(x, float)`. The grammar makes it an error, and reads all else as it should.
pub fn type_argument(node: Node) -> Option<Node> {
    let only = (node.is_error() && node.named_child_count() == 1).then(|| node.named_child(0))??;
    (only.kind() == "primitive_type" && node.parent()?.kind() == "argument_list").then_some(only)
}

pub fn integer(literal: &str) -> ExprKind {
    let digits = literal.replace(['\'', '_'], "").to_ascii_lowercase();
    let digits = digits.trim_end_matches(['u', 'l']);
    let value = match digits.strip_prefix("0x") {
        Some(hex) => i64::from_str_radix(hex, 16).ok(),
        None if digits.contains(['.', 'e', 'f']) => return ExprKind::Real(digits.trim_end_matches('f').to_owned()),
        None => digits.parse().ok(),
    };
    value.map_or(ExprKind::Opaque(vec![]), ExprKind::Int)
}
