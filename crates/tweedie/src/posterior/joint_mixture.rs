//! A mixture of multivariate normal laws for each row of a tile: its marginals, mode and draws.

use rand::RngExt;
use rand_distr::StandardNormal;
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::linalg::dot;
use tweedie_kde::numeric::simd::triangle::{at, size};

use crate::output::writer::Writer;
use crate::posterior::marginal::{Place, choose};
use crate::posterior::normal_mixture::{NormalMixture, Strided};
use crate::posterior::{cholesky, mode};

pub struct JointMixture {
    pub dimensions: usize,
    /// A column for each component.
    pub weights: Columns,
    /// d columns for each component in turn.
    pub means: Columns,
    /// A lower triangle for each component in turn.
    pub covariances: Columns,
}

impl JointMixture {
    pub fn zeros(dimensions: usize, components: usize, rows: usize) -> Self {
        let [weights, means, covariances] =
            [1, dimensions, size(dimensions)].map(|width| Columns::zeros(components * width, rows));
        Self { dimensions, weights, means, covariances }
    }

    pub fn resize(&mut self, rows: usize) {
        for table in [&mut self.weights, &mut self.means, &mut self.covariances] {
            table.resize(rows);
        }
    }

    pub fn coordinate(&self, a: usize) -> NormalMixture<'_> {
        let means = Strided { columns: &self.means, first: a, step: self.dimensions };
        let variances = Strided { columns: &self.covariances, first: at(a, a), step: size(self.dimensions) };
        NormalMixture::strided(&self.weights, means, variances)
    }

    /// Each component's mean wᵀm and variance wᵀCw.
    pub fn along(&self, contrast: &[f64]) -> (Columns, Columns) {
        let (d, count, rows) = (self.dimensions, self.weights.width(), self.weights.rows());
        let terms: Vec<(usize, f64)> =
            contrast.iter().copied().enumerate().filter(|term| term.1 != 0.0).collect();
        let (mut means, mut variances) = (Columns::zeros(count, rows), Columns::zeros(count, rows));
        for (row, k) in (0..rows).flat_map(|row| (0..count).map(move |k| (row, k))) {
            let sum = |entry: &dyn Fn(usize) -> f64| terms.iter().map(|&(a, w)| w * entry(a)).sum::<f64>();
            means.set(row, k, sum(&|a| self.means.get(row, k * d + a)));
            variances.set(
                row,
                k,
                sum(&|a| sum(&|b| self.covariances.get(row, k * size(d) + at(a, b)))).max(0.0),
            );
        }
        (means, variances)
    }

    /// If the writer wants it. It is the heaviest atom where atoms hold more than `atom_mass`.
    pub fn write_mode(&self, first_row: usize, atom_mass: f64, writer: &mut Writer<'_>) {
        let Some(columns) = &mut writer.joint.mode else { return };
        let (means, covariances) = (Strided::whole(&self.means), Strided::whole(&self.covariances));
        let components =
            mode::Components { dimensions: self.dimensions, weights: &self.weights, means, covariances };
        mode::find(writer.level, components, atom_mass, Place { columns, first_row, column: 0 });
    }

    /// If the writer wants them. Each is a component, and then m + L z, where C = L Lᵀ.
    pub fn write_draws(&self, first_row: usize, writer: &mut Writer<'_>) {
        let Some(mut draws) = writer.joint.draws.take() else { return };
        let (d, count) = (self.dimensions, self.weights.width());
        let (mut normals, mut roots) = (vec![0.0; d], vec![Vec::new(); count]);
        for row in 0..self.weights.rows() {
            let mut generator = writer.stream(first_row + row);
            roots.iter_mut().for_each(Vec::clear);
            for draw in 0..writer.draw_count() {
                normals.fill_with(|| generator.sample(StandardNormal));
                let k = choose((0..count).map(|k| self.weights.get(row, k)), generator.random());
                let root = &mut roots[k];
                if root.is_empty() {
                    root.extend((0..size(d)).map(|entry| self.covariances.get(row, k * size(d) + entry)));
                    cholesky::factorise(d, root);
                }
                for a in 0..d {
                    let offset = dot(&root[size(a)..][..=a], &normals);
                    draws.set(first_row + row, draw * d + a, self.means.get(row, k * d + a) + offset);
                }
            }
        }
        writer.joint.draws = Some(draws);
    }
}
