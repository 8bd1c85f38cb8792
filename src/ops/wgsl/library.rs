//! Picks from files of WGSL functions those that a kernel calls, since all that a kernel holds takes time to compile.

use std::collections::HashSet;

use super::tokens::{Declarations, tokens};

/// A function or struct of a [`Library`], with any constants before it.
pub(crate) struct Item {
    pub code: &'static str,
    pub tokens: Vec<&'static str>,
    /// The names that it declares.
    pub names: HashSet<&'static str>,
}

/// Some files of WGSL, cut into items.
pub(crate) struct Library {
    items: Vec<Item>,
}

impl Library {
    /// Cuts `files` into items, each of which ends with a brace at the start of a line.
    pub fn new(files: &[&'static str]) -> Self {
        let mut items = Vec::new();
        for file in files {
            for code in file.split_inclusive("\n}") {
                let tokens = tokens(code);
                let names = Declarations::find(&tokens).names;
                items.push(Item { code, tokens, names });
            }
        }
        Self { items }
    }

    /// The items that declare any of the `wanted` names, and those that they need in turn.
    pub fn items_for(&self, mut wanted: HashSet<&str>) -> Vec<&Item> {
        let mut unused: Vec<&Item> = self.items.iter().collect();
        let mut items = Vec::new();
        while let Some(place) = unused.iter().position(|item| item.names.iter().any(|name| wanted.contains(name))) {
            let item = unused.swap_remove(place);
            wanted.extend(&item.tokens);
            items.push(item);
        }
        items
    }

    /// Puts before `code` what it needs of the library.
    pub fn complete(&self, code: &str) -> String {
        let mut whole = String::new();
        for item in self.items_for(tokens(code).into_iter().collect()) {
            whole += item.code;
        }
        whole + "\n" + code
    }
}

#[cfg(test)]
mod tests {
    use super::Library;

    #[test]
    fn a_kernel_gets_what_it_calls_and_no_more() {
        let library = Library::new(&["fn inner() {\n}\nfn unused() {\n}\n", "fn outer() {\n inner();\n}\n"]);
        let code = library.complete("// Not unused().\nfn run() { outer(); outer(); }");
        assert_eq!(code.matches("fn inner").count(), 1);
        assert_eq!(code.matches("fn outer").count(), 1);
        assert!(!code.contains("fn unused"));
    }
}
