//! The eigendecomposition of a small symmetric matrix: Householder's reduction, then implicit QL steps with
//! Wilkinson's shift.
//!
//! A fit in many columns takes one for each kernel and step, and at those sizes `faer` spends most of its time
//! between calls. It is the twin of this code.

use super::{Lanes, Level, Simd, Vectorised};

/// Past this size `faer` is about as quick.
pub const LARGEST: usize = 64;
/// An entry below this share of the largest counts as 0, so that no square underflows.
const NEGLIGIBLE: f64 = 1e-100;
/// About two are needed for each eigenvalue.
const MOST_SWEEPS: usize = 30;

/// The eigenvalues in rising order, and their vectors one after another. `entries` holds `size` rows; where they are
/// not quite symmetric, the lower triangle counts. `None` if it does not converge.
pub fn decompose(level: Level, size: usize, entries: &[f64]) -> Option<(Vec<f64>, Vec<f64>)> {
    level.run_as::<0, _>(Decomposing { size, entries })
}

struct Decomposing<'a> {
    size: usize,
    entries: &'a [f64],
}

impl Vectorised for Decomposing<'_> {
    type Output = Option<(Vec<f64>, Vec<f64>)>;

    #[inline(always)]
    fn run<S: Simd, const D: usize>(self, simd: S) -> Self::Output {
        let Self { size, entries } = self;
        let scale = entries.iter().fold(f64::MIN_POSITIVE, |most, entry| most.max(entry.abs()));
        let (mut matrix, mut basis) = (Rows::zeros(simd, size), Rows::zeros(simd, size));
        let (mut row, unit) = (vec![0.0; matrix.width * Lanes::<S>::COUNT], scale.recip());
        // The reduction starts at the last row. It loses fewest digits from the largest, which callers have first.
        for (i, a) in (0..size).rev().enumerate() {
            for (entry, b) in row.iter_mut().zip((0..size).rev()) {
                *entry = unit * entries[a.max(b) * size + a.min(b)];
            }
            matrix.write(i, &row);
            row.fill(0.0);
            row[a] = 1.0;
            basis.write(i, &row);
        }
        let mut tridiagonal = Tridiagonal::of(matrix, &mut basis);
        tridiagonal.diagonalise(&mut basis)?;

        let mut order: Vec<usize> = (0..size).collect();
        order.sort_unstable_by(|&i, &j| tridiagonal.diagonal[i].total_cmp(&tridiagonal.diagonal[j]));
        let (mut values, mut vectors) = (Vec::with_capacity(size), Vec::with_capacity(size * size));
        for i in order {
            basis.read(i, &mut row);
            values.push(scale * tridiagonal.diagonal[i]);
            vectors.extend(&row[..size]);
        }
        values.iter().all(|value| value.is_finite()).then_some((values, vectors))
    }
}

/// A square matrix whose rows are padded to whole vectors.
struct Rows<S: Simd> {
    simd: S,
    size: usize,
    width: usize,
    vectors: Vec<Lanes<S>>,
}

impl<S: Simd> Rows<S> {
    #[inline(always)]
    fn zeros(simd: S, size: usize) -> Self {
        let width = size.div_ceil(Lanes::<S>::COUNT);
        Self { simd, size, width, vectors: Lanes::zeros(simd, size * width) }
    }

    #[inline(always)]
    fn row(&mut self, i: usize) -> &mut [Lanes<S>] {
        &mut self.vectors[i * self.width..][..self.width]
    }

    #[inline(always)]
    fn write(&mut self, i: usize, numbers: &[f64]) {
        let simd = self.simd;
        for (vector, numbers) in self.row(i).iter_mut().zip(numbers.chunks_exact(Lanes::<S>::COUNT)) {
            *vector = Lanes::load(simd, numbers);
        }
    }

    #[inline(always)]
    fn read(&mut self, i: usize, into: &mut [f64]) {
        for (vector, into) in self.row(i).iter().zip(into.chunks_exact_mut(Lanes::<S>::COUNT)) {
            vector.store(into);
        }
    }

    /// Σⱼ weightsⱼ·rowⱼ, in the vector at `place` of each row.
    #[inline(always)]
    fn combination(&self, weights: &[f64], place: usize) -> Lanes<S> {
        let mut sum = Lanes::splat(self.simd, 0.0);
        for (j, &weight) in weights.iter().enumerate() {
            sum = self.vectors[j * self.width + place].mul_add(weight, sum);
        }
        sum
    }

    /// Takes weightsⱼ·x from rowⱼ, there.
    #[inline(always)]
    fn subtract_outer(&mut self, weights: &[f64], x: Lanes<S>, place: usize) {
        for (j, &weight) in weights.iter().enumerate() {
            let entry = &mut self.vectors[j * self.width + place];
            *entry = entry.sub_product(x, weight);
        }
    }

    /// Turns rows k and k + 1.
    #[inline(always)]
    fn rotate(&mut self, k: usize, cosine: f64, sine: f64) {
        let (upper, lower) = self.vectors[k * self.width..][..2 * self.width].split_at_mut(self.width);
        for (x, y) in upper.iter_mut().zip(lower) {
            (*x, *y) = ((*x * cosine).sub_product(*y, sine), x.mul_add(sine, *y * cosine));
        }
    }
}

struct Tridiagonal {
    diagonal: Vec<f64>,
    /// Between each entry of the diagonal and the next.
    between: Vec<f64>,
}

impl Tridiagonal {
    /// Each reflection I − βvvᵀ clears one row of the matrix A, and is applied to the `basis` too. With p = βAv and
    /// q = p − β(p·v)v/2, it turns A into A − vqᵀ − qvᵀ.
    #[inline(always)]
    fn of<S: Simd>(mut matrix: Rows<S>, basis: &mut Rows<S>) -> Self {
        let (simd, size, count) = (matrix.simd, matrix.size, Lanes::<S>::COUNT);
        let (mut diagonal, mut between) = (vec![0.0; size], vec![0.0; size]);
        let (mut v, mut q) = (vec![0.0; matrix.width * count], vec![0.0; matrix.width * count]);
        for i in (0..size).rev() {
            matrix.read(i, &mut v);
            diagonal[i] = v[i];
            let Some((&last, rest)) = v[..i].split_last() else { break };
            let cleared: f64 = rest.iter().map(|entry| entry * entry).sum();
            if cleared < NEGLIGIBLE * NEGLIGIBLE {
                between[i - 1] = last;
                continue;
            }
            let length = (cleared + last * last).sqrt().copysign(last);
            (between[i - 1], v[i - 1]) = (-length, last + length);
            v[i..].fill(0.0);
            let (beta, places) = ((length * v[i - 1]).recip(), 0..i.div_ceil(count));
            let mut along = Lanes::splat(simd, 0.0);
            for place in places.clone() {
                let p = matrix.combination(&v[..i], place) * beta;
                along = p.mul_add(Lanes::load(simd, &v[place * count..]), along);
                p.store(&mut q[place * count..]);
            }
            let along = beta * along.sum() / 2.0;
            q.iter_mut().zip(&v).for_each(|(q, v)| *q -= along * v);
            for place in places {
                matrix.subtract_outer(&v[..i], Lanes::load(simd, &q[place * count..]), place);
                matrix.subtract_outer(&q[..i], Lanes::load(simd, &v[place * count..]), place);
            }
            for place in 0..basis.width {
                basis.subtract_outer(&v[..i], basis.combination(&v[..i], place) * beta, place);
            }
        }
        Self { diagonal, between }
    }

    #[inline(always)]
    fn diagonalise<S: Simd>(&mut self, basis: &mut Rows<S>) -> Option<()> {
        let (size, mut first) = (self.diagonal.len(), 0);
        for _ in 0..MOST_SWEEPS * size {
            let is_split = |k: &usize| {
                let rounding = f64::EPSILON / 2.0 * (self.diagonal[*k].abs() + self.diagonal[k + 1].abs());
                self.between[*k].abs() <= rounding + NEGLIGIBLE
            };
            let Some(unsplit) = (first..size - 1).find(|k| !is_split(k)) else { return Some(()) };
            first = unsplit;
            let last = (first + 1..size - 1).find(is_split).unwrap_or(size - 1);
            self.sweep(first, last, basis);
        }
        None
    }

    /// One QL step on a block. Each rotation moves the entry that the last one left outside the band up a row.
    #[inline(always)]
    fn sweep<S: Simd>(&mut self, first: usize, last: usize, basis: &mut Rows<S>) {
        let Self { diagonal, between } = self;
        let (half, square) = ((diagonal[first + 1] - diagonal[first]) / 2.0, between[first].powi(2));
        let shift = diagonal[first] - square / (half + (half * half + square).sqrt().copysign(half));
        let (mut below, mut beside) = (diagonal[last], between[last - 1]);
        let (mut inside, mut outside) = (below - shift, beside);
        for k in (first..last).rev() {
            // The root and the reciprocal do not wait for each other.
            let square = inside * inside + outside * outside;
            let (length, inverse) = (square.sqrt(), square.recip());
            let (cosine, sine) = match square > f64::MIN_POSITIVE / f64::EPSILON {
                true => (inside * inverse * length, outside * inverse * length),
                false => (1.0, 0.0),
            };
            between[k + 1] = if k + 1 < last { length } else { 0.0 };
            let turn = sine * (diagonal[k] - below) + cosine * (2.0 * beside);
            diagonal[k + 1] = below + sine * turn;
            (below, inside) = (diagonal[k] - sine * turn, cosine * turn - beside);
            let next = if k > first { between[k - 1] } else { 0.0 };
            (outside, beside) = (sine * next, cosine * next);
            basis.rotate(k, cosine, sine);
        }
        (diagonal[first], between[first]) = (below, inside);
    }
}
