//! Vectors, matrices and random numbers.

pub mod columns;
pub mod covariance;
pub mod linalg;
pub mod random;
pub mod simd;
pub mod whitening;
