//! Compresses the rows to a few well-spread kernels, by the seeding of k-means++.

use super::sharpening::Weighted;
use crate::numeric::random::{self, Generator, weighted_choices};

/// Seeds are only ever added, so each larger compression continues the one before.
pub struct Seeding<'a> {
    rows: &'a Weighted,
    generator: Generator,
    seeds: usize,
    /// Each row's nearest seed, and its squared distance.
    nearest: Vec<(usize, f64)>,
}

impl<'a> Seeding<'a> {
    pub fn new(rows: &'a Weighted, seed: u64) -> Self {
        Self {
            rows,
            generator: random::stream(seed, 0),
            seeds: 0,
            nearest: vec![(0, f64::INFINITY); rows.weights.len()],
        }
    }

    /// Adds a row as a seed, chosen in proportion to its squared distance from the others.
    pub fn add_seed(&mut self) {
        let chance = |(weight, (_, distance)): (&f64, &(usize, f64))| match self.seeds {
            0 => *weight,
            _ => weight * distance,
        };
        let chances: Vec<f64> = self.rows.weights.iter().zip(&self.nearest).map(chance).collect();
        if let Some(&row) = weighted_choices(&mut self.generator, &chances, 1).first() {
            let seed = self.rows.place(row);
            for (place, nearest) in self.rows.places.chunks_exact(seed.len()).zip(&mut self.nearest) {
                let distance = squared_distance(place, seed);
                if distance < nearest.1 {
                    *nearest = (self.seeds, distance);
                }
            }
        }
        self.seeds += 1;
    }

    pub fn seeds(&self) -> usize {
        self.seeds
    }

    /// The mean and weight of each seed's rows, and the rows' variance about those means in one coordinate.
    pub fn clusters(&self) -> (Weighted, f64) {
        let (rows, d) = (self.rows, self.rows.dimensions());
        let mut all = Weighted { places: vec![0.0; self.seeds * d], weights: vec![0.0; self.seeds] };
        let mut scatter = 0.0;
        for (row, &(seed, _)) in self.nearest.iter().enumerate() {
            let share = rows.weights[row] / (all.weights[seed] + rows.weights[row]);
            scatter += share * all.weights[seed] * squared_distance(rows.place(row), all.place(seed));
            all.places[seed * d..]
                .iter_mut()
                .zip(rows.place(row))
                .for_each(|(mean, z)| *mean += share * (z - *mean));
            all.weights[seed] += rows.weights[row];
        }
        // Once every distinct row is a seed, later ones have no rows.
        let used = all.weights.partition_point(|&weight| weight > 0.0);
        all.places.truncate(used * d);
        all.weights.truncate(used);
        (all, scatter / (rows.total() * d as f64))
    }
}

fn squared_distance(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| (x - y).powi(2)).sum()
}
