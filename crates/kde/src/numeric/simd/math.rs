//! `exp`, `ln` and the normal law's tail, in every lane at once.

use std::f64::consts::{LN_2, LOG2_E, SQRT_2};

use super::{Lanes, Simd};

/// Below this, `exp` gives 0. It stops short of the subnormal numbers, on which arithmetic is slow.
const EXP_UNDERFLOW: f64 = -660.0;
/// What `LN_2` lacks of ln 2.
const LN_2_REST: f64 = 2.319_046_813_846_299_6e-17;
const MANTISSA_BITS: u32 = 52;
const EXPONENT_BIAS: f64 = 1023.0;
/// Adding this to a number leaves its nearest integer in the low bits.
const ROUNDER: f64 = (1u64 << MANTISSA_BITS) as f64;

/// 1/11!, 1/10!, …, 1: within 10⁻¹⁴ of exp on ±ln(2)/2.
const EXP_SERIES: [f64; 12] = {
    let mut terms = [1.0; 12];
    let mut power = 1;
    while power < 12 {
        terms[11 - power] = terms[12 - power] / power as f64;
        power += 1;
    }
    terms
};

/// The Chebyshev interpolant of 2ˣ on ±1/2. Its relative error is under 6·10⁻¹¹.
#[rustfmt::skip]
const EXP2_POLYNOMIAL: [f64; 8] = [
    1.5303699001378845e-05, 0.00015469729140704658, 0.0013333478480888061, 0.009618025613598036,
    0.055504109063177154, 0.24022651213495422, 0.6931471805568341, 0.9999999999595622,
];

/// 2/19, 2/17, …, 2: the series of ln((1 + s)/(1 − s))/s in s².
const LN_SERIES: [f64; 10] =
    [2. / 19., 2. / 17., 2. / 15., 2. / 13., 2. / 11., 2. / 9., 2. / 7., 2. / 5., 2. / 3., 2.];

/// The Chebyshev interpolant of P(Z > x)·exp(x²/2)/t in powers of 2t − 1, where t = 4/(4 + x).
/// Its relative error is under 10⁻¹⁴ for all x ≥ 0.
#[rustfmt::skip]
const TAIL_POLYNOMIAL: [f64; 22] = [
    -1.6933137720281428e-10, 1.36523422869769e-09, -2.4209095334464863e-09, -1.2596997707574211e-08,
    3.521034324711019e-08, 5.555359001102097e-08, -2.502821520134934e-07, -1.4643569556938019e-07,
    1.4759417271389714e-06, 1.7287943230505995e-07, -8.784171029351352e-06, -4.747469120047753e-07,
    5.7773134153923685e-05, 3.3335544023122515e-05, -0.00040770450766082104, -0.0008699230198785783,
    0.0018850472313414947, 0.015099143717756005, 0.046630464490369145, 0.09678435018568775,
    0.15197416049296714, 0.18882128260393727,
];

impl<S: Simd> Lanes<S> {
    /// Highest power first. Pairs of terms go by Horner's rule in x², which halves the wait.
    #[inline(always)]
    fn polynomial<const N: usize>(self, coefficients: &[f64; N]) -> Self {
        let (square, (first, pairs)) = (self * self, coefficients.as_rchunks::<2>());
        let mut sum = self.constant(first.first().copied().unwrap_or_default());
        for (index, &[high, low]) in pairs.iter().enumerate() {
            let pair = self.mul_add(high, low);
            sum = if index + first.len() == 0 { pair } else { sum.mul_add(square, pair) };
        }
        sum
    }

    /// Shifts each lane's bits, which `pulp` has no call for; the loop compiles to one instruction.
    #[inline(always)]
    fn shifted(mut self, left: u32, right: u32) -> Self {
        for bits in bytemuck::cast_slice_mut::<_, u64>(std::slice::from_mut(&mut self.vector)) {
            *bits = (*bits << left) >> right;
        }
        self
    }

    /// For arguments up to 709.
    #[inline(always)]
    pub fn exp(self) -> Self {
        let clamped = self.max(EXP_UNDERFLOW);
        let biased = clamped.mul_add(LOG2_E, ROUNDER + EXPONENT_BIAS);
        let twos = biased - (ROUNDER + EXPONENT_BIAS);
        let rest = clamped.sub_product(twos, LN_2).sub_product(twos, LN_2_REST);
        self.below(EXP_UNDERFLOW).select(0.0, rest.polynomial(&EXP_SERIES) * biased.shifted(MANTISSA_BITS, 0))
    }

    /// [`exp`](Self::exp) to 10⁻¹⁰, and never below about 10⁻²⁸⁷, of several vectors. Their steps
    /// alternate, since one alone would wait for each of its own.
    #[inline(always)]
    pub fn rough_exps<const N: usize>(mut all: [Self; N]) -> [Self; N] {
        let (mut powers, mut sums) = (all, [all[0].constant(EXP2_POLYNOMIAL[0]); N]);
        for i in 0..N {
            let twos = all[i].max(EXP_UNDERFLOW) * LOG2_E;
            let biased = twos + (ROUNDER + EXPONENT_BIAS);
            (all[i], powers[i]) =
                (twos - (biased - (ROUNDER + EXPONENT_BIAS)), biased.shifted(MANTISSA_BITS, 0));
        }
        for &coefficient in &EXP2_POLYNOMIAL[1..] {
            for i in 0..N {
                sums[i] = sums[i].mul_add(all[i], coefficient);
            }
        }
        for i in 0..N {
            sums[i] = sums[i] * powers[i];
        }
        sums
    }

    /// 1/√x for a positive, normal x, to the last bit or two. It spares the divider, which on some
    /// processors takes as long over one vector as the rest of a kernel does.
    #[inline(always)]
    pub fn recip_sqrt(self) -> Self {
        if Self::COUNT < super::WIDEST {
            return self.sqrt().recip();
        }
        // Halving the exponent's bits gives the root to 3.5%. Each step sums the series of (1 − e)^(−1/2).
        let mut root = self.shifted(0, 1);
        for bits in bytemuck::cast_slice_mut::<_, u64>(std::slice::from_mut(&mut root.vector)) {
            *bits = 0x5fe6_eb50_c7b5_37a9_u64.wrapping_sub(*bits);
        }
        for _ in 0..2 {
            let error = self.constant(1.0).sub_product(self * root, root);
            root = (root * error).mul_add(error.polynomial(&[5.0 / 16.0, 3.0 / 8.0, 0.5]), root);
        }
        root
    }

    /// Writes a positive number as m·2^e with 1 ≤ m < 2, and returns (m, e).
    #[inline(always)]
    pub fn split(self) -> (Self, Self) {
        let simd = self.simd;
        let fraction = simd.and_f64s(self.vector, simd.splat_f64s(f64::from_bits((1 << MANTISSA_BITS) - 1)));
        let biased = simd.or_f64s(self.shifted(0, MANTISSA_BITS).vector, simd.splat_f64s(ROUNDER));
        (
            self.with(simd.or_f64s(fraction, simd.splat_f64s(1.0))),
            self.with(biased) - (ROUNDER + EXPONENT_BIAS),
        )
    }

    /// For positive arguments.
    #[inline(always)]
    pub fn ln(self) -> Self {
        let (mantissa, twos) = self.split();
        let high = mantissa.above(SQRT_2);
        let (mantissa, twos) = (high.select(mantissa * 0.5, mantissa), high.select(twos + 1.0, twos));
        let s = (mantissa - 1.0) / (mantissa + 1.0);
        twos.mul_add(LN_2, s * (s * s).polynomial(&LN_SERIES))
    }

    /// P(Z ≤ x) and P(Z > x) for a standard normal Z, each to full relative accuracy; and its density.
    #[inline(always)]
    pub fn normal_law(self) -> (Self, Self, Self) {
        let bell = (self * self * -0.5).exp();
        let t = self.constant(4.0) / (self.abs() + 4.0);
        let tail = bell * t * t.mul_add(2.0, -1.0).polynomial(&TAIL_POLYNOMIAL);
        let (rest, negative) = (-tail + 1.0, self.below(0.0));
        (negative.select(tail, rest), negative.select(rest, tail), bell * (1.0 / statrs::consts::SQRT_2PI))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::simd::{Level, Vectorised, WIDEST};

    struct Functions(f64);

    impl Vectorised for Functions {
        type Output = [f64; 5];

        #[inline(always)]
        fn run<S: Simd, const D: usize>(self, simd: S) -> [f64; 5] {
            let x = Lanes::splat(simd, self.0);
            let (below, above, _) = (x / 18.0).normal_law();
            [x.exp(), Lanes::splat(simd, self.0.exp()).ln(), below, above, x.exp().recip_sqrt()].map(
                |lanes| {
                    let mut values = [0.0; WIDEST];
                    lanes.store(&mut values);
                    values[0]
                },
            )
        }
    }

    #[test]
    fn every_level_agrees_with_the_scalar_library() {
        for level in Level::available() {
            for x in (-6400..6400).map(|i| f64::from(i) * 0.1003) {
                let z = x / 18.0 / SQRT_2;
                let expected =
                    [x.exp(), x.exp().ln(), libm::erfc(-z) / 2.0, libm::erfc(z) / 2.0, (-x / 2.0).exp()];
                for (got, expected) in level.run_as::<1, _>(Functions(x)).into_iter().zip(expected) {
                    assert!(
                        (got - expected).abs() <= 1e-12 * expected.abs(),
                        "{level:?} at {x}: {got}, {expected}"
                    );
                }
            }
            assert_eq!(level.run_as::<1, _>(Functions(-1e300))[0], 0.0);
        }
    }
}
