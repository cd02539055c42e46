//! The objective of a 1-D fit, with its exact gradient and Hessian.
//!
//! F = Σᵢ nᵢ ln Σₖ exp(aₖ) fₖ(yᵢ) − W, where W = Σₖ exp(aₖ) is n at the maximum. If only some rows were listed,
//! each row's density is also divided by its chance of that, Σₖ exp(aₖ) Aₖ/W.

use crate::likelihood::terms::ALL_COLUMNS;
use crate::likelihood::{Binned, Component, Constraint};
use crate::numeric::columns::Columns;
use crate::numeric::linalg::Matrix;
use crate::numeric::simd::{Lanes, Simd, Vectorised, WIDEST};

/// Groups of cells whose scores are multiplied in one matrix product.
const GROUPS_AT_ONCE: usize = 32;

/// Parameters are (a, m, C) for each kernel.
pub struct Expansion {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// The upper triangle of minus the Hessian.
    pub curvature: Matrix,
    /// For each kernel, the sums by responsibility of 1 and of the derivatives of its [`Term`](crate::likelihood::interface::Term).
    pub sums: Vec<[f64; 6]>,
    /// ln Σₖ exp(aₖ) fₖ at each cell, and likewise at each cell of the listing.
    pub log_densities: Columns,
    pub log_listed: Columns,
    /// ln of a typical row's chance of being listed.
    pub log_listed_share: f64,
}

impl Expansion {
    pub fn of(data: &Binned, components: &[Component]) -> Self {
        let mut whole = Self::of_cells(data, components);
        let total: f64 = components.iter().map(Component::rows).sum();
        whole.value -= total;
        for (k, component) in components.iter().enumerate() {
            whole.gradient[3 * k] -= component.rows();
            whole.curvature[(3 * k, 3 * k)] += component.rows();
        }
        let Some(listing) = &data.listing else { return whole };
        let listed = Self::of_cells(listing, components);
        whole.log_listed_share = listed.value / listing.rows - total.ln();
        whole.value -= listing.rows * whole.log_listed_share;
        let mut rows_of_total = listing.rows;
        if let Some(k) = components.iter().position(|component| component.constraint == Constraint::Spike) {
            whole.value += data.null_rows * (components[k].log_rows - total.ln());
            whole.gradient[3 * k] += data.null_rows;
            rows_of_total -= data.null_rows;
        }
        whole.curvature = whole.curvature.plus(-1.0, &listed.curvature);
        whole.gradient.iter_mut().zip(listed.gradient).for_each(|(slope, own)| *slope -= own);
        for (k, component) in components.iter().enumerate() {
            let rows = rows_of_total * component.rows() / total;
            whole.gradient[3 * k] += rows;
            whole.curvature[(3 * k, 3 * k)] -= rows;
            (k..components.len())
                .for_each(|j| whole.curvature[(3 * k, 3 * j)] += rows * components[j].rows() / total);
            (1..6).for_each(|j| whole.sums[k][j] -= listed.sums[k][j]);
        }
        Self { log_listed: listed.log_densities, ..whole }
    }

    /// The first sum of F. By Louis' identity, its information is that of the complete data, less the variance of their score.
    fn of_cells(data: &Binned, components: &[Component]) -> Self {
        let mut whole = data.level.run_as::<1, _>(Summing { data, components });
        for (k, &[held, m, c, mm, mc, cc]) in whole.sums.iter().enumerate() {
            whole.gradient.extend([held, m, c]);
            for (a, b, entry) in [(0, 0, held), (0, 1, m), (0, 2, c), (1, 1, mm), (1, 2, mc), (2, 2, cc)] {
                whole.curvature[(3 * k + a, 3 * k + b)] -= entry;
            }
        }
        whole
    }
}

/// The sums over cells; the curvature holds only the outer products of their scores.
struct Summing<'a> {
    data: &'a Binned,
    components: &'a [Component],
}

impl Vectorised for Summing<'_> {
    type Output = Expansion;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Expansion {
        let (Self { data, components }, zero) = (self, Lanes::splat(simd, 0.0));
        let (parameters, longest) = (3 * components.len(), data.groups.len().min(GROUPS_AT_ONCE) * WIDEST);
        let mut tables = vec![Columns::zeros(ALL_COLUMNS, longest); components.len()];
        let (mut heights, mut scores) =
            (Lanes::zeros(simd, components.len()), vec![0.0; parameters * longest]);
        let (mut value, mut sums) = (zero, vec![[zero; 6]; components.len()]);
        let (mut curvature, mut log_densities) = (Matrix::zeros(parameters), Columns::zeros(1, data.len()));
        for groups in data.groups.chunks(GROUPS_AT_ONCE) {
            for (component, table) in components.iter().zip(&mut tables) {
                data.tabulate(component, groups, table);
            }
            let length = groups.len() * WIDEST;
            for at in (0..length).step_by(Lanes::<S>::COUNT) {
                let (cell, mut highest, mut sum) = (groups[0] + at, zero + f64::MIN, zero);
                for table in &tables {
                    highest = highest.max(table.load(simd, at, 0));
                }
                for (height, table) in heights.iter_mut().zip(&tables) {
                    *height = (table.load(simd, at, 0) - highest).exp() * table.load(simd, at, 1);
                    sum += *height;
                }
                let (count, log_density) = (data.weights.load(simd, cell, 0), sum.ln() + highest);
                log_densities.store(cell, 0, log_density);
                value = count.mul_add(log_density, value);
                let root_count = count.sqrt();
                let scale = root_count / sum;
                for (k, (table, sums)) in tables.iter().zip(&mut sums).enumerate() {
                    let (lines, responsibility) = (&table.group(at)[..ALL_COLUMNS], heights[k] * scale);
                    // Products of tinier numbers would be subnormal, on which arithmetic is slow.
                    let is_negligible = responsibility.below(1e-60);
                    for j in 0..6 {
                        let own = if j == 0 {
                            responsibility
                        } else {
                            responsibility * lines[1 + j].load(simd, at)
                        };
                        let own = is_negligible.select(0.0, own);
                        sums[j] = root_count.mul_add(own, sums[j]);
                        if j < 3 {
                            own.store(&mut scores[(3 * k + j) * length + at..]);
                        }
                    }
                }
            }
            curvature.add_gram(&scores[..parameters * length]);
        }
        let mut totals = vec![[0.0; 6]; sums.len()];
        for (total, sum) in totals.as_flattened_mut().iter_mut().zip(sums.as_flattened()) {
            *total = sum.sum();
        }
        let (gradient, log_listed) = (Vec::with_capacity(parameters), Columns::new(1));
        Expansion {
            value: value.sum(),
            gradient,
            curvature,
            sums: totals,
            log_densities,
            log_listed,
            log_listed_share: 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::likelihood::tests::examples;

    #[test]
    fn every_likelihood_agrees_with_a_direct_sum_and_finite_differences_at_every_level() {
        for example in examples() {
            let components = |x: &[f64]| {
                let exponent = f64::from(example.data.has_exponents());
                [(0, 0.0), (3, exponent)].map(|(at, exponent)| Component {
                    log_rows: x[at],
                    centre: x[at + 1],
                    variance: x[at + 2],
                    constraint: Constraint::Free,
                    exponent,
                })
            };
            let (name, x, step) = (&example.name, [4.0, -1.0, 0.7, 4.5, 0.2, 0.1], 1e-5);
            let (here, other) =
                (Expansion::of(&example.data, &components(&x)), [3.0, 0.3, 0.2, 5.0, -0.5, 1.1]);
            // A likelihood may leave out a factor of each cell's own.
            let direct = |x: &[f64]| example.log_likelihood(&components(x)) - x[0].exp() - x[3].exp();
            let gain = here.value - Expansion::of(&example.data, &components(&other)).value;
            assert!((gain - direct(&x) + direct(&other)).abs() < 1e-7, "{name}");
            for a in 0..6 {
                let [down, up] = [-step, step].map(|step| {
                    let mut moved = x;
                    moved[a] += step;
                    Expansion::of(&example.data, &components(&moved))
                });
                assert!(
                    ((up.value - down.value) / (2.0 * step) - here.gradient[a]).abs() < 1e-4,
                    "{name}: {a}"
                );
                for b in a..6 {
                    let slope = (up.gradient[b] - down.gradient[b]) / (2.0 * step);
                    assert!((slope + here.curvature[(a, b)]).abs() < 1e-3, "{name}: ({a}, {b})");
                }
            }
        }
    }
}
