//! ln Γ without its leading terms, which cancel in a likelihood and would take its digits with them.

use statrs::consts::LN_SQRT_2PI;

use crate::numeric::simd::{Lanes, Simd};

/// From here on, five terms of Stirling's series are good to 10⁻¹². Smaller arguments are raised by this much.
const SHIFT: f64 = 7.0;
/// B₂ₖ/(2k(2k − 1)), the coefficient of x^(1 − 2k), with k falling.
const SERIES: [(f64, f64); 5] =
    [(5.0, 1.0 / 1188.0), (4.0, -1.0 / 1680.0), (3.0, 1.0 / 1260.0), (2.0, -1.0 / 360.0), (1.0, 1.0 / 12.0)];

/// ρ(x) = ln Γ(x) − x ln x + x, and its first two derivatives, for x > 0. Those that go unused cost nothing.
#[inline(always)]
pub fn remainder<S: Simd>(x: Lanes<S>) -> [Lanes<S>; 3] {
    let (small, zero) = (x.below(SHIFT), x.constant(0.0));
    let z = small.select(x + SHIFT, x);
    let inverse = z.recip();
    let square = inverse * inverse;
    let [mut value, mut first, mut second] = [zero; 3];
    for (k, coefficient) in SERIES {
        value = value.mul_add(square, coefficient);
        first = first.mul_add(square, coefficient * (1.0 - 2.0 * k));
        second = second.mul_add(square, coefficient * (2.0 * k - 1.0) * 2.0 * k);
    }
    value = value.mul_add(inverse, LN_SQRT_2PI);
    first = first.mul_add(square, inverse * -0.5);
    second = second.mul_add(inverse, 0.5) * square;
    let mut under_root = inverse;
    if small.any() {
        // Γ(x) = Γ(z)/P, with P = x(x + 1)…(x + 6).
        let x = small.select(x, 1.0);
        let (mut product, mut slope, mut curvature) = (x, x.constant(1.0), zero);
        for step in 1..SHIFT as u32 {
            let factor = x + f64::from(step);
            curvature = curvature.mul_add(factor, slope * 2.0);
            slope = slope.mul_add(factor, product);
            product = product * factor;
        }
        let (over_x, over_product, cube) = (x.recip(), product.recip(), z * z * z);
        let (log_ratio, log_slope, quotient) =
            ((z * over_x).ln(), slope * over_product, cube * cube * over_product);
        under_root = small.select(quotient * quotient * z, inverse);
        value += small.select(x.mul_add(log_ratio, -SHIFT), 0.0);
        first += small.select(log_ratio - log_slope, 0.0);
        second += small.select(inverse - over_x + log_slope * log_slope - curvature * over_product, 0.0);
    }
    [under_root.ln().mul_add(0.5, value), first, second]
}

/// ln(ratio), given also ratio − 1, which keeps its digits near 1.
#[inline(always)]
pub fn ln_of_ratio<S: Simd>(ratio: Lanes<S>, excess: Lanes<S>) -> Lanes<S> {
    let near = excess.abs().below(0.25);
    let rounded = near.select(excess + 1.0, ratio);
    rounded.ln() + near.select(excess - (rounded - 1.0), 0.0)
}
