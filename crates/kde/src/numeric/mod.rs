//! Vectors, matrices and random numbers.

pub mod columns;
pub mod linalg;
pub mod random;
pub mod simd;
