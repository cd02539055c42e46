//! Seeded randomness that is the same on every platform.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub type Generator = Xoshiro256PlusPlus;

/// A one-to-one hash: SplitMix64's output function.
#[inline]
pub fn scramble(number: u64) -> u64 {
    let mixed = number.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

/// One of many independent streams from one seed.
pub fn stream(seed: u64, number: u64) -> Generator {
    Generator::seed_from_u64(scramble(scramble(seed) ^ number))
}

/// About `most` of the numbers below `all`. Multiples of √2 spread them evenly, whatever period the rows have.
pub fn evenly(all: usize, most: usize) -> impl Iterator<Item = usize> + Clone {
    (0..all).filter(move |&number| is_among(number, most, all))
}

/// Whether [`evenly`] gives this number.
#[inline]
pub fn is_among(number: usize, most: usize, all: usize) -> bool {
    ((number as u64).wrapping_mul(0x6a09_e667_f3bc_c909) >> 11) as f64 * (all as f64)
        < most as f64 * (1u64 << 53) as f64
}

/// Up to `count` distinct indices, each chosen in proportion to its weight.
pub fn weighted_choices(generator: &mut Generator, weights: &[f64], count: usize) -> Vec<usize> {
    let stride = weights.iter().sum::<f64>() / count as f64;
    let mut ahead = stride * generator.random::<f64>();
    let hit = |index: &usize| {
        ahead -= weights[*index];
        let hit = ahead < 0.0;
        if hit {
            ahead = ahead.rem_euclid(stride);
        }
        hit
    };
    (0..weights.len()).filter(hit).collect()
}
