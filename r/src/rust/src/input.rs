//! R's named list of arguments, borrowed as the engine's types.

use savvy::{IntegerSexp, ListSexp, RealSexp, Result, Sexp, StringSexp, savvy_err};
use tweedie::front_end::Correlation;
use tweedie::ndarray::{ArrayView, ArrayView2, ArrayViewD, Dimension, ShapeBuilder, aview0, aview1};
use tweedie::{Estimator, Model, Noise, Request, Rows};

use crate::output::in_r_terms;

pub struct Arguments(pub ListSexp);

impl Arguments {
    fn optional<T: TryFrom<Sexp, Error = savvy::Error>>(&self, name: &str) -> Result<Option<T>> {
        let given = self.0.get(name).filter(|value| !value.is_null());
        given.map(|value| T::try_from(value).map_err(|error| error.with_arg_name(name))).transpose()
    }

    fn required<T: TryFrom<Sexp, Error = savvy::Error>>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| savvy_err!("`{name}` is missing"))
    }

    pub fn number(&self, name: &str) -> Result<Option<f64>> {
        self.optional(name)
    }

    pub fn numbers(&self, name: &str) -> Result<Vec<f64>> {
        Ok(self.optional::<RealSexp>(name)?.map(|numbers| numbers.to_vec()).unwrap_or_default())
    }

    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.optional(name)?.unwrap_or(false))
    }

    pub fn text(&self, name: &str) -> Result<&str> {
        self.required(name)
    }

    pub fn texts(&self, name: &str) -> Result<Vec<String>> {
        Ok(self.optional::<StringSexp>(name)?.iter().flat_map(StringSexp::iter).map(String::from).collect())
    }

    pub fn model(&self) -> Result<Model> {
        let json = self.text("model")?;
        crate::threads::run(self, |_| Model::from_json(json))
    }

    pub fn estimator(&self) -> Result<Estimator> {
        let estimator = Estimator::new(self.text("method")?.parse().map_err(in_r_terms)?)
            .noise_trend(self.flag("noise_trend")?)
            .selected(self.text("selected")?.parse().map_err(in_r_terms)?)
            .empirical_null(self.flag("empirical_null")?)
            .seed(self.required::<f64>("seed")? as u64);
        Ok(self.number("bandwidth")?.into_iter().fold(estimator, Estimator::bandwidth))
    }

    pub fn request(&self) -> Result<Request> {
        let quantities = self.texts("quantities")?.into_iter().map(|name| name.parse().map_err(in_r_terms));
        let request = Request::new(&quantities.collect::<Result<Vec<_>>>()?)
            .assess(self.flag("assess")?)
            .fill(self.flag("fill")?);
        let request = self.number("level")?.into_iter().fold(request, Request::level);
        let request = self.number("threshold")?.into_iter().fold(request, Request::threshold);
        let request =
            self.number("threshold_probability")?.into_iter().fold(request, Request::population_threshold);
        let weights = self.optional::<RealSexp>("contrast")?;
        let request = weights.iter().fold(request, |request, weights| request.contrast(weights.as_slice()));
        Ok(request
            .draws(self.number("size")?.unwrap_or(1.0) as usize)
            .seed(self.number("seed")?.unwrap_or(0.0) as u64))
    }
}

/// The vectors that the rows borrow. R stores arrays by columns.
pub struct Input {
    shape: (usize, usize),
    y: RealSexp,
    shared_se: Option<RealSexp>,
    se: Option<RealSexp>,
    shared_cov: Option<RealSexp>,
    cov: Option<RealSexp>,
    df: Option<RealSexp>,
    exposure: Option<RealSexp>,
    trials: Option<RealSexp>,
    is_se_unknown: bool,
    pub correlation: Correlation,
    weights: Option<RealSexp>,
    groups: Option<Labelled>,
    covariates: Vec<(String, Covariate)>,
}

enum Covariate {
    Numbers(RealSexp),
    Labels(Labelled),
}

impl Covariate {
    fn named((name, column): (&str, Sexp)) -> Result<(String, Self)> {
        let column = match column.is_real() {
            true => Self::Numbers(column.try_into()?),
            false => Self::Labels(Labelled::new(column.try_into()?)?),
        };
        Ok((name.into(), column))
    }
}

/// Row i has the label `labels[codes[i]]`.
struct Labelled {
    labels: Vec<String>,
    codes: Vec<u32>,
}

impl Labelled {
    fn new(codes: IntegerSexp) -> Result<Self> {
        let levels = codes.get_attrib("levels")?.ok_or_else(|| savvy_err!("the codes have no levels"))?;
        let labels = StringSexp::try_from(levels)?.iter().map(String::from).collect();
        Ok(Self { labels, codes: codes.iter().map(|&code| (code as u32).wrapping_sub(1)).collect() })
    }
}

impl Input {
    pub fn new(arguments: &Arguments) -> Result<Self> {
        let size = |name| arguments.required::<f64>(name).map(|size| size as usize);
        let covariates: Option<ListSexp> = arguments.optional("covariates")?;
        let (n, d) = (size("n")?, size("d")?);
        let correlation = match arguments.optional::<RealSexp>("corr")? {
            Some(matrix) => Correlation::Stated(view((d, d), &matrix)?.to_owned()),
            None if arguments.flag("is_uncorrelated")? => Correlation::None,
            None => Correlation::Auto,
        };
        Ok(Self {
            shape: (n, d),
            is_se_unknown: arguments.flag("is_se_unknown")?,
            correlation,
            weights: arguments.optional("weights")?,
            y: arguments.required("y")?,
            shared_se: arguments.optional("shared_se")?,
            se: arguments.optional("se")?,
            shared_cov: arguments.optional("shared_cov")?,
            cov: arguments.optional("cov")?,
            df: arguments.optional("df")?,
            exposure: arguments.optional("exposure")?,
            trials: arguments.optional("trials")?,
            groups: arguments.optional("by")?.map(Labelled::new).transpose()?,
            covariates: covariates
                .iter()
                .flat_map(ListSexp::iter)
                .map(Covariate::named)
                .collect::<Result<_>>()?,
        })
    }

    pub fn len(&self) -> usize {
        self.shape.0
    }

    pub fn values(&self) -> Result<ArrayView2<'_, f64>> {
        view(self.shape, &self.y)
    }

    /// Rows that state no noise have the one that `model` was fitted with.
    pub fn rows(&self, model: Option<&Model>) -> Result<Rows<'_>> {
        let noise = self.noise(model)?.or_else(|| model?.shared_noise());
        let noise = noise.ok_or_else(|| {
            savvy_err!("give the noise as `se` or `cov`, or for counts as `exposure` or `trials`; or say `replicates = TRUE`")
        })?;
        let mut rows = Rows::new(self.values()?, noise);
        if let Some(weights) = &self.weights {
            rows = rows.weighted(aview1(weights.as_slice()));
        }
        for (name, covariate) in &self.covariates {
            rows = match covariate {
                Covariate::Numbers(numbers) => rows.covariate(name, aview1(numbers.as_slice())),
                Covariate::Labels(Labelled { labels, codes }) => rows.labelled_covariate(name, labels, codes),
            };
        }
        match &self.groups {
            Some(_) if model.is_some_and(|model| !model.is_grouped()) => {
                Err(savvy_err!("`by` needs a model that was fitted with `by`"))
            }
            Some(Labelled { labels, codes }) => Ok(rows.grouped(labels, codes)),
            None => Ok(rows),
        }
    }

    fn noise(&self, model: Option<&Model>) -> Result<Option<Noise<'_>>> {
        let ((n, d), correlation) = (self.shape, self.correlation.clone().or_that_of(model));
        Ok(Some(if let Some((se, df)) = self.se.as_ref().or(self.shared_se.as_ref()).zip(self.df.as_ref()) {
            Noise::se_with_df(column(se), column(df))
        } else if let Some(exposure) = &self.exposure {
            Noise::exposure(column(exposure))
        } else if let Some(trials) = &self.trials {
            Noise::trials(column(trials))
        } else if let Some(sds) = &self.shared_se {
            let sds =
                if let [sd] = sds.as_slice() { Noise::sigma(*sd) } else { Noise::sigmas(sds.as_slice()) };
            correlation.given_to(sds, d)
        } else if let Some(se) = &self.se {
            let se: ArrayView2<f64> = view((n, if se.len() == n { 1 } else { d }), se)?;
            correlation.given_to(Noise::se(se), d)
        } else if let Some(cov) = &self.shared_cov {
            Noise::covariance(view((d, d), cov)?)
        } else if let Some(cov) = &self.cov {
            Noise::covariances(view((n, d, d), cov)?)
        } else if self.is_se_unknown {
            match model.map(|model| model.info().inferred_noise.sd) {
                None => Noise::unknown(),
                Some(Some(_)) => return Ok(None),
                Some(None) => {
                    return Err(savvy_err!(
                        "`se = \"auto\"` is for a fit, or a model that was fitted with it"
                    ));
                }
            }
        } else {
            return Ok(None);
        }))
    }
}

/// A number for each row or, with no axes, one for all.
fn column(vector: &RealSexp) -> ArrayViewD<'_, f64> {
    match vector.as_slice() {
        [number] => aview0(number).into_dyn(),
        numbers => aview1(numbers).into_dyn(),
    }
}

fn view<D: Dimension>(shape: impl ShapeBuilder<Dim = D>, vector: &RealSexp) -> Result<ArrayView<'_, f64, D>> {
    Ok(ArrayView::from_shape(shape.f(), vector.as_slice())?)
}
