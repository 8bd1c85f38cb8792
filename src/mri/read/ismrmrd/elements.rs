//! Looking up elements of an XML document. A path is the names of the elements that lead to one, whatever their namespaces.

use roxmltree::Node;

/// The elements called `name` directly within `node`.
pub(super) fn children<'a, 'x>(node: Node<'a, 'x>, name: &str) -> impl Iterator<Item = Node<'a, 'x>> {
    node.children().filter(move |child| child.tag_name().name() == name)
}

/// The first element at `path` below `node`.
pub(super) fn find<'a, 'x>(mut node: Node<'a, 'x>, path: &[&str]) -> Option<Node<'a, 'x>> {
    for name in path {
        node = children(node, name).next()?;
    }
    Some(node)
}

/// The text at `path`, without the space around it.
pub(super) fn text<'a>(node: Node<'a, '_>, path: &[&str]) -> Option<&'a str> {
    find(node, path)?.children().find(Node::is_text)?.text().map(str::trim)
}

/// The text at `path` in lower case, which is empty if there is none.
pub(super) fn lowercase_text(node: Node, path: &[&str]) -> String {
    text(node, path).unwrap_or_default().to_lowercase()
}

/// The number at `path`, if it is finite and not negative.
pub(super) fn number(node: Node, path: &[&str]) -> Option<f64> {
    text(node, path)?.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number))
}
