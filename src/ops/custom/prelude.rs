//! The *prelude* is the WGSL that users' kernels may call without defining it: complex arithmetic, functions and indexing.
//!
//! A kernel gets only the part that it uses, under names that do not clash with its own, so that a prelude that grows breaks no
//! program.

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::ops::wgsl::library::{Item, Library};
use crate::ops::wgsl::tokens::pieces;
use crate::ops::wgsl::{COMPLEX, FUNCTIONS, TRANSCENDENTAL};

const INDEXING: &str = include_str!("../../../shaders/indexing.wgsl");
static WHOLE_PRELUDE: LazyLock<Library> =
    LazyLock::new(|| Library::new(&[COMPLEX, FUNCTIONS, TRANSCENDENTAL, INDEXING]));

/// The part of the prelude that one kernel uses.
pub(super) struct Prelude<'a> {
    items: Vec<&'static Item>,
    /// The names that the kernel declares itself.
    users_names: &'a HashSet<&'a str>,
}

impl<'a> Prelude<'a> {
    /// Picks the items that a kernel mentions and does not declare itself, and those that they need in turn.
    pub fn for_code(users_tokens: &[&str], users_names: &'a HashSet<&'a str>) -> Self {
        let mut wanted: HashSet<&str> =
            users_tokens.iter().copied().filter(|token| !users_names.contains(token)).collect();
        // Every kernel has the uniform `layouts`, whose fields have this type.
        wanted.insert("Layout");

        Self { items: WHOLE_PRELUDE.items_for(wanted), users_names }
    }

    fn declares(&self, name: &str) -> bool {
        name == "layouts" || self.items.iter().any(|item| item.names.contains(name))
    }

    /// What the prelude's `name` is called in this kernel: it gets a prefix if the user has taken the name.
    pub fn name(&self, name: &str) -> String {
        if self.users_names.contains(name) && self.declares(name) { format!("larmor_{name}") } else { name.to_owned() }
    }

    /// The WGSL of the items, with the names that they have in this kernel.
    pub fn code(&self) -> String {
        let mut code = String::new();
        for item in &self.items {
            for piece in pieces(item.code) {
                code += &self.name(piece);
            }
            code.push('\n');
        }
        code
    }

    /// A name of the user's that the prelude would call in place of one of WGSL's own functions.
    pub fn hidden_built_in(&self) -> Option<&'a str> {
        for item in &self.items {
            for pair in item.tokens.windows(2) {
                if let [called, "("] = *pair
                    && !self.declares(called)
                    && let Some(&name) = self.users_names.get(called)
                {
                    return Some(name);
                }
            }
        }
        None
    }
}
