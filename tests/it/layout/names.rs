//! Parses a crate, and records what each module defines and which names it uses. Test code is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::visit::{self, Visit};

/// The segments of a path. That of a module starts at the root of the crate, and omits `crate`.
pub type Segments = Vec<String>;

#[derive(Default)]
pub struct Module {
    /// Relative to the source folder.
    pub file: String,
    pub items: BTreeSet<String>,
    pub uses: Vec<Use>,
    /// The paths in its code, with `Self` replaced by the type.
    pub paths: BTreeSet<Segments>,
    pub members: Vec<Member>,
    pub calls: BTreeSet<MethodCall>,
}

pub struct Use {
    /// The name that it brings into scope, or `*`.
    pub name: String,
    pub path: Segments,
    pub is_reexport: bool,
}

/// A function or constant of an inherent `impl` block or of a trait.
pub struct Member {
    pub owner: Segments,
    pub name: String,
    /// For a method, how many arguments follow `self`.
    pub arguments: Option<usize>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct MethodCall {
    /// The type of the receiver, if the receiver is `self`.
    pub receiver: Option<Segments>,
    pub name: String,
    pub arguments: usize,
}

pub fn read(source: &Path) -> BTreeMap<Segments, Module> {
    let mut reader = Reader { source, modules: BTreeMap::new(), current: vec![], owner: None, locals: vec![] };
    reader.read_file("lib.rs".into());
    reader.modules
}

struct Reader<'s> {
    source: &'s Path,
    modules: BTreeMap<Segments, Module>,
    current: Segments,
    /// What `Self` stands for.
    owner: Option<Segments>,
    /// The variables that the current item has bound so far. They hide functions of the same name.
    locals: Vec<String>,
}

fn segments(path: &syn::Path) -> Segments {
    path.segments.iter().map(|segment| segment.ident.to_string()).collect()
}

fn is_test_only(attributes: &[syn::Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    let mut conditions = lists.filter(|list| list.path.is_ident("cfg")).map(|list| list.tokens.to_string());
    conditions.any(|condition| condition == "test" || condition.replace(' ', "").starts_with("all(test,"))
}

impl Reader<'_> {
    fn module(&mut self) -> &mut Module {
        self.modules.entry(self.current.clone()).or_default()
    }

    fn read_file(&mut self, file: String) {
        let text = std::fs::read_to_string(self.source.join(&file)).unwrap_or_else(|error| panic!("{file}: {error}"));
        let parsed = syn::parse_file(&text).unwrap_or_else(|error| panic!("{file}: {error}"));
        self.module().file = file;
        self.visit_file(&parsed);
    }

    fn add_uses(&mut self, prefix: &[String], tree: &syn::UseTree, is_reexport: bool) {
        let with = |last: &syn::Ident| match prefix {
            [_, ..] if last == "self" => prefix.to_vec(),
            _ => [prefix, &[last.to_string()]].concat(),
        };
        let (name, path) = match tree {
            syn::UseTree::Path(inner) => return self.add_uses(&with(&inner.ident), &inner.tree, is_reexport),
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.add_uses(prefix, tree, is_reexport));
            }
            syn::UseTree::Name(last) => (with(&last.ident).pop().unwrap(), with(&last.ident)),
            syn::UseTree::Rename(last) => (last.rename.to_string(), with(&last.ident)),
            syn::UseTree::Glob(_) => ("*".into(), prefix.to_vec()),
        };
        self.module().uses.push(Use { name, path, is_reexport });
    }

    fn add_member(&mut self, name: &syn::Ident, signature: Option<&syn::Signature>) {
        let arguments = signature.filter(|it| it.receiver().is_some()).map(|it| it.inputs.len() - 1);
        let member = self.owner.clone().map(|owner| Member { owner, name: name.to_string(), arguments });
        self.module().members.extend(member);
    }

    /// The arguments of a macro have no fixed grammar, so this visits whatever parses as an expression or a path.
    fn scan(&mut self, input: ParseStream) -> syn::Result<()> {
        while !input.is_empty() {
            let (as_expression, as_path) = (input.fork(), input.fork());
            if let Ok(expression) = as_expression.parse() {
                input.advance_to(&as_expression);
                self.visit_expr(&expression);
            } else if let Ok(path) = as_path.call(syn::Path::parse_mod_style) {
                input.advance_to(&as_path);
                self.visit_path(&path);
            } else {
                let group = input.step(|cursor| match cursor.any_group() {
                    Some((inside, _, _, rest)) => Ok((Some(inside.token_stream()), rest)),
                    None => Ok((None, cursor.token_tree().unwrap().1)),
                })?;
                group.map(|tokens| (|input: ParseStream| self.scan(input)).parse2(tokens));
            }
        }
        Ok(())
    }
}

impl<'a> Visit<'a> for Reader<'_> {
    fn visit_item(&mut self, item: &'a syn::Item) {
        let (attributes, name) = match item {
            syn::Item::Const(it) => (&it.attrs, Some(&it.ident)),
            syn::Item::Enum(it) => (&it.attrs, Some(&it.ident)),
            syn::Item::Fn(it) => (&it.attrs, Some(&it.sig.ident)),
            syn::Item::Macro(it) => (&it.attrs, it.ident.as_ref()),
            syn::Item::Static(it) => (&it.attrs, Some(&it.ident)),
            syn::Item::Struct(it) => (&it.attrs, Some(&it.ident)),
            syn::Item::Trait(it) => (&it.attrs, Some(&it.ident)),
            syn::Item::Type(it) => (&it.attrs, Some(&it.ident)),
            syn::Item::Impl(it) => (&it.attrs, None),
            syn::Item::Mod(it) => (&it.attrs, None),
            syn::Item::Use(it) => (&it.attrs, None),
            _ => return,
        };
        if !is_test_only(attributes) {
            self.module().items.extend(name.map(ToString::to_string));
            let outer = (self.owner.take(), std::mem::take(&mut self.locals));
            visit::visit_item(self, item);
            (self.owner, self.locals) = outer;
        }
    }

    fn visit_item_mod(&mut self, item: &'a syn::ItemMod) {
        let file = self.module().file.clone();
        self.current.push(item.ident.to_string());
        if item.content.is_some() {
            self.module().file = file;
            visit::visit_item_mod(self, item);
        } else {
            let stem = self.current.join("/");
            let is_flat = self.source.join(format!("{stem}.rs")).exists();
            self.read_file(stem + if is_flat { ".rs" } else { "/mod.rs" });
        }
        self.current.pop();
    }

    fn visit_item_use(&mut self, item: &'a syn::ItemUse) {
        self.add_uses(&[], &item.tree, !matches!(item.vis, syn::Visibility::Inherited));
    }

    fn visit_item_trait(&mut self, item: &'a syn::ItemTrait) {
        self.owner = Some(vec![item.ident.to_string()]);
        for member in &item.items {
            if let syn::TraitItem::Fn(function) = member {
                self.add_member(&function.sig.ident, Some(&function.sig));
            }
        }
        visit::visit_item_trait(self, item);
    }

    fn visit_item_impl(&mut self, item: &'a syn::ItemImpl) {
        if let syn::Type::Path(ty) = &*item.self_ty {
            self.owner = Some(segments(&ty.path));
        }
        for member in item.items.iter().filter(|_| item.trait_.is_none()) {
            match member {
                syn::ImplItem::Fn(it) if !is_test_only(&it.attrs) => self.add_member(&it.sig.ident, Some(&it.sig)),
                syn::ImplItem::Const(it) => self.add_member(&it.ident, None),
                _ => {}
            }
        }
        visit::visit_item_impl(self, item);
    }

    fn visit_impl_item_fn(&mut self, function: &'a syn::ImplItemFn) {
        if !is_test_only(&function.attrs) {
            self.locals.clear();
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_pat_ident(&mut self, pattern: &'a syn::PatIdent) {
        let name = pattern.ident.to_string();
        if name.starts_with(char::is_uppercase) {
            self.module().paths.insert(vec![name]);
        } else {
            self.locals.push(name);
        }
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_path(&mut self, path: &'a syn::Path) {
        let own = segments(path);
        let full = match (own.as_slice(), &self.owner) {
            ([name], _) if self.locals.contains(name) => None,
            ([first, rest @ ..], Some(owner)) if first == "Self" => Some([owner, rest].concat()),
            _ => Some(own),
        };
        self.module().paths.extend(full);
        visit::visit_path(self, path);
    }

    fn visit_expr_method_call(&mut self, call: &'a syn::ExprMethodCall) {
        let is_on_self = matches!(&*call.receiver, syn::Expr::Path(receiver) if receiver.path.is_ident("self"));
        let receiver = self.owner.clone().filter(|_| is_on_self);
        self.module().calls.insert(MethodCall { receiver, name: call.method.to_string(), arguments: call.args.len() });
        visit::visit_expr_method_call(self, call);
    }

    fn visit_macro(&mut self, call: &'a syn::Macro) {
        let _ = call.parse_body_with(|input: ParseStream| self.scan(input));
    }

    fn visit_attribute(&mut self, attribute: &'a syn::Attribute) {
        let _ = attribute.parse_args_with(|input: ParseStream| self.scan(input));
    }
}
