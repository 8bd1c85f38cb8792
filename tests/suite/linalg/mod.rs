//! Linear algebra against its defining equations, and against matrices whose factors are known, all in double precision.

mod cutoff;
mod factors;
mod matrices;
mod products;
mod square;
