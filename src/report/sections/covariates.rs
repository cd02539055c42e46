//! How much each covariate matters, and the curves of those that matter most.

use tweedie_batch::CovariateEffect;
use tweedie_kde::CountFamily;
use tweedie_kde::density::trend::predictor::{Effect, Input, Term};

use crate::report::evidence::{Evidence, NAME_LENGTH};
use crate::report::plot::axis::Axis;
use crate::report::plot::{BLUE, Plot, Shape};
use crate::report::section::{Section, SectionTable};
use crate::wording::{count, rounded, shortened};

/// The most plots, and the most levels in one.
const PLOTS: usize = 12;
const LEVELS: usize = 12;
const PLOT_SIZE: (f64, f64) = (330.0, 300.0);

pub fn section(evidence: &Evidence) -> Section {
    let mut section = Section::new("The covariates");
    let effects = &evidence.model.info().covariates;
    if effects.is_empty() {
        return section;
    }
    let centre = match evidence.model.count_family() {
        None => "centre",
        Some(CountFamily::Poisson) => "ln rate",
        Some(_) => "logit",
    };
    section.say(
        "Each plot shows what one covariate adds, with the others held, give or take two sds. The table gives the sd \
         of each effect over the rows. These describe the prior, and are not causes: of two covariates that say \
         the same, either may get the credit.",
    );
    if evidence.model.is_grouped() {
        section.note("These are the effects in the fit of all groups together.");
    }
    // The last predictor is that of ln precision, which is −2 ln sd.
    let parts = [(centre, 1.0), ("ln spread", 1.0), ("ln odds of 0", 1.0), ("ln noise sd", -0.5)];
    let (covariates, predictors) = evidence.model.regression();
    let mut terms = Vec::new();
    for (predictor, part) in predictors.into_iter().zip(parts) {
        let term = |(index, covariate)| Some((predictor?.term(Input::Covariate(index))?, covariate, part));
        let mut own =
            Vec::from_iter(covariates.iter().enumerate().filter_map(term).filter(|own| own.0.variance > 0.0));
        own.sort_by(|a, b| b.0.variance.total_cmp(&a.0.variance));
        terms.extend(own);
    }
    if terms.len() > PLOTS {
        section.note(format!("Only {PLOTS} of the {} effects are drawn.", terms.len()));
    }
    for (term, covariate, (part, factor)) in terms.into_iter().take(PLOTS) {
        let (name, title) = (shortened(&covariate.name, NAME_LENGTH), format!("change in {part}"));
        let plot = match covariate.levels() {
            None => curve(term, factor, &name, &title),
            Some(levels) => {
                if levels.len() > LEVELS {
                    section.note(format!(
                        "Of the {} levels of {name}, the highest and lowest are drawn.",
                        count(levels.len() as u64)
                    ));
                }
                by_level(term, factor, levels, &name, &title)
            }
        };
        section.show(&plot.sized(PLOT_SIZE));
    }
    let cells = |effect: &CovariateEffect| {
        let sds = [effect.shift, effect.stretch, effect.zero, effect.noise]
            .map(|sd| if sd > 0.0 { rounded(sd) } else { "none".into() });
        let kind = if effect.is_label { "labels" } else { "numbers" };
        [shortened(&effect.name, NAME_LENGTH), kind.into()].into_iter().chain(sds).collect()
    };
    let headers =
        ["Covariate".into(), "Read as".into()].into_iter().chain(parts.map(|(part, _)| format!("On {part}")));
    section.tables.push(SectionTable {
        headers: headers.collect(),
        text_columns: 2,
        rows: effects.iter().map(cells).collect(),
    });
    section
}

/// The effect times `factor`, plus so many of its sds.
fn at(effect: &Effect, factor: f64, sds: f64) -> f64 {
    factor * effect.value + sds * factor.abs() * effect.variance.sqrt()
}

fn range<'a>(effects: impl Iterator<Item = &'a Effect>, factor: f64) -> (f64, f64) {
    effects.fold((0.0, 0.0), |(low, high), effect| {
        (at(effect, factor, -2.0).min(low), at(effect, factor, 2.0).max(high))
    })
}

fn curve(term: &Term, factor: f64, name: &str, title: &str) -> Plot {
    let x = Axis::around(name, (term.knots[0], term.knots[term.knots.len() - 1]));
    let mut plot = Plot::new("covariate", name, x, Axis::around(title, range(term.effects.iter(), factor)));
    let along = |sds: f64| Vec::from_iter(term.effects.iter().map(|effect| at(effect, factor, sds)));
    plot.band(BLUE, "", &term.knots, &along(-2.0), &along(2.0));
    plot.draw(Shape::Line, BLUE, "", term.knots.iter().copied().zip(along(0.0)));
    plot
}

fn by_level(term: &Term, factor: f64, levels: &[String], name: &str, title: &str) -> Plot {
    let mut drawn = Vec::from_iter(levels.iter().zip(&term.effects));
    drawn.sort_by(|a, b| (factor * b.1.value).total_cmp(&(factor * a.1.value)));
    if drawn.len() > LEVELS {
        drawn.drain(LEVELS / 2..drawn.len() - LEVELS / 2);
    }
    let x = Axis::around(title, range(drawn.iter().map(|level| level.1), factor));
    let mut plot =
        Plot::new("covariate", name, x, Axis::list(drawn.iter().map(|level| shortened(level.0, 14))));
    let point = |line: usize, sds: f64| (at(drawn[line].1, factor, sds), -(line as f64));
    plot.draw(
        Shape::Strokes,
        BLUE,
        "",
        (0..drawn.len()).flat_map(|line| [point(line, -2.0), point(line, 2.0)]),
    );
    plot.draw(Shape::Dots, BLUE, "", (0..drawn.len()).map(|line| point(line, 0.0)));
    plot
}
