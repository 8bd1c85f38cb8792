//! Just enough reading of WGSL to find the names in it.

use std::collections::HashSet;

/// The words and signs of `code`, without its spaces and comments.
pub(crate) fn tokens(code: &str) -> Vec<&str> {
    pieces(code).filter(|piece| !piece.trim().is_empty() && !is_comment(piece)).collect()
}

fn is_comment(piece: &str) -> bool {
    piece.starts_with("//") || piece.starts_with("/*")
}

/// Cuts WGSL into words, comments and single other characters, which together are all of it.
pub(crate) fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let (piece, after) = rest.split_at(first_piece_len(rest)?);
        rest = after;
        Some(piece)
    })
}

/// The bytes of the word, comment or other character that `code` starts with, or `None` if it is empty.
fn first_piece_len(code: &str) -> Option<usize> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let first = code.chars().next()?;
    let end = if code.starts_with("//") {
        code.find(['\n', '\r'])
    } else if code.starts_with("/*") {
        end_of_block_comment(code.as_bytes())
    } else if is_in_word(first) {
        code.find(|c| !is_in_word(c))
    } else {
        Some(first.len_utf8())
    };
    Some(end.unwrap_or(code.len()))
}

/// Where the block comment that `text` starts with ends, or `None` if it never does. Such comments nest.
fn end_of_block_comment(text: &[u8]) -> Option<usize> {
    let mut depth = 0;
    let mut at = 0;
    loop {
        match text.get(at..at + 2)? {
            b"/*" => {
                depth += 1;
                at += 2;
            }
            b"*/" => {
                depth -= 1;
                at += 2;
            }
            _ => at += 1,
        }
        if depth == 0 {
            return Some(at);
        }
    }
}

/// What some WGSL declares outside of its functions.
///
/// naga, wgpu's parser, cannot tell us: a user's code does not parse until `layouts` has a field for each of its arrays.
#[derive(Default)]
pub(crate) struct Declarations<'a> {
    pub names: HashSet<&'a str>,
    /// The names of the storage buffers and textures, in order.
    pub arrays: Vec<&'a str>,
}

impl<'a> Declarations<'a> {
    pub fn find(tokens: &[&'a str]) -> Self {
        let mut found = Self::default();
        let mut depth = 0;
        for start in 0..tokens.len() {
            match tokens[start] {
                "{" => depth += 1,
                "}" => depth -= 1,
                _ if depth == 0 => found.add_if_declaration(&tokens[start..]),
                _ => {}
            }
        }
        found
    }

    /// Adds the name that `tokens` declare, if they start with a declaration.
    fn add_if_declaration(&mut self, tokens: &[&'a str]) {
        match *tokens {
            // Such as `var<storage, read> name`.
            ["var", "<", address_space, ..] => {
                let Some(&name) = tokens.iter().skip_while(|&&token| token != ">").nth(1) else { return };
                if address_space == "storage" {
                    self.add_array(name);
                } else {
                    self.names.insert(name);
                }
            }
            ["var", name, ":", type_name, ..] if type_name.starts_with("texture_") => self.add_array(name),
            ["fn" | "const" | "struct" | "alias" | "override" | "var", name, ..] => {
                self.names.insert(name);
            }
            _ => {}
        }
    }

    fn add_array(&mut self, name: &'a str) {
        let is_new = self.names.insert(name);
        if is_new {
            self.arrays.push(name);
        }
    }
}
