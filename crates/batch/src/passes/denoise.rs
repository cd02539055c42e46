//! The second pass over the rows: a model turns each into its results.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayViewMut2, Dimension};
use rayon::prelude::*;
use tweedie_formula::output::block::Source;
use tweedie_formula::output::request::{Quantity, Request};
use tweedie_formula::output::table::Tabulated;
use tweedie_formula::posterior::products::prepared::Prepared;
use tweedie_kde::Density;
use tweedie_kde::data::covariates::Covariate;
use tweedie_kde::data::points::{NoiseForm, Points};
use tweedie_kde::data::range;
use tweedie_kde::data::summary::RowKind;
use tweedie_kde::density::estimate::Estimate;
use tweedie_kde::error::{Error, Result};
use tweedie_kde::numeric::columns::Columns;
use tweedie_kde::numeric::covariance::Covariance;
use tweedie_kde::settings::Method;

use crate::input::covariates::Encoder;
use crate::input::reader::{Reader, unbroken};
use crate::input::rows::Rows;
use crate::model::Model;
use crate::model::fit::{self, Fit};
use crate::model::population::NO_POPULATION;
use crate::passes::blocks;
use crate::passes::results::Results;
use crate::passes::svalues::SignRates;
use crate::passes::tally::Tally;

/// Look-ups are too quick, and a group's rows too sparse, to repay the usual block.
const LARGE_BLOCK: usize = 1 << 14;
/// With thousands of groups that have their own fits, it grows, up to the second number, until it may hold this many rows of each.
const GROUPED_BLOCK: [usize; 2] = [8, 1 << 17];
const LABELS_IN_TASK: usize = 1024;
/// A model of fewer rows is likely to denoise too few to repay a table. The batch's own size must
/// not decide, or a row's result would depend on its neighbours.
const FEWEST_ROWS_FOR_TABLE: u64 = 50_000;
/// A known prior has no rows to go by. Under one noise, where a table is cheap, it is taken to serve this many.
const ROWS_OF_KNOWN_PRIOR: u64 = 1_000_000;
/// A group has a table only if it holds this share of the rows, which bounds their memory.
const LEAST_SHARE_FOR_TABLE: f64 = 1.0 / 32.0;

/// Runs your own estimate of p through Tweedie's formulas and the batch loop.
///
/// The rows share one noise, the one for which p is the density, and each is complete or wholly missing.
pub fn compute_with_density<D: Dimension>(
    density: &dyn Density,
    rows: &Rows<'_, D>,
    request: &Request,
) -> Result<Results> {
    let reader = Reader::new(rows)?.for_density("a density")?;
    require_dimensions(density.dimensions(), &reader)?;
    require_zeros(Method::Kde, request)?;
    let usual = Denoiser {
        source: Source::Density(density),
        ceilings: vec![f64::MAX; reader.dimensions()],
        table: None,
        prepared: None,
    };
    DenoisePass {
        encoder: Encoder::for_model(reader.covariates, &[])?,
        covariates: &[],
        reader,
        asked: request,
        request: request
            .prepared(density.dimensions())?
            .with_populations(|_| Err(Error::Invalid(NO_POPULATION.into())))?,
        usual,
        by_group: None,
        lender: None,
        levels: Vec::new(),
        ranges: &[],
        block_rows: fit::DENSITY_BLOCK,
    }
    .into_new_arrays()
}

fn require_dimensions(expected: usize, reader: &Reader<'_>) -> Result<()> {
    match reader.dimensions() {
        given if given == expected => Ok(()),
        given => Err(Error::Invalid(format!(
            "the model is for {expected} value columns, but the rows have {given}"
        ))),
    }
}

/// The other methods put no weight on exactly 0, so their lfdr would call every row a discovery.
fn require_zeros(method: Method, request: &Request) -> Result<()> {
    if request.quantities().contains(&Quantity::Lfdr) && !matches!(method, Method::Deconv | Method::Known) {
        return Err(Error::Invalid(format!(
            "lfdr needs a prior that allows for exact zeros, which the {method} method does not; the deconv method does"
        )));
    }
    Ok(())
}

struct Denoiser<'a> {
    source: Source<'a>,
    ceilings: Vec<f64>,
    table: Option<Tabulated<'a>>,
    prepared: Option<Arc<Prepared>>,
}

impl<'a> Denoiser<'a> {
    /// `fit` is the model's own, or that of one of its groups.
    fn new(model: &Model, fit: &'a Fit, form: &NoiseForm, request: &Request) -> Self {
        let rows = match model.method {
            Method::Known if form.shared().is_some() && fit.info.kernels > 2 => ROWS_OF_KNOWN_PRIOR,
            _ => fit.info.rows_used,
        };
        let ceilings = fit::ceilings(&fit.estimate);
        let is_noisy = |noise: &Covariance| noise[(0, 0)] > 0.0 && noise[(0, 0)] <= ceilings[0];
        let repays_table = model.dimensions == 1
            && rows >= FEWEST_ROWS_FOR_TABLE
            && rows as f64 >= LEAST_SHARE_FOR_TABLE * model.info().rows_used as f64
            && form.shared().is_none_or(is_noisy)
            && !fit.estimate.has_covariates();
        let table = repays_table.then(|| fit.tabulated(form, rows, request));
        Self { source: Source::from(&fit.estimate), ceilings, table, prepared: None }
    }

    /// The rows to evaluate at a time, if the exact posterior takes so many.
    fn block_rows(&self, exact: usize) -> usize {
        if self.table.is_some() { LARGE_BLOCK } else { exact }
    }
}

pub struct DenoisePass<'a> {
    reader: Reader<'a>,
    covariates: &'a [Covariate],
    encoder: Encoder<'a>,
    asked: &'a Request,
    /// With what the assessment needs, too.
    request: Request,
    usual: Denoiser<'a>,
    block_rows: usize,
    /// Of the rows that the model was fitted to.
    ranges: &'a [range::Range],
    /// If the model is grouped, the own fit of each of the rows' labels.
    by_group: Option<Vec<Option<Box<Denoiser<'a>>>>>,
    /// What serves the groups that are on loan, and the level in it of each label that is one of them.
    lender: Option<Denoiser<'a>>,
    levels: Vec<Option<usize>>,
}

impl<'a> DenoisePass<'a> {
    pub fn of_model(model: &'a Model, mut reader: Reader<'a>, request: &'a Request) -> Result<Self> {
        require_dimensions(model.dimensions, &reader)?;
        model.require_sampling(&reader.form, request)?;
        require_zeros(model.method, request)?;
        let has_own_noise = model.noise.is_some() && reader.form.shared() == model.noise.as_deref();
        if let (Estimate::Kde(_), Some(own)) = (&model.fit.estimate, model.shared_noise()) {
            reader = reader.for_density("a kde model")?;
            if !has_own_noise {
                return Err(Error::Invalid(format!(
                    "a kde model serves only the noise that it was fitted with: {own}"
                )));
            }
        }
        let prepared =
            request.prepared(model.dimensions)?.with_populations(|contrast| model.populations(contrast))?;
        let denoiser = |fit: &'a Fit| Denoiser::new(model, fit, &reader.form, &prepared);
        let labels =
            reader.groups.map_or(&[][..], |groups| groups.labels).par_iter().with_min_len(LABELS_IN_TASK);
        let fits: Vec<_> = labels.map(|label| model.member(label).map(|group| &*group.fit)).collect();
        let loans = || fits.iter().map(|fit| fit.and_then(|fit| fit.loan.as_ref()));
        let lender = loans().flatten().next().map(|loan| denoiser(&loan.from));
        let levels = loans().map(|loan| loan.map(|loan| loan.level)).collect();
        let own_fits =
            fits.iter().map(|fit| fit.filter(|fit| fit.loan.is_none()).map(denoiser).map(Box::new));
        let by_group = model.is_grouped().then(|| own_fits.collect());
        let usual = Denoiser { prepared: model.fit.prepared(&reader.form), ..denoiser(&model.fit) };
        let block_rows = fit::block_rows(&model.fit.estimate, model.dimensions, &reader.form);
        Ok(Self {
            encoder: Encoder::for_model(reader.covariates, &model.covariates)?,
            covariates: &model.covariates,
            reader,
            asked: request,
            request: prepared,
            usual,
            by_group,
            lender,
            levels,
            ranges: &model.fit.ranges,
            block_rows,
        })
    }

    fn shapes(&self) -> impl Iterator<Item = (usize, usize)> {
        self.asked
            .quantities()
            .iter()
            .map(|&quantity| (self.reader.len(), self.asked.width(quantity, self.reader.dimensions())))
    }

    pub fn into_new_arrays(self) -> Result<Results> {
        let cells =
            self.shapes().map(|(rows, width)| rows.saturating_mul(width)).fold(0, usize::saturating_add);
        let too_many = |_| Error::Invalid(format!("{cells} results cannot be held in memory"));
        Vec::<f64>::new().try_reserve_exact(cells).map_err(too_many)?;
        let mut arrays: Vec<Array2<f64>> = self.shapes().map(Array2::zeros).collect();
        let tally = self.run(&mut arrays.iter_mut().map(|array| array.view_mut()).collect::<Vec<_>>())?;
        Ok(Results { arrays: self.asked.quantities().iter().copied().zip(arrays).collect(), tally })
    }

    pub fn run(&self, outputs: &mut [ArrayViewMut2<'_, f64>]) -> Result<Tally> {
        let (given, needed): (Vec<_>, Vec<_>) =
            (outputs.iter().map(|array| array.dim()).collect(), self.shapes().collect());
        if given != needed {
            return Err(Error::Invalid(format!(
                "the outputs have the shapes {given:?}, but the request needs {needed:?}"
            )));
        }
        if self.asked.quantities().contains(&Quantity::Svalue) && self.reader.number(0) != 0 {
            return Err(Error::Invalid(
                "s-values rank all the rows, but these are a chunk; gather the chunks' lfsr in SignRates"
                    .into(),
            ));
        }
        let groups = self.by_group.iter().flatten().flatten().count();
        let large = (GROUPED_BLOCK[0] * groups).clamp(LARGE_BLOCK, GROUPED_BLOCK[1]);
        let block = match self.usual.table.is_some() || self.by_group.is_some() {
            true => (large / self.reader.dimensions()).max(self.block_rows),
            false => self.block_rows,
        };
        let merge = |tally: &mut Tally, more: Tally| {
            tally.merge(&more);
            Ok(())
        };
        let views: Vec<_> = outputs.iter_mut().map(|array| array.view_mut()).collect();
        let tally = blocks::reduce(
            0..self.reader.len(),
            block,
            views,
            &|rows, mut outputs| self.block(rows, &mut outputs),
            &merge,
        )?;
        for (output, _) in
            outputs.iter_mut().zip(self.asked.quantities()).filter(|pair| *pair.1 == Quantity::Svalue)
        {
            let mut rates = SignRates::new(output.ncols());
            rates.add(output.view())?;
            rates.svalues().convert(output.view_mut())?;
        }
        Ok(tally)
    }

    fn block(&self, rows: Range<usize>, outputs: &mut [ArrayViewMut2<'_, f64>]) -> Result<Tally> {
        self.reader.advance(0)?;
        self.reader.check_covariates(rows.clone())?;
        let (mut tally, start) = (Tally::default(), rows.start);
        if let (Some(own_fits), Some(groups)) = (&self.by_group, self.reader.groups) {
            let (lent, others): (Vec<usize>, Vec<usize>) =
                rows.clone().partition(|&row| self.level(row).is_some());
            for (members, lender) in lent.chunks(self.block_rows).zip(self.lender.iter().cycle()) {
                self.reader.advance(0)?;
                self.evaluate(lender, members, start, outputs, &mut tally)?;
            }
            for (code, members) in groups.gather(others.into_iter()) {
                tally.pooled += if own_fits[code].is_none() { members.len() as u64 } else { 0 };
                let denoiser = own_fits[code].as_deref().unwrap_or(&self.usual);
                for members in members.chunks(denoiser.block_rows(self.block_rows)) {
                    self.reader.advance(0)?;
                    self.evaluate(denoiser, members, start, outputs, &mut tally)?;
                }
            }
        } else {
            let left = self.look_up(rows.clone(), outputs).unwrap_or_else(|| rows.clone().collect());
            tally.counts.add(RowKind::Usable, (rows.len() - left.len()) as u64);
            tally.pooled += if self.by_group.is_some() { rows.len() as u64 } else { 0 };
            for members in left.chunks(self.usual.block_rows(self.block_rows)) {
                self.evaluate(&self.usual, members, start, outputs, &mut tally)?;
            }
        }
        self.reader.advance(rows.len())?;
        Ok(tally)
    }

    /// Where the table can go straight from slice to slice, it does, and this returns the rows it left.
    fn look_up(&self, rows: Range<usize>, outputs: &mut [ArrayViewMut2<'_, f64>]) -> Option<Vec<usize>> {
        let (table, noise) = (self.usual.table.as_ref()?, self.reader.form.shared()?[(0, 0)]);
        // Rows that are new to the model must be counted.
        if !self.covariates.is_empty() || self.ranges.iter().any(|range| range.excludes_noise(noise)) {
            return None;
        }
        let mut slices =
            outputs.iter_mut().map(|output| output.as_slice_mut()).collect::<Option<Vec<_>>>()?;
        let mut missed = table.look_up(&self.reader.plain_values(rows.clone())?, &mut slices)?;
        missed.iter_mut().for_each(|row| *row += rows.start);
        Some(missed)
    }

    /// That of the row's group, if it is on loan.
    fn level(&self, row: usize) -> Option<usize> {
        self.levels[self.reader.groups?.codes[row] as usize]
    }

    /// Returns how many of the rows have a value, and a covariate that is new to the model. All are on loan, or none.
    fn add_covariates(&self, rows: &[usize], points: &mut Points) -> u64 {
        let width =
            self.covariates.len() + usize::from(self.lender.is_some() && self.level(rows[0]).is_some());
        if width == 0 {
            return 0;
        }
        points.covariates = Columns::new(width);
        let (mut numbers, mut new) = (Vec::new(), 0);
        for (point, &row) in rows.iter().enumerate() {
            numbers.clear();
            self.encoder.append(row, &mut numbers);
            if width > numbers.len() {
                numbers.extend(self.level(row).map(|level| level as f64));
            }
            points.covariates.push(&numbers);
            let is_new = self.covariates.iter().zip(&numbers).any(|(covariate, &x)| covariate.is_new(x));
            new += u64::from(is_new && !points.values.get(point, 0).is_nan());
        }
        new
    }

    /// `outputs` begin at the row `start`.
    fn evaluate(
        &self,
        denoiser: &Denoiser<'_>,
        rows: &[usize],
        start: usize,
        outputs: &mut [ArrayViewMut2<'_, f64>],
        tally: &mut Tally,
    ) -> Result<()> {
        let mut points = self.reader.points(rows)?;
        tally.new_covariates += self.add_covariates(rows, &mut points);
        let number = |point: usize| self.reader.number(rows[point]);
        let block = match &denoiser.table {
            Some(table) => table.evaluate(&points, &number),
            None => {
                denoiser.source.with(denoiser.prepared.as_deref()).evaluate(&points, &self.request, &number)
            }
        };
        if let Some(&point) = block.failed.iter().min() {
            return Err(self
                .reader
                .refusal(rows[point], "is in a row where the density has no finite derivatives"));
        }
        for (output, &(_, first)) in outputs.iter_mut().zip(&block.layout) {
            for (column, mut results) in output.columns_mut().into_iter().enumerate() {
                if let (Some(rows), Some(results)) = (unbroken(rows), results.as_slice_mut()) {
                    block
                        .columns
                        .copy_column(first + column, &mut results[rows.start - start..rows.end - start]);
                    continue;
                }
                for (point, row) in rows.iter().enumerate() {
                    results[row - start] = block.columns.get(point, first + column);
                }
            }
        }
        let outside = range::count_outside(self.ranges, &points, &denoiser.ceilings);
        tally.outside = [0, 1].map(|kind| tally.outside[kind] + outside[kind]);
        points.count_kinds(&denoiser.ceilings, &mut tally.counts);
        tally.projected += block.projected.len() as u64;
        if self.request.assesses() {
            tally.totals.add(&points, &block, &denoiser.ceilings);
        }
        Ok(())
    }
}
