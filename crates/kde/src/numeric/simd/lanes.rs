//! Operators over `pulp`'s vectors, so that a formula reads as it is written on paper.

use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use super::{Aligned, Simd};

/// One `f64` for each of several rows.
#[derive(Clone, Copy, Debug)]
pub struct Lanes<S: Simd> {
    pub(super) simd: S,
    pub(super) vector: S::f64s,
    _aligned: Aligned<S>,
}

/// One `bool` for each lane.
#[derive(Clone, Copy, Debug)]
pub struct Mask<S: Simd> {
    simd: S,
    bits: S::m64s,
}

/// Either lanes, or one number for all of them.
pub trait Operand<S: Simd>: Copy {
    fn vector(self, simd: S) -> S::f64s;
}

impl<S: Simd> Operand<S> for f64 {
    #[inline(always)]
    fn vector(self, simd: S) -> S::f64s {
        simd.splat_f64s(self)
    }
}

impl<S: Simd> Operand<S> for Lanes<S> {
    #[inline(always)]
    fn vector(self, _: S) -> S::f64s {
        self.vector
    }
}

macro_rules! comparisons {
    ($($name:ident $instruction:ident),*) => {$(
        #[inline(always)]
        pub fn $name(self, other: impl Operand<S>) -> Mask<S> {
            Mask { simd: self.simd, bits: self.simd.$instruction(self.vector, other.vector(self.simd)) }
        }
    )*};
}

impl<S: Simd> Lanes<S> {
    pub const COUNT: usize = S::F64_LANES;

    #[inline(always)]
    fn new(simd: S, vector: S::f64s) -> Self {
        Self { simd, vector, _aligned: [] }
    }

    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self::new(simd, simd.splat_f64s(value))
    }

    #[inline(always)]
    pub fn zeros(simd: S, count: usize) -> Vec<Self> {
        vec![Self::splat(simd, 0.0); count]
    }

    /// The first [`COUNT`](Self::COUNT) of `values`.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64]) -> Self {
        Self::new(simd, bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[..Self::COUNT])))
    }

    #[inline(always)]
    pub fn store(self, into: &mut [f64]) {
        into[..Self::COUNT].copy_from_slice(bytemuck::cast_slice(&[self.vector]));
    }

    #[inline(always)]
    pub(super) fn with(self, vector: S::f64s) -> Self {
        Self::new(self.simd, vector)
    }

    /// `value` in every lane.
    #[inline(always)]
    pub fn constant(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }

    /// `self * factor + term`
    #[inline(always)]
    pub fn mul_add(self, factor: impl Operand<S>, term: impl Operand<S>) -> Self {
        self.with(self.simd.mul_add_e_f64s(self.vector, factor.vector(self.simd), term.vector(self.simd)))
    }

    /// `self - a * b`
    #[inline(always)]
    pub fn sub_product(self, a: Self, b: impl Operand<S>) -> Self {
        self.with(self.simd.negate_mul_add_e_f64s(a.vector, b.vector(self.simd), self.vector))
    }

    /// `other` where either is NaN, on every processor.
    #[inline(always)]
    pub fn max(self, other: impl Operand<S>) -> Self {
        let other = self.with(other.vector(self.simd));
        match S::MAX_IS_A_COMPARISON {
            true => self.with(self.simd.max_f64s(self.vector, other.vector)),
            false => self.above(other).select(self, other),
        }
    }

    /// Likewise.
    #[inline(always)]
    pub fn min(self, other: impl Operand<S>) -> Self {
        let other = self.with(other.vector(self.simd));
        match S::MAX_IS_A_COMPARISON {
            true => self.with(self.simd.min_f64s(self.vector, other.vector)),
            false => self.below(other).select(self, other),
        }
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        self.with(self.simd.abs_f64s(self.vector))
    }

    #[inline(always)]
    pub fn sqrt(self) -> Self {
        self.with(self.simd.sqrt_f64s(self.vector))
    }

    #[inline(always)]
    pub fn recip(self) -> Self {
        self.constant(1.0) / self
    }

    /// The sum across lanes.
    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.simd.reduce_sum_f64s(self.vector)
    }

    comparisons!(below less_than_f64s, above greater_than_f64s, equals equal_f64s);

    #[inline(always)]
    pub fn is_nan(self) -> Mask<S> {
        !self.equals(self)
    }
}

macro_rules! operators {
    ($($operator:ident $name:ident $instruction:ident),*) => {$(
        impl<S: Simd, O: Operand<S>> $operator<O> for Lanes<S> {
            type Output = Self;

            #[inline(always)]
            fn $name(self, other: O) -> Self {
                self.with(self.simd.$instruction(self.vector, other.vector(self.simd)))
            }
        }
    )*};
}

operators!(Add add add_f64s, Sub sub sub_f64s, Mul mul mul_f64s, Div div div_f64s);

impl<S: Simd, O: Operand<S>> AddAssign<O> for Lanes<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: O) {
        *self = *self + other;
    }
}

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        self.with(self.simd.neg_f64s(self.vector))
    }
}

impl<S: Simd> Mask<S> {
    #[inline(always)]
    pub fn none(simd: S) -> Self {
        Lanes::splat(simd, 0.0).below(0.0)
    }

    #[inline(always)]
    pub fn select(self, if_true: impl Operand<S>, if_false: impl Operand<S>) -> Lanes<S> {
        let simd = self.simd;
        Lanes::new(simd, simd.select_f64s(self.bits, if_true.vector(simd), if_false.vector(simd)))
    }

    #[inline(always)]
    pub fn any(self) -> bool {
        self.simd.first_true_m64s(self.bits) < S::F64_LANES
    }
}

impl<S: Simd> BitAnd for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn bitand(self, other: Self) -> Self {
        Self { simd: self.simd, bits: self.simd.and_m64s(self.bits, other.bits) }
    }
}

impl<S: Simd> BitOr for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self { simd: self.simd, bits: self.simd.or_m64s(self.bits, other.bits) }
    }
}

impl<S: Simd> Not for Mask<S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self { simd: self.simd, bits: self.simd.not_m64s(self.bits) }
    }
}
