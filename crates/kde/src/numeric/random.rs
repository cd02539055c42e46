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
