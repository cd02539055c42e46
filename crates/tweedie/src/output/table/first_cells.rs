//! The grid of first cells, and the sorting of rows into them.

use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::simd::{Level, Simd, Vectorised, WIDEST, nearest_integer};

use super::chart::USUAL_DF;
use super::patch::{Position, Region};

/// On each axis. They reach 256 on each side of 0 in z, and hold every se and df within the limits.
const WIDTHS: Position = [2.0, 0.5, 0.5];
pub const COUNTS: [usize; 3] = [256, 560, 40];
const STARTS: Position = [-256.0, -140.0, -0.5];

/// A first cell's place on each axis.
pub type Indices = [usize; 3];

pub fn region(indices: Indices, axes: usize) -> Region {
    [0, 1, 2].map(|axis| match (axis, indices[axis]) {
        _ if axis >= axes => [0.0; 2],
        (2, 0) => [USUAL_DF; 2],
        (_, index) => [index, index + 1].map(|edge| STARTS[axis] + edge as f64 * WIDTHS[axis]),
    })
}

/// A position on the edge between two cells is in the upper one.
#[inline(always)]
fn index(coordinate: f64, axis: usize) -> f64 {
    (coordinate / WIDTHS[axis]).floor() - STARTS[axis] / WIDTHS[axis]
}

/// The rows, in the order of their cells. Those that are beyond the grid, or NaN, come last.
pub struct Sorted {
    pub rows: Vec<u32>,
    /// Each cell that has rows, and how many.
    pub cells: Vec<(Indices, usize)>,
}

impl Sorted {
    /// A counting sort, over the box of cells that the rows span.
    pub fn of(positions: &Columns) -> Self {
        let (mut first, mut shape) = ([0; 3], [1; 3]);
        for (axis, ends) in positions.extremes().into_iter().enumerate() {
            let [low, high] = ends.map(|end| (index(end, axis) as usize).min(COUNTS[axis] - 1));
            (first[axis], shape[axis]) = (low, high.saturating_sub(low) + 1);
        }
        let keys = Level::best().run_as::<0, _>(Keys { positions, first, shape });
        let (mut places, outside) = (Vec::new(), shape.iter().product());
        places.resize(outside + 1, 0u32);
        keys.iter().for_each(|&key| places[key as usize] += 1);
        let (mut cells, mut end) = (Vec::new(), 0);
        for (key, place) in places.iter_mut().enumerate().filter(|(_, count)| **count > 0) {
            let within = [key % shape[0], key / shape[0] % shape[1], key / (shape[0] * shape[1])];
            let indices = [0, 1, 2].map(|axis| first[axis] + within[axis]);
            cells.extend((key < outside).then_some((indices, *place as usize)));
            (*place, end) = (end, end + *place);
        }
        let mut rows = vec![0; keys.len()];
        for (row, &key) in (0..).zip(&keys) {
            let place = &mut places[key as usize];
            (rows[*place as usize], *place) = (row, *place + 1);
        }
        Self { rows, cells }
    }
}

/// Each row's cell within a box, with z running fastest; or else the size of the box.
struct Keys<'a> {
    positions: &'a Columns,
    first: Indices,
    shape: [usize; 3],
}

impl Vectorised for Keys<'_> {
    type Output = Vec<u32>;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, _: S) -> Vec<u32> {
        let (rows, outside) = (self.positions.rows(), self.shape.iter().product::<usize>() as f64);
        let mut keys = vec![0; rows.next_multiple_of(WIDEST)];
        for (row, keys) in (0..).step_by(WIDEST).zip(keys.as_chunks_mut::<WIDEST>().0) {
            let mut sums = [0.0; WIDEST];
            for (axis, line) in self.positions.group(row).iter().enumerate().take(3).rev() {
                let (first, count) = (self.first[axis] as f64, self.shape[axis] as f64);
                for (sum, &coordinate) in sums.iter_mut().zip(&line.0) {
                    let steps = index(coordinate, axis) - first;
                    *sum = if (steps >= 0.0) & (steps < count) { *sum * count + steps } else { outside };
                }
            }
            for (key, sum) in keys.iter_mut().zip(sums) {
                *key = nearest_integer(if sum < outside { sum } else { outside }) as u32;
            }
        }
        keys.truncate(rows);
        keys
    }
}
