//! `kde`: chooses the centres and the bandwidth of a kernel density estimate.

pub mod bandwidth;
