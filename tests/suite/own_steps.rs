//! A user's own corrections, penalties and algorithms in a reconstruction.
