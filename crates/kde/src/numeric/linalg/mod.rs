//! Dense linear algebra for the fits. Rectangular matrices are `faer`'s own; [`Matrix`] is the small square one
//! whose entries vector code reads as a slice. Only this module calls `faer`'s routines, so that each is compiled
//! once, and never on more than one thread.

pub mod eigen;

use std::ops::{Index, IndexMut};

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt;
use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::{Accum, ColMut, Mat, MatMut, MatRef, Par};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::numeric::simd::triangle;

/// Shares of its diagonal that may be added to a matrix to undo rounding. More would change the answer.
const RIDGES: [f64; 3] = [1e-14, 1e-11, 1e-8];

pub fn breakdown(what: &str) -> Error {
    Error::Data(format!(
        "the arithmetic broke down ({what}); the values or their noise may span too many orders of magnitude"
    ))
}

/// A square matrix, stored by rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Vec<f64>>", into = "Vec<Vec<f64>>")]
pub struct Matrix {
    size: usize,
    entries: Vec<f64>,
}

impl Matrix {
    pub fn zeros(size: usize) -> Self {
        Self { size, entries: vec![0.0; size * size] }
    }

    pub fn from_fn(size: usize, mut entry: impl FnMut(usize, usize) -> f64) -> Self {
        let mut entries = Vec::with_capacity(size * size);
        for a in 0..size {
            entries.extend((0..size).map(|b| entry(a, b)));
        }
        Self { size, entries }
    }

    pub fn diagonal(size: usize, entry: impl Fn(usize) -> f64) -> Self {
        Self::from_fn(size, |a, b| if a == b { entry(a) } else { 0.0 })
    }

    pub fn from_triangle(size: usize, lower: &[f64]) -> Self {
        Self::from_fn(size, |a, b| lower[triangle::at(a, b)])
    }

    pub fn to_triangle(&self) -> Vec<f64> {
        (0..self.size).flat_map(|a| &self.row(a)[..=a]).copied().collect()
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.size
    }

    #[inline(always)]
    pub fn entries(&self) -> &[f64] {
        &self.entries
    }

    #[inline(always)]
    pub fn row(&self, a: usize) -> &[f64] {
        &self.entries[a * self.size..][..self.size]
    }

    pub fn is_zero(&self) -> bool {
        self.entries.iter().all(|&entry| entry == 0.0)
    }

    pub fn trace(&self) -> f64 {
        (0..self.size).map(|a| self[(a, a)]).sum()
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        self.entries.iter_mut().for_each(|entry| *entry *= factor);
        self
    }

    /// `self + factor * other`
    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        self.entries.iter_mut().zip(&other.entries).for_each(|(entry, other)| *entry += factor * other);
        self
    }

    /// Adds weight·x xᵀ.
    pub fn add_outer(&mut self, weight: f64, x: &[f64]) {
        for (row, xa) in self.entries.chunks_exact_mut(self.size).zip(x) {
            row.iter_mut().zip(x).for_each(|(entry, xb)| *entry += weight * (xa * xb));
        }
    }

    pub fn transposed(&self) -> Self {
        Self::from_fn(self.size, |a, b| self[(b, a)])
    }

    pub fn apply(&self, x: &[f64]) -> Vec<f64> {
        (0..self.size).map(|a| dot(self.row(a), x)).collect()
    }

    pub fn fill_with(&mut self, entry: impl Fn(usize, usize) -> f64) {
        for (a, row) in self.entries.chunks_exact_mut(self.size).enumerate() {
            row.iter_mut().enumerate().for_each(|(b, place)| *place = entry(a, b));
        }
    }

    /// Becomes `left * rightᵀ`.
    pub fn set_product_transposed(&mut self, left: &Self, right: &Self) {
        if self.size < 6 {
            return self.fill_with(|a, b| dot(left.row(a), right.row(b)));
        }
        multiply(self.transposed_view_mut(), right.view(), left.view().transpose());
    }

    /// `self * otherᵀ`
    pub fn times_transposed(&self, other: &Self) -> Self {
        let mut product = Self::zeros(self.size);
        product.set_product_transposed(self, other);
        product
    }

    /// `self * symmetric * selfᵀ`, exactly symmetric.
    pub fn sandwich(&self, symmetric: &Self) -> Self {
        self.times_transposed(symmetric).times_transposed(self).mirrored()
    }

    pub fn view(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.entries, self.size, self.size)
    }

    /// The transpose, since `faer` is fastest on columns.
    pub fn transposed_view_mut(&mut self) -> MatMut<'_, f64> {
        MatMut::from_column_major_slice_mut(&mut self.entries, self.size, self.size)
    }

    /// Adds J Jᵀ to the upper triangle, where `rows` holds the rows of J, one after another.
    pub fn add_gram(&mut self, rows: &[f64]) {
        self.add_square(MatRef::from_row_major_slice(rows, self.size, rows.len() / self.size));
    }

    /// Adds x xᵀ to the upper triangle for each x of `vectors`, which lie one after another.
    pub fn add_outers(&mut self, vectors: &[f64]) {
        self.add_square(MatRef::from_column_major_slice(vectors, self.size, vectors.len() / self.size));
    }

    fn add_square(&mut self, j: MatRef<'_, f64>) {
        let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        triangular::matmul(
            self.transposed_view_mut(),
            lower,
            Accum::Add,
            j,
            full,
            j.transpose(),
            full,
            1.0,
            Par::Seq,
        );
    }

    /// Copies the upper triangle onto the lower.
    pub fn mirrored(&self) -> Self {
        Self::from_fn(self.size, |a, b| self[(a.min(b), a.max(b))])
    }

    /// Reads the upper triangle; `None` unless the matrix is positive definite.
    pub fn cholesky(mut self) -> Option<Cholesky> {
        let scratch = llt::factor::cholesky_in_place_scratch::<f64>(self.size, Par::Seq, Default::default());
        let mut memory = MemBuffer::new(scratch);
        let (matrix, stack) = (self.transposed_view_mut(), MemStack::new(&mut memory));
        llt::factor::cholesky_in_place(matrix, Default::default(), Par::Seq, stack, Default::default())
            .ok()?;
        Some(Cholesky { transposed: self })
    }

    /// Like [`cholesky`](Self::cholesky), for a matrix that only rounding can make indefinite.
    pub fn ridged_cholesky(&self) -> Result<Cholesky> {
        let diagonal = || Self::diagonal(self.size, |a| self[(a, a)].abs().max(f64::MIN_POSITIVE));
        let ridged = |ridge| self.clone().plus(ridge, &diagonal()).cholesky();
        (self.clone().cholesky().or_else(|| RIDGES.into_iter().find_map(ridged)))
            .ok_or_else(|| breakdown("a covariance is not positive definite"))
    }

    pub fn inverse(&self) -> Result<Self> {
        Ok(self.ridged_cholesky()?.inverse())
    }

    /// Whether this is a covariance: finite, symmetric and positive semidefinite, up to rounding.
    pub fn is_covariance(&self) -> bool {
        const ROUNDING: f64 = 1e-8;
        let scale = |a: usize, b: usize| self[(a, a)].sqrt() * self[(b, b)].sqrt();
        let plausible = |a, b| {
            let (entry, bound) = (self[(a, b)], scale(a, b));
            entry.abs() <= bound * (1.0 + ROUNDING) && (entry - self[(b, a)]).abs() <= bound * ROUNDING
        };
        let correlation = |a, b| match self[(a, b)] {
            _ if a == b => 1.0 + ROUNDING,
            0.0 => 0.0,
            entry => entry / scale(a, b),
        };
        (0..self.size).all(|a| (0..self.size).all(|b| plausible(a, b)))
            && Self::from_fn(self.size, correlation).cholesky().is_some()
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    #[inline(always)]
    fn index(&self, (a, b): (usize, usize)) -> &f64 {
        &self.entries[a * self.size + b]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    #[inline(always)]
    fn index_mut(&mut self, (a, b): (usize, usize)) -> &mut f64 {
        &mut self.entries[a * self.size + b]
    }
}

impl TryFrom<Vec<Vec<f64>>> for Matrix {
    type Error = &'static str;

    fn try_from(rows: Vec<Vec<f64>>) -> std::result::Result<Self, Self::Error> {
        if rows.is_empty() || rows.iter().any(|row| row.len() != rows.len()) {
            return Err("a matrix is not square");
        }
        Ok(Self { size: rows.len(), entries: rows.concat() })
    }
}

impl From<Matrix> for Vec<Vec<f64>> {
    fn from(matrix: Matrix) -> Self {
        matrix.entries.chunks(matrix.size).map(<[f64]>::to_vec).collect()
    }
}

/// Writes `left * right`.
pub fn multiply(into: MatMut<'_, f64>, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
    matmul(into, Accum::Replace, left, right, 1.0, Par::Seq);
}

pub fn add_product(sum: MatMut<'_, f64>, left: MatRef<'_, f64>, right: MatRef<'_, f64>) {
    matmul(sum, Accum::Add, left, right, 1.0, Par::Seq);
}

pub fn product(left: MatRef<'_, f64>, right: MatRef<'_, f64>) -> Mat<f64> {
    let mut product = Mat::zeros(left.nrows(), right.ncols());
    multiply(product.as_mut(), left, right);
    product
}

/// Columns of length 1 at right angles, whose span holds these.
pub fn orthonormalise(vectors: Mat<f64>) -> Mat<f64> {
    vectors.qr().compute_thin_Q()
}

#[inline]
pub fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

pub fn difference(x: &[f64], y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| x - y).collect()
}

/// `x + factor * y`
pub fn moved(x: &[f64], factor: f64, y: &[f64]) -> Vec<f64> {
    x.iter().zip(y).map(|(x, y)| x + factor * y).collect()
}

/// V = L Lᵀ.
pub struct Cholesky {
    transposed: Matrix,
}

impl Cholesky {
    /// L
    pub fn root(&self) -> Matrix {
        Matrix::from_fn(self.transposed.size, |a, b| if b <= a { self.transposed[(b, a)] } else { 0.0 })
    }

    /// L⁻¹, which turns V into the identity.
    pub fn whitener(&self) -> Matrix {
        let mut inverse = Matrix::zeros(self.transposed.size);
        let factor = self.transposed.view().transpose();
        invert_lower_triangular(inverse.transposed_view_mut().transpose_mut(), factor, Par::Seq);
        inverse
    }

    /// V⁻¹
    pub fn inverse(&self) -> Matrix {
        let whitener = self.whitener().transposed();
        whitener.times_transposed(&whitener).mirrored()
    }

    /// ln det L
    pub fn log_volume(&self) -> f64 {
        (0..self.transposed.size).map(|a| self.transposed[(a, a)].ln()).sum()
    }

    /// V⁻¹x
    pub fn solve(&self, x: &[f64]) -> Vec<f64> {
        let mut solved = x.to_vec();
        let (factor, column) = (self.transposed.view().transpose(), ColMut::from_slice_mut(&mut solved));
        llt::solve::solve_in_place(factor, column.as_mat_mut(), Par::Seq, MemStack::new(&mut []));
        solved
    }
}
