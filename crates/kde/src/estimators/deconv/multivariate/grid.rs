//! Replaces rows that share a noise and nearly a place by their mean. It pays in two or three dimensions.

use foldhash::HashMap;

use crate::data::points::{NoiseForm, Points};
use crate::numeric::linalg::Matrix;

const MOST_DIMENSIONS: usize = 3;

/// Cells `width` noise sds wide, if the points allow a grid and it makes them fewer.
///
/// The cells' means lack the spread within cells, so their noise is less by that much.
pub fn binned(points: &Points, width: f64) -> Option<Points> {
    let d = points.dimensions();
    let noise = points.form.shared().filter(|_| d <= MOST_DIMENSIONS && !points.has_gaps())?.dense();
    let precision = noise.inverse().ok()?;
    let scales: Vec<f64> = (0..d).map(|a| precision[(a, a)].sqrt() / width).collect();
    let origin = points.values.row(0);
    let mut places: HashMap<[i64; MOST_DIMENSIONS], usize> = HashMap::default();
    let mut cells: Vec<([f64; MOST_DIMENSIONS], f64)> = Vec::new();
    let mut within = Matrix::zeros(d);
    for row in 0..points.len() {
        let (mut key, mut step) = ([0; MOST_DIMENSIONS], [0.0; MOST_DIMENSIONS]);
        for a in 0..d {
            step[a] = points.values.get(row, a);
            let position = (step[a] - origin[a]) * scales[a];
            key[a] = (position.abs() < 1e15).then(|| position.round() as i64)?;
        }
        let cell = *places.entry(key).or_insert(cells.len());
        if cell == cells.len() {
            cells.push((step, 0.0));
        }
        let (mean, weight) = &mut cells[cell];
        let share = points.weight(row) / (*weight + points.weight(row));
        for a in 0..d {
            step[a] -= mean[a];
            mean[a] += share * step[a];
        }
        within.add_outer(share * *weight, &step[..d]);
        *weight += points.weight(row);
    }
    if cells.len() * 5 > points.len() * 4 {
        return None;
    }
    let mut binned =
        Points::new(d, NoiseForm::Shared(noise.clone().plus(-1.0 / points.total_weight(), &within).into()));
    cells.iter().for_each(|(mean, weight)| binned.push(&mean[..d], &[], *weight));
    Some(binned)
}
