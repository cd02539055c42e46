//! A k-d tree of unit kernels, whose leaves are the tiles of the matrix products.

use std::ops::Range;

/// The most kernels in a tile. Their heights at one panel of rows then fit the first-level cache.
pub const TILE: usize = 256;
/// The most that a tile spans in a coordinate, in kernel sds. Offsets from its centre are squared and
/// subtracted, which then loses under 10⁻¹² of a kernel's variance.
const WIDEST_TILE: f64 = 128.0;
/// The log weight of the kernels that pad a tile.
const WEIGHTLESS: f64 = -1e300;

/// Four coordinates. Vectors are padded with zeros to whole quads.
pub type Quad = [f64; 4];

pub fn push_quads(quads: &mut Vec<Quad>, vector: &[f64]) {
    quads.extend(vector.chunks(4).map(|chunk| std::array::from_fn(|a| *chunk.get(a).unwrap_or(&0.0))));
}

/// Σₐ term(xₐ, yₐ, zₐ), in four running sums so that it compiles to vector code.
#[inline(always)]
pub fn sum_over(x: &[Quad], y: &[Quad], z: &[Quad], term: impl Fn(f64, f64, f64) -> f64) -> f64 {
    let mut sums = [0.0; 4];
    for ((x, y), z) in x.iter().zip(y).zip(z) {
        for a in 0..4 {
            sums[a] += term(x[a], y[a], z[a]);
        }
    }
    (sums[0] + sums[1]) + (sums[2] + sums[3])
}

#[derive(Clone, Debug)]
pub struct Tile {
    /// The middle of its kernels' coordinates, then that of their features.
    pub centre: Vec<Quad>,
    /// The kernels' offsets δ from the centre, in strips: the first quad of each kernel, then the second, …
    pub offsets: Vec<Quad>,
    /// ln weight − |δ|²/2 for each kernel. They are padded to a multiple of four.
    pub biases: Vec<f64>,
    half_squares: Vec<f64>,
    /// Its kernels, in the tree's order.
    kernels: Range<usize>,
}

#[derive(Clone, Copy, Debug)]
pub enum Content {
    Children([usize; 2]),
    Tile(usize),
}

#[derive(Clone, Debug)]
pub struct Node {
    low: Vec<Quad>,
    high: Vec<Quad>,
    pub content: Content,
}

impl Node {
    /// The squared distance from its bounding box.
    #[inline(always)]
    pub fn distance(&self, y: &[Quad]) -> f64 {
        let greater = |x: f64, y: f64| if x > y { x } else { y };
        sum_over(&self.low, &self.high, y, |low, high, y| greater(greater(low - y, y - high), 0.0).powi(2))
    }
}

#[derive(Clone, Debug)]
pub struct Tree {
    pub dimensions: usize,
    /// Whether each kernel carries as many features as it has coordinates.
    pub has_features: bool,
    /// The root is last.
    pub nodes: Vec<Node>,
    pub tiles: Vec<Tile>,
    /// ln of the sum of the weights.
    pub log_total: f64,
    /// Each kernel's place among those that were given.
    order: Vec<usize>,
}

impl Tree {
    /// `centres` lie one after another, and so do `features`, if there are any.
    pub fn new(d: usize, centres: &[f64], features: Option<&[f64]>, weights: &[f64]) -> Self {
        let mut tree = Self {
            dimensions: d,
            has_features: features.is_some(),
            nodes: Vec::new(),
            tiles: Vec::new(),
            log_total: 0.0,
            order: Vec::new(),
        };
        tree.build(&mut (0..weights.len()).collect::<Vec<_>>(), centres, features);
        tree.set_log_weights(&weights.iter().map(|weight| weight.ln()).collect::<Vec<_>>());
        tree
    }

    pub fn kernels(&self) -> usize {
        self.order.len()
    }

    pub fn set_log_weights(&mut self, log_weights: &[f64]) {
        let highest = log_weights.iter().copied().fold(WEIGHTLESS, f64::max);
        self.log_total = highest + log_weights.iter().map(|log| (log - highest).exp()).sum::<f64>().ln();
        for tile in &mut self.tiles {
            let kernels = self.order[tile.kernels.clone()].iter().zip(&tile.half_squares);
            for (bias, (&kernel, half_square)) in tile.biases.iter_mut().zip(kernels) {
                *bias = log_weights[kernel].max(WEIGHTLESS) - half_square;
            }
        }
    }

    /// The tile that is reached by always taking the nearer child.
    #[inline(always)]
    pub fn home(&self, y: &[Quad]) -> usize {
        let mut node = self.nodes.len() - 1;
        loop {
            node = match self.nodes[node].content {
                Content::Tile(tile) => return tile,
                Content::Children([left, right]) => {
                    if self.nodes[left].distance(y) <= self.nodes[right].distance(y) { left } else { right }
                }
            };
        }
    }

    fn build(&mut self, kernels: &mut [usize], centres: &[f64], features: Option<&[f64]>) -> usize {
        let d = self.dimensions;
        let [low, high] = bounding_box(kernels, centres, d);
        let width = |a: usize| high[a] - low[a];
        let widest = (0..d).max_by(|&a, &b| width(a).total_cmp(&width(b))).unwrap_or(0);
        let content = if kernels.len() > TILE || width(widest) > WIDEST_TILE {
            let half = kernels.len() / 2;
            let middle = if kernels.len() > TILE { half.next_multiple_of(TILE) } else { half };
            let place = |&kernel: &usize| centres[kernel * d + widest];
            kernels.select_nth_unstable_by(middle, |x, y| place(x).total_cmp(&place(y)));
            let (left, right) = kernels.split_at_mut(middle);
            Content::Children([left, right].map(|half| self.build(half, centres, features)))
        } else {
            self.push_tile(kernels, centres, features);
            Content::Tile(self.tiles.len() - 1)
        };
        let mut node = Node { low: Vec::new(), high: Vec::new(), content };
        push_quads(&mut node.low, &low);
        push_quads(&mut node.high, &high);
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn push_tile(&mut self, kernels: &[usize], centres: &[f64], features: Option<&[f64]>) {
        let (d, padded) = (self.dimensions, kernels.len().next_multiple_of(4));
        let (mut centre, mut offsets) = (Vec::new(), Vec::new());
        for vectors in std::iter::once(centres).chain(features) {
            let [low, high] = bounding_box(kernels, vectors, d);
            let middle: Vec<f64> = low.iter().zip(high).map(|(low, high)| low.midpoint(high)).collect();
            push_quads(&mut centre, &middle);
            let first = offsets.len();
            offsets.resize(first + d.div_ceil(4) * padded, [0.0; 4]);
            for (k, &kernel) in kernels.iter().enumerate() {
                for a in 0..d {
                    offsets[first + a / 4 * padded + k][a % 4] = vectors[kernel * d + a] - middle[a];
                }
            }
        }
        let half_square = |k: usize| {
            (0..d.div_ceil(4)).flat_map(|strip| offsets[strip * padded + k]).map(|x| x * x / 2.0).sum()
        };
        let half_squares = (0..kernels.len()).map(half_square).collect();
        let range = self.order.len()..self.order.len() + kernels.len();
        self.order.extend(kernels);
        self.tiles.push(Tile {
            centre,
            offsets,
            biases: vec![WEIGHTLESS; padded],
            half_squares,
            kernels: range,
        });
    }
}

fn bounding_box(kernels: &[usize], vectors: &[f64], d: usize) -> [Vec<f64>; 2] {
    let (mut low, mut high) = (vec![f64::INFINITY; d], vec![f64::NEG_INFINITY; d]);
    for &kernel in kernels {
        for ((low, high), &x) in low.iter_mut().zip(&mut high).zip(&vectors[kernel * d..][..d]) {
            (*low, *high) = (low.min(x), high.max(x));
        }
    }
    [low, high]
}
