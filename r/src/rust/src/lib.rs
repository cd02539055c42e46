//! The engine, for arguments that the R package has already checked and converted.

mod input;
mod output;
mod threads;

use savvy::{ListSexp, NullSexp, OwnedListSexp, OwnedRealSexp, Result, Sexp, savvy, savvy_err};
use serde_json::json;
use tweedie::front_end::{self, Argument};
use tweedie::ndarray::{Array2, ArrayViewMut2, ShapeBuilder, aview1};
use tweedie::{Quantity, Replicates, Report, Warning};

use self::input::{Arguments, Input};
use self::output::{from_json, in_r_terms, mark_missing, unfilled, vector};

/// The one function that R calls, with the name of a job and a named list.
#[savvy]
fn engine(job: &str, arguments: ListSexp) -> Result<Sexp> {
    // savvy's hook prints through R, which the engine's threads must not do.
    drop(std::panic::take_hook());
    let arguments = Arguments(arguments);
    match job {
        "fit" => fit(&arguments),
        "describe" => describe(&arguments),
        "compute" => compute(&arguments),
        "report" => report(&arguments),
        "population" => population(&arguments),
        "check_arguments" => check_arguments(&arguments),
        "expand_emit" => expand_emit(&arguments),
        "contrast_name" => {
            front_end::contrast_name(&arguments.numbers("weights")?, &arguments.texts("columns")?).try_into()
        }
        "is_reordered" => {
            front_end::is_reordered(&arguments.texts("first")?, &arguments.texts("second")?).try_into()
        }
        "integer64_text" => integer64_text(&arguments),
        "replicates" => replicates(&arguments),
        "se_from_p" => se_from_p(&arguments),
        _ => Err(savvy_err!("there is no job named {job}")),
    }
}

/// The model, as JSON.
fn fit(arguments: &Arguments) -> Result<Sexp> {
    let (input, columns) = (Input::new(arguments)?, arguments.texts("columns")?);
    let (rows, correlation) = (input.rows(None)?, &input.correlation);
    let estimator = arguments.estimator()?;
    let json = threads::run(arguments, |progress| {
        let model = correlation.saved_in(estimator.fit(&rows.watched(progress))?);
        if columns.len() > 1 { front_end::with_column_names(model, &columns) } else { model }.to_json()
    });
    json?.try_into()
}

fn describe(arguments: &Arguments) -> Result<Sexp> {
    let model = arguments.model()?;
    from_json(&json!({
        "method": model.method().to_string(),
        "dimensions": model.dimensions(),
        "columns": front_end::column_names(&model),
        "info": model.info(),
        "warnings": in_words(&model.warnings()),
        "text": model.to_string(),
    }))
}

/// A vector for each quantity, by columns; and then the facts of the rows.
fn compute(arguments: &Arguments) -> Result<Sexp> {
    let (model, request, input) = (arguments.model()?, arguments.request()?, Input::new(arguments)?);
    let rows = input.rows(Some(&model))?;
    let widths = request.quantities().iter().map(|quantity| request.width(*quantity, model.dimensions()));
    let shapes: Vec<_> = widths.map(|width| (input.len(), width)).collect();
    let mut vectors = shapes.iter().map(|(n, width)| unfilled(n * width)).collect::<Result<Vec<_>>>()?;
    let view = |(shape, vector): (&(usize, usize), _)| ArrayViewMut2::from_shape(shape.f(), vector);
    let slices = vectors.iter_mut().map(OwnedRealSexp::as_mut_slice);
    let mut outputs = shapes.iter().zip(slices).map(view).collect::<std::result::Result<Vec<_>, _>>()?;
    let tally = threads::run(arguments, |progress| {
        model.compute_into(&rows.watched(progress), &request, &mut outputs)
    })?;

    let mut list = OwnedListSexp::new(vectors.len() + 1, false)?;
    let facts = json!({
        "warnings": in_words(&tally.warnings()),
        "rows": tally.rows(),
        "rows_missing": tally.missing(),
        "assessment": tally.assessment(),
    });
    list.set_value(vectors.len(), from_json(&facts)?)?;
    for (at, mut vector) in vectors.into_iter().enumerate() {
        mark_missing(vector.as_mut_slice());
        list.set_value(at, vector)?;
    }
    list.into()
}

/// The page, as HTML.
fn report(arguments: &Arguments) -> Result<Sexp> {
    let (model, input) = (arguments.model()?, Input::new(arguments)?);
    let (rows, names) = (input.rows(Some(&model))?, arguments.texts("row_names")?);
    let mut report = Report::new(arguments.text("title")?, &arguments.texts("columns")?)
        .level(arguments.number("level")?.unwrap_or(f64::NAN))
        .fresh_rows(arguments.flag("fresh")?);
    let name = |row: usize| names.get(row).cloned().unwrap_or_else(|| format!("row {}", row + 1));
    report.add(&rows, &name).map_err(in_r_terms)?;
    threads::run(arguments, |progress| report.of_whole_table(&model, &rows.watched(progress)))?.try_into()
}

/// Each coordinate's mean and sd, and its distribution function at `x` and quantiles at `probs`, by columns.
fn population(arguments: &Arguments) -> Result<Sexp> {
    let (model, x, probs) = (arguments.model()?, arguments.numbers("x")?, arguments.numbers("probs")?);
    let facts = threads::run(arguments, |_| {
        if let Ok(prior) = model.count_prior() {
            let quantiles = probs.iter().map(|&p| prior.quantile(p)).collect::<tweedie::Result<_>>()?;
            return Ok([
                vec![prior.mean()],
                vec![prior.sd()],
                x.iter().map(|&x| prior.cdf(x)).collect(),
                quantiles,
            ]);
        }
        let (population, d) = (model.population()?, model.dimensions());
        let sd = |a| population.marginal(a).covariance()[[0, 0]].sqrt();
        let by_columns = |matrix: Array2<f64>| Vec::from_iter(matrix.t().iter().copied());
        let points = Array2::from_shape_fn((x.len(), d), |(i, _)| x[i]);
        Ok([
            (0..d).map(|a| population.marginal(a).mean()[0]).collect(),
            (0..d).map(sd).collect(),
            by_columns(population.cdf(points.view())?),
            by_columns(population.quantile(aview1(&probs))?),
        ])
    })?;
    let mut list = OwnedListSexp::new(facts.len(), true)?;
    for (at, (name, numbers)) in ["mean", "sd", "cdf", "quantile"].into_iter().zip(facts).enumerate() {
        list.set_name_and_value(at, name, vector(numbers)?)?;
    }
    list.into()
}

/// Refuses arguments, given by name, that do not go together or do not suit `d` value columns.
fn check_arguments(arguments: &Arguments) -> Result<Sexp> {
    const ARGUMENTS: &[(Argument, &str)] = &[
        (Argument::Se, "`se`"),
        (Argument::UnknownSigma, "`se = \"auto\"`"),
        (Argument::SharedCorr, "`corr`"),
        (Argument::Replicates, "`replicates`"),
        (Argument::Cov, "`cov`"),
        (Argument::Df, "`df`"),
        (Argument::Exposure, "`exposure`"),
        (Argument::Trials, "`trials`"),
        (Argument::Covariates, "`covariates`"),
    ];
    let (given, columns) = (arguments.texts("given")?, arguments.number("d")?.map(|d| d as usize));
    let is_given = |name: &str| given.iter().any(|one| one == name.trim_matches('`'));
    let offered = Vec::from_iter(ARGUMENTS.iter().map(|&(kind, name)| (kind, name, is_given(name))));
    front_end::check_arguments(&offered, columns).map_err(in_r_terms)?;
    Ok(NullSexp.into())
}

/// The quantities to compute, and each column's name and place in their vectors, from 1.
fn expand_emit(arguments: &Arguments) -> Result<Sexp> {
    let (quantities, columns) =
        front_end::expand_emit(&arguments.texts("emit")?, &arguments.texts("columns")?)
            .map_err(in_r_terms)?;
    from_json(&json!({
        "quantities": Vec::from_iter(quantities.iter().map(Quantity::to_string)),
        "name": Vec::from_iter(columns.iter().map(|result| &result.name)),
        "array": Vec::from_iter(columns.iter().map(|result| result.array + 1)),
        "column": Vec::from_iter(columns.iter().map(|result| result.column + 1)),
    }))
}

/// The digits of bit64's integers, which R holds in the bits of doubles. The least one means NA, and has none.
fn integer64_text(arguments: &Arguments) -> Result<Sexp> {
    let text = |bits: &f64| match bits.to_bits().cast_signed() {
        i64::MIN => String::new(),
        integer => integer.to_string(),
    };
    Vec::from_iter(arguments.numbers("x")?.iter().map(text)).try_into()
}

/// The means of the rows of `y`, then their standard errors, and then their degrees of freedom.
fn replicates(arguments: &Arguments) -> Result<Sexp> {
    let input = Input::new(arguments)?;
    let Replicates { mean, se, df, .. } = Replicates::of(input.values()?).map_err(in_r_terms)?;
    vector([mean, se, df].into_iter().flatten().collect())
}

fn se_from_p(arguments: &Arguments) -> Result<Sexp> {
    let (y, p, df) = (arguments.numbers("y")?, arguments.numbers("p")?, arguments.numbers("df")?);
    let se = |at: usize| {
        let normal = tweedie::se_from_p(y[at], p[at])?;
        df.get(at).map_or(Ok(normal), |&df| tweedie::se_from_log10_p_with_df(y[at], -p[at].log10(), df))
    };
    let entry = |at| se(at).map_err(|error| savvy_err!("entry {}: {error}", at + 1));
    vector((0..y.len().min(p.len())).map(entry).collect::<Result<_>>()?)
}

fn in_words(warnings: &[Warning]) -> Vec<String> {
    warnings.iter().map(Warning::to_string).collect()
}
