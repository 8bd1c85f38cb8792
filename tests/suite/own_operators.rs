//! Operators of a user's own, through the public trait.
