//! Replaces each kernel of a fit by the average of the kernels that the data leave open.
//!
//! To within a row's own influence, its full Bayesian posterior is its posterior under the average of
//! the plausible priors. So with the other kernels held, a kernel becomes a·δ₀ + (1 − a)·N(m, C), and
//! that is averaged over the posterior of a and C by quadrature, and of m by Laplace's method.

use rayon::prelude::*;

use super::binned::Binned;
use super::newton::Optimum;
use crate::density::e_step::univariate::conditional::Conditional;
use crate::density::e_step::univariate::{Component, Constraint};
use crate::density::merging::ScalarKernel;
use crate::estimators::tuning::univariate::{
    ATOM_SHARES, LONGEST_LOG_STEP, MOST_NODES, NEGLIGIBLE_LOG_MASS, NO_ATOM_PRIOR, SLABS,
    VARIANCE_PRIOR_SCALES, VARIANCE_PRIOR_TAIL, ZERO_DISTANCE,
};

/// The averaged kernels, in the data's units, with weights that sum to 1.
pub fn averaged(data: &Binned, fit: &Optimum) -> Vec<ScalarKernel> {
    let total: f64 = fit.components.iter().map(Component::rows).sum();
    let average = |component: &Component| {
        let conditional = Conditional::of(&data.bins, &fit.likelihood.log_densities, component);
        let parts = summarised(posterior(&conditional, component), component, conditional.noise);
        parts.into_iter().map(|part| {
            let Component { log_rows, centre, variance, .. } = data.units.restore(&part);
            ScalarKernel { weight: log_rows.exp() / total, mean: centre, variance }
        })
    };
    fit.components.par_iter().flat_map_iter(average).filter(|kernel| kernel.weight > 0.0).collect()
}

/// A node of the quadrature.
#[derive(Clone, Copy)]
struct Node {
    atom_share: f64,
    centre: f64,
    variance: f64,
    centre_variance: f64,
    /// ln of the posterior density in t = ln(C + noise), and then of the node's mass.
    log_mass: f64,
    /// The distance in t to the next node: about one posterior sd.
    step: f64,
}

fn posterior(conditional: &Conditional, component: &Component) -> Vec<Node> {
    let distance = component.centre - conditional.zero;
    let squared_distance = distance * distance / (component.variance + conditional.noise.max(1.0));
    let no_atom = if component.constraint == Constraint::Spike { 0.0 } else { NO_ATOM_PRIOR };
    let prior_scale = VARIANCE_PRIOR_SCALES[usize::from(squared_distance > 1.0)];
    let with_atom =
        ATOM_SHARES.windows(2).map(|ends| (ends[0].midpoint(ends[1]), (1.0 - no_atom) * (ends[1] - ends[0])));
    let (mut nodes, mut highest, mut last) = (Vec::new(), f64::MIN, f64::MIN);
    for (share, prior) in [(0.0, no_atom)]
        .into_iter()
        .chain(with_atom.filter(|_| squared_distance < ZERO_DISTANCE.powi(2)))
        .filter(|pair| pair.1 > 0.0)
    {
        // The slab starts with the mean and variance that leave the kernel's unchanged.
        let centre = conditional.zero + distance / (1.0 - share);
        let variance =
            (component.variance - distance * distance * share / (1.0 - share)).max(0.0) / (1.0 - share);
        let line =
            VarianceLine { conditional, is_centred: component.is_centred(), share, prior, prior_scale };
        let own = line.nodes(centre, variance, highest);
        let peak = own.iter().map(|node| node.log_mass).fold(f64::MIN, f64::max);
        nodes.extend(own);
        if peak < last && peak < highest - NEGLIGIBLE_LOG_MASS {
            break;
        }
        (highest, last) = (highest.max(peak), peak);
    }
    nodes.iter_mut().for_each(|node| node.log_mass -= highest);
    nodes
}

/// The posterior along C, at one share of the atom.
struct VarianceLine<'a> {
    conditional: &'a Conditional,
    is_centred: bool,
    share: f64,
    prior: f64,
    prior_scale: f64,
}

impl VarianceLine<'_> {
    /// Walks both ways from a start until the mass is negligible, and weighs by the trapezoid rule.
    fn nodes(&self, centre: f64, variance: f64, mut highest: f64) -> Vec<Node> {
        let (start, noise) = (self.node(centre, variance), self.conditional.noise);
        highest = highest.max(start.log_mass + start.step.ln());
        let mut walk = |direction: f64| {
            let mut nodes = vec![start];
            for count in 0..MOST_NODES {
                let last = nodes[count];
                // Where kernels overlap, the posterior is wider than the information suggests.
                let step = (last.step * (1.0 + count as f64 / 4.0)).min(LONGEST_LOG_STEP);
                let variance = ((last.variance + noise) * (direction * step).exp() - noise).max(0.0);
                if variance == last.variance {
                    break;
                }
                let node = self.node(last.centre, variance);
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
            let [low, high] = [i.saturating_sub(1), (i + 1).min(nodes.len() - 1)].map(|i| nodes[i].variance);
            nodes[i].log_mass += (((high - low) / (low + noise)).ln_1p() / 2.0).max(f64::MIN_POSITIVE).ln();
        }
        nodes
    }

    fn node(&self, centre: f64, variance: f64) -> Node {
        let (profile, total) =
            (self.conditional.at(self.share, centre, variance), variance + self.conditional.noise);
        let log_prior = self.prior.ln() - VARIANCE_PRIOR_TAIL * (variance / self.prior_scale).ln_1p();
        let step = (profile.variance_information.sqrt() * total).recip().min(LONGEST_LOG_STEP);
        let log_mass = profile.gain + log_prior + total.ln();
        let node = Node { atom_share: self.share, centre, variance, centre_variance: 0.0, log_mass, step };
        if self.is_centred {
            return node;
        }
        // A kernel of less than a row is still taken to lie among the rows that it came from.
        let centre_variance =
            profile.centre_information.max(1.0 / (variance + self.conditional.noise.max(1.0))).recip();
        let shift = (profile.centre_score * centre_variance).clamp(-total.sqrt(), total.sqrt());
        // The prior is flat in the whole kernel's mean, which is (1 − a)·m.
        let log_integral = shift * (profile.centre_score - shift / centre_variance / 2.0)
            + centre_variance.ln() / 2.0
            + (-self.share).ln_1p();
        Node { centre: centre + shift, centre_variance, log_mass: log_mass + log_integral, ..node }
    }
}

/// The atom, and one kernel for each of [`SLABS`] equal parts of the slab's posterior, by variance.
fn summarised(mut nodes: Vec<Node>, component: &Component, noise: f64) -> Vec<Component> {
    let slab_mass = |node: &Node| (1.0 - node.atom_share) * node.log_mass.exp();
    let width = |node: &Node| node.variance + node.centre_variance;
    nodes.sort_by(|x, y| width(x).total_cmp(&width(y)));
    let total: f64 = nodes.iter().map(|node| node.log_mass.exp()).sum();
    let slab: f64 = nodes.iter().map(slab_mass).sum();
    let constraint = if component.is_centred() { Constraint::Centred } else { Constraint::Free };
    let part = |index: usize| {
        let (mut end, mut sums) = (0.0, [0.0; 3]);
        for node in &nodes {
            let start = end;
            end += slab_mass(node) / slab * SLABS as f64;
            let weight = (f64::min(end, index as f64 + 1.0) - start.max(index as f64)).max(0.0);
            let offset = node.centre - component.centre;
            // The posterior of C may have no mean, so its logarithm is averaged.
            let terms = [offset, offset * offset, (width(node) / noise.max(1.0)).ln_1p()];
            sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += weight * term);
        }
        let variance = sums[2].exp_m1() * noise.max(1.0) + (sums[1] - sums[0] * sums[0]).max(0.0);
        let rows = component.rows() * slab / total / SLABS as f64;
        Component::new(rows, component.centre + sums[0], variance.sqrt(), constraint)
    };
    let atom_share: f64 = nodes.iter().map(|node| node.atom_share * node.log_mass.exp() / total).sum();
    let atom = (atom_share > (-NEGLIGIBLE_LOG_MASS).exp() / 10.0)
        .then(|| Component::spike(component.rows() * atom_share));
    (0..SLABS).map(part).chain(atom).collect()
}
