//! `pulp`'s vectors have the alignment of one number. In a `Vec` most then straddle two lines of the cache, which
//! doubles the cost of each load and store.

use std::fmt::Debug;

/// An instruction set, and the alignment of its vectors.
pub trait Simd: pulp::Simd {
    type Alignment: Copy + Debug;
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
    }

    impl super::Simd for pulp::x86::V4 {
        type Alignment = __m512d;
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

    #[test]
    fn lanes_are_aligned_to_their_size_without_padding() {
        for level in Level::available() {
            let [alignment, size, numbers] = level.run_as::<0, _>(Layout);
            assert_eq!([alignment, size], [numbers; 2], "{}", level.name());
        }
    }
}
