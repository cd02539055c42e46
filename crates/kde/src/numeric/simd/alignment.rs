//! `pulp`'s vectors have the alignment of one number. In a `Vec` most then straddle two lines of the cache, which
//! doubles the cost of each load and store.

use std::fmt::Debug;

/// An instruction set, and the alignment of its vectors.
pub trait Simd: pulp::Simd {
    type Alignment: Copy + Debug;
    /// Whether its maximum is `if a > b { a } else { b }`, also for NaN, and likewise its minimum. NEON's pass a NaN on.
    const MAX_IS_A_COMPARISON: bool = false;
}

/// A field of no size that aligns its struct as a vector.
pub type Aligned<S> = [<S as Simd>::Alignment; 0];

impl Simd for pulp::Scalar {
    type Alignment = f64;
}

#[cfg(target_arch = "aarch64")]
impl Simd for pulp::aarch64::Neon {
    type Alignment = u128;
}

#[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
mod x86 {
    #[cfg(target_arch = "x86")]
    use std::arch::x86::{__m256d, __m512d};
    #[cfg(target_arch = "x86_64")]
    use std::arch::x86_64::{__m256d, __m512d};

    impl super::Simd for pulp::x86::V3 {
        type Alignment = __m256d;
        const MAX_IS_A_COMPARISON: bool = true;
    }

    impl super::Simd for pulp::x86::V4 {
        type Alignment = __m512d;
        const MAX_IS_A_COMPARISON: bool = true;
    }
}

#[cfg(test)]
mod tests {
    use crate::numeric::simd::{Lanes, Level, Simd, Vectorised};

    struct Layout;

    impl Vectorised for Layout {
        type Output = [usize; 3];

        fn run<S: Simd, const D: usize>(self, _: S) -> [usize; 3] {
            [align_of::<Lanes<S>>(), size_of::<Lanes<S>>(), Lanes::<S>::COUNT * size_of::<f64>()]
        }
    }

    struct Extremes(f64, f64);

    impl Vectorised for Extremes {
        type Output = [f64; 2];

        fn run<S: Simd, const D: usize>(self, simd: S) -> [f64; 2] {
            let first = Lanes::splat(simd, self.0);
            [first.max(self.1), first.min(self.1)].map(|lanes| lanes.sum() / Lanes::<S>::COUNT as f64)
        }
    }

    #[test]
    fn max_and_min_give_their_second_operand_where_either_is_nan() {
        for level in Level::available() {
            assert_eq!(level.run_as::<0, _>(Extremes(1.0, 2.0)), [2.0, 1.0], "{}", level.name());
            assert_eq!(level.run_as::<0, _>(Extremes(f64::NAN, 2.0)), [2.0; 2], "{}", level.name());
            assert!(
                level.run_as::<0, _>(Extremes(1.0, f64::NAN)).iter().all(|x| x.is_nan()),
                "{}",
                level.name()
            );
        }
    }

    #[test]
    fn lanes_are_aligned_to_their_size_without_padding() {
        for level in Level::available() {
            let [alignment, size, numbers] = level.run_as::<0, _>(Layout);
            assert_eq!([alignment, size], [numbers; 2], "{}", level.name());
        }
    }
}
