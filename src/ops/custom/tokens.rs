//! Just enough reading of WGSL to find the names in it.

use std::collections::HashSet;

/// The words and signs of `code`.
pub(super) fn tokens(code: &str) -> Vec<&str> {
    pieces(code).filter(|piece| !piece.trim().is_empty() && !is_comment(piece)).collect()
}

fn is_comment(piece: &str) -> bool {
    piece.starts_with("//") || piece.starts_with("/*")
}

/// Cuts WGSL into words, comments and single other characters.
pub(super) fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let end = match first {
            _ if rest.starts_with("//") => rest.find(['\n', '\r']),
            _ if rest.starts_with("/*") => end_of_block_comment(rest.as_bytes()),
            _ if is_word(first) => rest.find(|c| !is_word(c)),
            _ => Some(first.len_utf8()),
        };
        let piece;
        (piece, rest) = rest.split_at(end.unwrap_or(rest.len()));
        Some(piece)
    })
}

/// These comments nest.
fn end_of_block_comment(text: &[u8]) -> Option<usize> {
    let (mut depth, mut at) = (0, 0);
    loop {
        (depth, at) = match text.get(at..at + 2)? {
            b"/*" => (depth + 1, at + 2),
            b"*/" => (depth - 1, at + 2),
            _ => (depth, at + 1),
        };
        if depth == 0 {
            return Some(at);
        }
    }
}

/// The names declared outside of functions, and those among them of storage buffers and textures. naga cannot tell us,
/// since the code does not parse until `layouts` has these fields.
pub(super) fn declarations<'a>(tokens: &[&'a str]) -> (HashSet<&'a str>, Vec<&'a str>) {
    let (mut declared, mut arrays, mut depth) = (HashSet::new(), Vec::new(), 0);
    for start in 0..tokens.len() {
        match tokens[start..] {
            ["{", ..] => depth += 1,
            ["}", ..] => depth -= 1,
            _ if depth != 0 => {}
            ["var", "<", space, ..] => {
                let name = tokens[start..].iter().skip_while(|&&token| token != ">").nth(1).copied();
                let is_new = name.is_some_and(|name| declared.insert(name));
                arrays.extend(name.filter(|_| is_new && space == "storage"));
            }
            ["var", name, ":", class, ..] if class.starts_with("texture_") => {
                arrays.extend(declared.insert(name).then_some(name))
            }
            ["fn" | "const" | "struct" | "alias" | "override" | "var", name, ..] => drop(declared.insert(name)),
            _ => {}
        }
    }
    (declared, arrays)
}
