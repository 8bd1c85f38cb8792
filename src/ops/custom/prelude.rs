//! The part of the prelude that a kernel uses, under names that do not clash with the kernel's.
//!
//! Both keep a prelude that grows from breaking any program.

use std::collections::HashSet;

use super::tokens::{declarations, pieces, tokens};
use crate::ops::wgsl::{COMPLEX, FUNCTIONS, TRANSCENDENTAL};

pub(super) struct Prelude<'a> {
    items: Vec<Item>,
    users_names: &'a HashSet<&'a str>,
}

/// A function or struct of the prelude, with any constants before it.
struct Item {
    code: &'static str,
    tokens: Vec<&'static str>,
    names: HashSet<&'static str>,
}

impl<'a> Prelude<'a> {
    pub fn for_code(users_tokens: &[&str], users_names: &'a HashSet<&'a str>) -> Self {
        let sources = [COMPLEX, FUNCTIONS, TRANSCENDENTAL, include_str!("../../../shaders/indexing.wgsl")];
        let parts = sources.into_iter().flat_map(|source| source.split_inclusive("\n}"));
        let item = |code| Item { code, tokens: tokens(code), names: declarations(&tokens(code)).0 };
        let (mut unused, mut items): (Vec<Item>, _) = (parts.map(item).collect(), Vec::new());
        let mut wanted: HashSet<&str> =
            users_tokens.iter().copied().filter(|token| !users_names.contains(token)).collect();
        wanted.insert("Layout");
        while let Some(place) = unused.iter().position(|item| item.names.iter().any(|name| wanted.contains(name))) {
            wanted.extend(&unused[place].tokens);
            items.push(unused.swap_remove(place));
        }
        Self { items, users_names }
    }

    fn declares(&self, name: &str) -> bool {
        name == "layouts" || self.items.iter().any(|item| item.names.contains(name))
    }

    /// What the prelude calls its own `name`.
    pub fn name(&self, name: &str) -> String {
        if self.users_names.contains(name) && self.declares(name) { format!("larmor_{name}") } else { name.to_owned() }
    }

    pub fn code(&self) -> String {
        self.items.iter().flat_map(|item| pieces(item.code).chain(["\n"])).map(|piece| self.name(piece)).collect()
    }

    /// A name of the user's that the prelude would call in place of one of WGSL's own functions.
    pub fn hidden_built_in(&self) -> Option<&'a str> {
        let calls = self.items.iter().flat_map(|item| item.tokens.windows(2)).filter(|pair| pair[1] == "(");
        calls.filter(|pair| !self.declares(pair[0])).find_map(|pair| self.users_names.get(pair[0]).copied())
    }
}
