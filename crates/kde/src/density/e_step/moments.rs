//! The mean and covariance of a mixture, from those of its kernels.
//!
//! The posterior is such a mixture. So are the derivatives of ln p: the score is the mean of the
//! kernels' scores, and the Hessian is the mean of their Hessians plus the covariance of their scores.

use crate::density::e_step::responsibilities::Responsibilities;
use crate::numeric::simd::triangle::{self, at, size};
use crate::numeric::simd::{Lanes, Simd, fixed_or, scratch, scratch_heap};

pub struct MixtureMoments<S: Simd, const D: usize> {
    dimensions: usize,
    /// A vector for each kernel.
    pub vectors: Vec<Lanes<S>>,
    /// The triangle of a matrix for each kernel.
    pub matrices: Vec<Lanes<S>>,
    /// Σₖ shareₖ·vectorₖ
    pub mean: Vec<Lanes<S>>,
    /// Σₖ shareₖ·(matrixₖ + (vectorₖ − mean)(vectorₖ − mean)ᵀ)
    pub matrix: Vec<Lanes<S>>,
    anchor: Vec<Lanes<S>>,
    offset: Vec<Lanes<S>>,
}

impl<S: Simd, const D: usize> MixtureMoments<S, D> {
    #[inline(always)]
    pub fn new(responsibilities: &Responsibilities<S, D>) -> Self {
        let (simd, d, kernels) =
            (responsibilities.simd, responsibilities.dimensions(), responsibilities.of_kernels.len());
        Self {
            dimensions: d,
            vectors: Lanes::zeros(simd, kernels * d),
            matrices: Lanes::zeros(simd, kernels * size(d)),
            mean: Lanes::zeros(simd, d),
            matrix: Lanes::zeros(simd, size(d)),
            anchor: scratch_heap::<S, D>(simd, d),
            offset: scratch_heap::<S, D>(simd, d),
        }
    }

    /// Sums offsets from the heaviest kernel's vector, so that nothing large cancels.
    #[inline(always)]
    pub fn combine(&mut self, responsibilities: &[Lanes<S>]) {
        let (d, zero) = (fixed_or::<D>(self.dimensions), responsibilities[0].constant(0.0));
        let mut stacks = ([zero; 9], [zero; 9], [zero; 9], [zero; 9]);
        let anchor = scratch::<S, D>(&mut stacks.0, &mut self.anchor, d);
        let offset = scratch::<S, D>(&mut stacks.1, &mut self.offset, d);
        let mean = scratch::<S, D>(&mut stacks.2, &mut self.mean, d);
        let matrix = scratch::<S, D>(&mut stacks.3, &mut self.matrix, size(d));
        let mut heaviest = zero;
        for (&share, vector) in responsibilities.iter().zip(self.vectors.chunks_exact(d)) {
            for a in 0..d {
                anchor[a] = share.above(heaviest).select(vector[a], anchor[a]);
            }
            heaviest = heaviest.max(share);
        }
        mean.fill(zero);
        matrix.fill(zero);
        let kernels = self.vectors.chunks_exact(d).zip(self.matrices.chunks_exact(size(d)));
        for (&share, (vector, own_matrix)) in responsibilities.iter().zip(kernels) {
            for a in 0..d {
                offset[a] = vector[a] - anchor[a];
            }
            triangle::add_moments(d, share, offset, mean, matrix);
            triangle::add_scaled(share, own_matrix, matrix);
        }
        for a in 0..d {
            for b in 0..=a {
                matrix[at(a, b)] = matrix[at(a, b)].sub_product(mean[a], mean[b]);
            }
        }
        for a in 0..d {
            mean[a] += anchor[a];
        }
        if D != 0 {
            self.mean[..d].copy_from_slice(&stacks.2[..d]);
            self.matrix[..size(d)].copy_from_slice(&stacks.3[..size(d)]);
        }
    }

    /// Leaves the score ∇ ln p in `mean`, and the Hessian ∇² ln p in `matrix`.
    #[inline(always)]
    pub fn differentiate(&mut self, responsibilities: &Responsibilities<S, D>) {
        let d = responsibilities.dimensions();
        for k in 0..responsibilities.of_kernels.len() {
            let score = &mut self.vectors[k * d..][..d];
            responsibilities.negated_score(k, score);
            negate(score);
            if responsibilities.noise_changed {
                let hessian = &mut self.matrices[k * size(d)..][..size(d)];
                responsibilities.precision(k, hessian);
                negate(hessian);
            }
        }
        self.combine(&responsibilities.of_kernels);
    }
}

#[inline(always)]
fn negate<S: Simd>(entries: &mut [Lanes<S>]) {
    for entry in entries {
        *entry = -*entry;
    }
}
