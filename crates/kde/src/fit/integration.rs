//! Replaces each kernel of a fit by the average of the kernels that the data leave open.
//!
//! To within a row's own influence, its full Bayesian posterior is its posterior under the average of the plausible
//! priors. So with the other kernels held, a kernel becomes a·δ₀ + (1 − a)·se^α·N(m, C), and that is averaged over the
//! joint posterior of α, a and C by quadrature, and of m by Laplace's method.

use rayon::prelude::*;

use super::conditional::{Conditional, Held};
use super::newton::Optimum;
use super::tuning::{
    ATOM_SHARES, CENTRE_GAIN, CENTRE_STEPS, EXPONENTS, LEAST_SPIKE_SHARE, LONGEST_LOG_STEP, MOST_NODES,
    NEGLIGIBLE_LOG_MASS, NO_ATOM_PRIORS, SLABS, VARIANCE_PRIOR_SCALES, VARIANCE_PRIOR_TAIL, ZERO_DISTANCE,
};
use crate::likelihood::binned::Zero;
use crate::likelihood::{Binned, Component, Constraint};

/// A kernel of the average.
#[derive(Clone, Copy)]
pub struct Part {
    pub kernel: Component,
    /// The harmonic mean of its rows' noise variances.
    pub noise: f64,
}

pub fn averaged(data: &Binned, fit: &Optimum) -> Vec<Part> {
    let average = |component: &Component| {
        let mut conditional = Conditional::of(data, &fit.expansion, std::slice::from_ref(component));
        summarised(data, posterior(data, &mut conditional, component), component)
    };
    fit.components.par_iter().flat_map_iter(average).filter(|part| part.kernel.rows() > 0.0).collect()
}

/// A node of the quadrature.
#[derive(Clone, Copy)]
struct Node {
    atom_share: f64,
    slab: Component,
    centre_variance: f64,
    noise: f64,
    /// ln of the posterior density in t = ln(C + noise), and then of the node's mass.
    log_mass: f64,
    /// The distance in t to the next node: about one posterior sd.
    step: f64,
}

/// The prior of what a kernel may become.
struct Hyperprior {
    /// Each with its prior chance. The kernel's own exponent comes first.
    exponents: Vec<(f64, f64)>,
    atom_shares: Vec<(f64, f64)>,
    variance_scale: f64,
}

impl Hyperprior {
    /// The kernel lies this `distance` from 0, and its rows have this `noise`.
    fn of(data: &Binned, kernel: &Component, distance: f64, noise: f64) -> Self {
        let (geometry, has_zero) = (data.geometry(kernel.centre), data.zero != Zero::Ordinary);
        let squared_distance = distance * distance / (kernel.variance + noise.max(geometry.noise));
        let may_hold_zeros =
            if has_zero { squared_distance < ZERO_DISTANCE.powi(2) } else { geometry.negligible.is_some() };
        let is_apart = usize::from(!may_hold_zeros || squared_distance > 1.0);
        let no_atom = if may_hold_zeros { NO_ATOM_PRIORS[is_apart] } else { 1.0 };
        let with_atom = ATOM_SHARES
            .windows(2)
            .map(|ends| (ends[0].midpoint(ends[1]), (1.0 - no_atom) * (ends[1] - ends[0])));
        let least_share = if kernel.constraint == Constraint::Spike { LEAST_SPIKE_SHARE } else { 0.0 };
        let is_possible = |&(share, prior): &(f64, f64)| share >= least_share && prior > 0.0;

        let mut exponents = EXPONENTS.to_vec();
        exponents.sort_by_key(|pair| pair.0 != kernel.exponent);
        // Larger effects show their own trend.
        let is_weak = distance * distance + kernel.variance < ZERO_DISTANCE.powi(2) * geometry.noise;
        exponents.truncate(if data.has_exponents() && is_weak { EXPONENTS.len() } else { 1 });
        Self {
            exponents,
            atom_shares: [(0.0, no_atom)].into_iter().chain(with_atom).filter(is_possible).collect(),
            variance_scale: geometry.noise * VARIANCE_PRIOR_SCALES[is_apart],
        }
    }
}

fn posterior(data: &Binned, conditional: &mut Conditional, kernel: &Component) -> Vec<Node> {
    let own = conditional.held(kernel.exponent);
    let distance =
        if kernel.is_centred() || data.zero == Zero::Ordinary { 0.0 } else { kernel.centre - own.zero };
    let Hyperprior { exponents, atom_shares, variance_scale } =
        Hyperprior::of(data, kernel, distance, own.noise);
    let constraint = if kernel.is_centred() { Constraint::Centred } else { Constraint::Free };
    let (mut nodes, mut highest, mut likeliest) = (Vec::new(), f64::MIN, 0);
    for (exponent, exponent_prior) in exponents {
        let held = if exponent == kernel.exponent { own } else { conditional.held(exponent) };
        let scale = (held.noise / own.noise).sqrt();
        // Gives the line's greatest ln mass. Its slab starts with the mean and variance that leave the kernel's unchanged.
        let mut add_line = |index: usize, highest: f64| {
            let (share, share_prior) = atom_shares[index];
            let centre = kernel.centre - distance + scale * distance / (1.0 - share);
            let variance =
                (kernel.variance - distance * distance * share / (1.0 - share)).max(0.0) / (1.0 - share);
            let slab =
                Component { centre, variance: variance * scale * scale, constraint, exponent, ..*kernel };
            let log_prior = (exponent_prior * share_prior).ln();
            let line = VarianceLine { data, conditional, held, share, log_prior, variance_scale };
            let start = nodes.len();
            nodes.extend(line.nodes(data.confined(slab), highest));
            nodes[start..].iter().map(|node: &Node| node.log_mass).fold(f64::MIN, f64::max)
        };
        // From the likeliest share so far, each way until the mass is negligible and falling.
        let (first, first_peak) = (likeliest, add_line(likeliest, highest));
        if first_peak < highest - 2.0 * NEGLIGIBLE_LOG_MASS {
            continue;
        }
        highest = highest.max(first_peak);
        for side in [Vec::from_iter((0..first).rev()), Vec::from_iter(first + 1..atom_shares.len())] {
            let mut last = first_peak;
            for index in side {
                let peak = add_line(index, highest);
                if peak < last && peak < highest - NEGLIGIBLE_LOG_MASS {
                    break;
                }
                likeliest = if peak > highest { index } else { likeliest };
                (highest, last) = (highest.max(peak), peak);
            }
        }
    }
    nodes.iter_mut().for_each(|node| node.log_mass -= highest);
    nodes
}

/// The posterior along C, at one exponent and one share of the atom.
struct VarianceLine<'a, 'b> {
    data: &'a Binned,
    conditional: &'a mut Conditional<'b>,
    held: Held,
    share: f64,
    log_prior: f64,
    variance_scale: f64,
}

impl VarianceLine<'_, '_> {
    /// Walks both ways from a start until the mass is negligible, and weighs by the trapezoid rule.
    fn nodes(mut self, start: Component, mut highest: f64) -> Vec<Node> {
        let (start, noise) = (self.node(start), self.held.noise);
        highest = highest.max(start.log_mass + start.step.ln());
        let mut walk = |direction: f64| {
            let mut nodes = vec![start];
            for count in 0..MOST_NODES {
                let last = nodes[count];
                // Where kernels overlap, the posterior is wider than the information suggests.
                let step = (last.step * (1.0 + count as f64 / 4.0)).min(LONGEST_LOG_STEP);
                let variance = (last.slab.variance + noise) * (direction * step).exp() - noise;
                let slab = self.data.confined(Component { variance, ..last.slab });
                if (slab.variance - last.slab.variance) * direction <= 1e-3 * step * noise {
                    break;
                }
                let node = self.node(slab);
                nodes.push(node);
                highest = highest.max(node.log_mass + step.ln());
                if node.log_mass < last.log_mass && node.log_mass + step.ln() < highest - NEGLIGIBLE_LOG_MASS
                {
                    break;
                }
            }
            nodes
        };
        let mut nodes: Vec<Node> =
            walk(-1.0).into_iter().rev().chain(walk(1.0).into_iter().skip(1)).collect();
        for i in 0..nodes.len() {
            let [low, high] =
                [i.saturating_sub(1), (i + 1).min(nodes.len() - 1)].map(|i| nodes[i].slab.variance);
            nodes[i].log_mass += (((high - low) / (low + noise)).ln_1p() / 2.0).max(f64::MIN_POSITIVE).ln();
        }
        nodes
    }

    fn node(&mut self, mut slab: Component) -> Node {
        let (noise, total) = (self.held.noise, slab.variance + self.held.noise);
        // The priors are those of the whole kernel's variance and mean, which are about (1 − a)·C and (1 − a)·m.
        let kept = 1.0 - self.share;
        let log_prior = self.log_prior
            - VARIANCE_PRIOR_TAIL * (kept * slab.variance / self.variance_scale).ln_1p()
            + (kept * total).ln();
        let (mut steps_left, mut last) = (CENTRE_STEPS, None::<[f64; 2]>);
        loop {
            let profile = self.conditional.at(self.share, &slab);
            let step = (profile.variance_information.sqrt() * total).recip().min(LONGEST_LOG_STEP);
            let log_mass = profile.gain + log_prior;
            let node = Node { atom_share: self.share, slab, centre_variance: 0.0, noise, log_mass, step };
            if slab.is_centred() {
                return node;
            }
            let [below, here, above] = [-0.5, 0.0, 0.5].map(|step| self.data.geometry(slab.centre + step));
            let score = profile.centre_score + above.log_prior - below.log_prior;
            let information =
                profile.centre_information + 4.0 * (2.0 * here.log_prior - above.log_prior - below.log_prior);
            // After one step, the secant of the score is the better guide.
            let information = last.map_or(information, |[step, before]| (before - score) / step);
            // A kernel of less than a row is still taken to lie among the rows that it came from.
            let centre_variance = information.max(1.0 / (slab.variance + noise.max(here.noise))).recip();
            let shift = (score * centre_variance).clamp(-total.sqrt(), total.sqrt());
            let gain = shift * (score - shift / centre_variance / 2.0);
            slab.centre += shift;
            (steps_left, last) = (steps_left - 1, Some([shift, score]));
            if gain < CENTRE_GAIN || steps_left == 0 {
                let log_integral =
                    gain.min(CENTRE_GAIN) + here.log_prior + centre_variance.ln() / 2.0 + kept.ln();
                return Node { slab, centre_variance, log_mass: log_mass + log_integral, ..node };
            }
        }
    }
}

/// The atom, and for each exponent up to [`SLABS`] kernels, which stand for equal parts of its posterior by variance.
fn summarised(data: &Binned, mut nodes: Vec<Node>, component: &Component) -> Vec<Part> {
    let slab_mass = |node: &Node| (1.0 - node.atom_share) * node.log_mass.exp();
    let width = |node: &Node| node.slab.variance + node.centre_variance;
    nodes.sort_by(|x, y| x.slab.exponent.total_cmp(&y.slab.exponent).then(width(x).total_cmp(&width(y))));
    let total: f64 = nodes.iter().map(|node| node.log_mass.exp()).sum();
    let least_share = (-NEGLIGIBLE_LOG_MASS).exp();
    let mut parts = Vec::new();
    for nodes in nodes.chunk_by(|x, y| x.slab.exponent == y.slab.exponent) {
        let (mass, first) = (nodes.iter().map(slab_mass).sum::<f64>(), nodes[0]);
        let scale = first.noise.max(data.geometry(component.centre).noise);
        let count =
            if mass / total > 10.0 * least_share { SLABS } else { usize::from(mass / total > least_share) };
        parts.extend((0..count).map(|index| {
            let (mut end, mut sums) = (0.0, [0.0; 3]);
            for node in nodes {
                let start = end;
                end += slab_mass(node) / mass * count as f64;
                let weight = (f64::min(end, index as f64 + 1.0) - start.max(index as f64)).max(0.0);
                let offset = node.slab.centre - component.centre;
                // The posterior of C may have no mean, so its logarithm is averaged.
                let terms = [offset, offset * offset, (width(node) / scale).ln_1p()];
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
            }
            let (scatter, skew) =
                ((sums[1] - sums[0] * sums[0]).max(0.0), data.geometry(component.centre).skew);
            let kernel = Component {
                log_rows: component.log_rows + (mass / total / count as f64).ln(),
                centre: component.centre + sums[0] + skew * scatter / 2.0,
                variance: sums[2].exp_m1() * scale + scatter,
                ..first.slab
            };
            Part { kernel, noise: first.noise }
        }));
    }
    let atom_share: f64 = nodes.iter().map(|node| node.atom_share * node.log_mass.exp() / total).sum();
    let zeros = data.zeros_of(&Component { log_rows: component.log_rows + atom_share.ln(), ..*component });
    parts.extend(zeros.filter(|_| atom_share > least_share / 10.0).map(|kernel| Part { kernel, noise: 1.0 }));
    parts
}
