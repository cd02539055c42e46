//! Vectors of `f64` whose width is chosen at run time.
//!
//! Code that runs inside [`Vectorised`] work must be `#[inline(always)]` and free of closures that touch
//! [`Lanes`]: whatever is not inlined is compiled without the chosen instruction set.

mod alignment;
pub mod eigen;
pub mod gauss_rule;
mod lanes;
mod math;
pub mod tile;
pub mod triangle;

pub use alignment::{Aligned, Simd};
pub use lanes::{Lanes, Mask};
use pulp::{Arch, WithSimd};

/// The most lanes that any instruction set has.
pub const WIDEST: usize = 8;

/// Set at build time, it makes a developer's build quicker, since vector code is compiled only once.
#[cfg(target_arch = "x86_64")]
const ONLY_AVX2: bool = option_env!("TWEEDIE_ONLY_AVX2").is_some();

/// Adding this to a number under 2⁵¹ leaves its nearest integer in the low bits.
pub const ROUNDER: f64 = (3u64 << 51) as f64;

/// Quicker than a cast. For NaN, or past 2⁵¹, it gives some integer that is at least as far from 0.
#[inline(always)]
pub fn nearest_integer(number: f64) -> i64 {
    ((number + ROUNDER).to_bits() as i64).wrapping_sub(ROUNDER.to_bits() as i64)
}

/// The numbers in a line of the cache.
pub const CACHE_LINE: usize = 8;

/// Asks for a line to be brought into the cache. A loop that does much with each number otherwise waits for memory
/// and for arithmetic in turn.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub fn prefetch(address: *const f64) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unsafe_code)]
    // SAFETY: every x86-64 processor has the instruction, and it is a hint, which accepts any address.
    unsafe {
        std::arch::x86_64::_mm_prefetch(address.cast(), std::arch::x86_64::_MM_HINT_T0)
    }
}

/// Work that is compiled once for each instruction set and each small dimension.
pub trait Vectorised {
    type Output;

    /// `D` is the number of dimensions, or 0 if that is known only at run time.
    fn run<S: Simd, const D: usize>(self, simd: S) -> Self::Output;
}

/// The number of dimensions inside [`Vectorised`] work; a constant wherever possible.
#[inline(always)]
pub const fn fixed_or<const D: usize>(dimensions: usize) -> usize {
    if D == 0 { dimensions } else { D }
}

/// Room for `count` vectors within [`Vectorised`] work: `stack` if the dimension is fixed, since the compiler
/// can keep that in registers, and otherwise `heap`.
#[inline(always)]
pub fn scratch<'a, S: Simd, const D: usize>(
    stack: &'a mut [Lanes<S>; 9],
    heap: &'a mut [Lanes<S>],
    count: usize,
) -> &'a mut [Lanes<S>] {
    if D == 0 { &mut heap[..count] } else { &mut stack[..count] }
}

/// The `heap` for [`scratch`].
#[inline(always)]
pub fn scratch_heap<S: Simd, const D: usize>(simd: S, count: usize) -> Vec<Lanes<S>> {
    Lanes::zeros(simd, if D == 0 { count } else { 0 })
}

/// An instruction set that this processor has.
#[derive(Clone, Copy, Debug)]
pub struct Level(Arch);

impl Level {
    pub fn best() -> Self {
        Self(Arch::new())
    }

    /// Every level that this processor can run, for tests and benchmarks.
    pub fn available() -> Vec<Self> {
        let mut levels = vec![Self::best()];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if matches!(Arch::new(), Arch::V4(_)) {
            levels.extend(pulp::x86::V3::try_new().map(|simd| Self(Arch::V3(simd))));
        }
        if !matches!(Arch::new(), Arch::Scalar) {
            levels.push(Self(Arch::Scalar));
        }
        levels
    }

    pub fn name(self) -> &'static str {
        match self.0 {
            Arch::Scalar => "baseline",
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V4(_) => "AVX-512",
            _ if cfg!(target_arch = "aarch64") => "NEON",
            _ => "AVX2",
        }
    }

    pub fn run<J: Vectorised>(self, dimensions: usize, work: J) -> J::Output {
        match dimensions {
            1 => self.run_as::<1, J>(work),
            2 => self.run_as::<2, J>(work),
            3 => self.run_as::<3, J>(work),
            _ => self.run_as::<0, J>(work),
        }
    }

    pub fn run_as<const D: usize, J: Vectorised>(self, work: J) -> J::Output {
        #[cfg(target_arch = "x86_64")]
        if const { ONLY_AVX2 } {
            return vectorise::<_, _, D>(pulp::x86::V3::try_new().expect("this build needs AVX2"), work);
        }
        match self.0 {
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V4(simd) => vectorise::<_, _, D>(simd, work),
            #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
            Arch::V3(simd) => vectorise::<_, _, D>(simd, work),
            #[cfg(target_arch = "aarch64")]
            Arch::Neon(simd) => vectorise::<_, _, D>(simd, work),
            _ => vectorise::<_, _, D>(pulp::Scalar, work),
        }
    }
}

#[inline(always)]
fn vectorise<S: Simd, J: Vectorised, const D: usize>(simd: S, work: J) -> J::Output {
    simd.vectorize(InDimensions::<S, J, D>(simd, work))
}

struct InDimensions<S, J, const D: usize>(S, J);

impl<S: Simd, J: Vectorised, const D: usize> WithSimd for InDimensions<S, J, D> {
    type Output = J::Output;

    #[inline(always)]
    fn with_simd<Same: pulp::Simd>(self, _: Same) -> J::Output {
        self.1.run::<S, D>(self.0)
    }
}
