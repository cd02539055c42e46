//! Tables that hold only some of the rows.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use rand_distr::{Distribution, Gamma, Poisson};
use tweedie::ndarray::{Array1, Axis};
use tweedie::{Estimator, Listing, Method, Model, Noise, Quantity, Request, Rows, Selection, Warning};

use crate::honesty::{Outcome, Problem, Random};
use crate::support::*;

/// True values of sd 1.3, so that the exact posterior has a closed form.
const VARIANCE: f64 = 1.69;

fn all_rows(rows: usize, seed: u64) -> Problem {
    Problem::new(rows, seed, |_, random| (VARIANCE.sqrt() * random.normal(), 0.6 + 0.8 * random.uniform()))
}

/// Each row is kept with the chance that `keep` gives to its value and standard error.
fn listed(all: &Problem, keep: impl Fn(f64, f64) -> f64) -> Problem {
    let mut random = Random::new(99);
    let kept = Vec::from_iter(
        (0..all.se.len()).filter(|&row| random.uniform() < keep(all.values[row], all.se[row])),
    );
    let [truth, se, values] = [&all.truth, &all.se, &all.values].map(|column| column.select(Axis(0), &kept));
    Problem { truth, se, values }
}

fn significant(others: f64) -> impl Fn(f64, f64) -> f64 {
    move |y, se| if y.abs() > 1.96 * se { 1.0 } else { others }
}

fn rule(model: &Model) -> Option<Listing> {
    model.info().inferred_noise.selection
}

/// The mean squared distance from the exact posterior mean.
fn excess(model: &Model, problem: &Problem) -> f64 {
    let exact = &problem.values * &problem.se.mapv(|se| VARIANCE / (VARIANCE + se * se));
    (model.denoise(&problem.rows()).unwrap().mean - exact).pow2().mean().unwrap()
}

#[test]
fn each_kind_of_cut_is_found_and_leaves_the_exact_posterior() {
    type Keep = Box<dyn Fn(f64, f64) -> f64>;
    let cuts: [(&str, Keep); 6] = [
        ("|z| > 1.96", Box::new(significant(0.0))),
        ("|z| > 1.96", Box::new(significant(0.2))),
        ("z < -1.5", Box::new(|y, se| f64::from(y < -1.5 * se))),
        ("value > 1", Box::new(|y, _| f64::from(y > 1.0))),
        ("|value| > 1.2", Box::new(|y, _| f64::from(y.abs() > 1.2))),
        ("z > 1.5 and value > 1.5", Box::new(|y, se| f64::from(y > 1.5 * se && y > 1.5))),
    ];
    for (seed, (name, keep)) in (0..).zip(cuts) {
        let problem = listed(&all_rows(20_000, seed), keep);
        let (model, mut outcome) = (problem.fit(), Outcome::default());
        // A cut is found to about a hundredth.
        let found = rule(&model).unwrap().to_string();
        let is_alike = |(found, word): (&str, &str)| match (found.parse::<f64>(), word.parse::<f64>()) {
            (Ok(found), Ok(cut)) => (found - cut).abs() < 0.025,
            _ => found == word,
        };
        assert!(
            found.split(' ').count() == name.split(' ').count()
                && found.split(' ').zip(name.split(' ')).all(is_alike),
            "{found}"
        );
        assert!(matches!(model.warnings()[..], [Warning::SelectionFound { .. }]), "{name}");
        problem.judge(&model, &problem.rows(), &mut outcome);
        assert!(excess(&model, &problem) < 0.02 && outcome.coverage() > 0.84, "{name}: {outcome:?}");
    }
}

#[test]
fn the_saved_prior_is_that_before_selection_and_serves_all_rows() {
    let all = all_rows(20_000, 7);
    let winners = listed(&all, significant(0.0));
    let stated = Estimator::default().selected("|z|>1.96".parse().unwrap()).fit(&winners.rows()).unwrap();
    let model = Model::from_json(&stated.to_json().unwrap()).unwrap();
    assert_eq!((rule(&model), model.warnings()), (rule(&stated), Vec::new()));
    assert!(excess(&model, &all) < 0.03);
    let unaware = Estimator::default().selected(Selection::None).fit(&winners.rows()).unwrap();
    assert!(rule(&unaware).is_none() && excess(&unaware, &winners) > 0.2);
}

#[test]
fn a_model_that_is_given_only_winners_warns_of_no_harm() {
    let all = all_rows(20_000, 8);
    let winners = listed(&all, |y, se| f64::from(y.abs() > 3.0 * se));
    let results = all.fit().compute(&winners.rows(), &Request::new(&[Quantity::Mean]).assess(true)).unwrap();
    assert_eq!(results.tally().warnings(), []);

    let others = Problem::new(500, 1, |_, random| (6.0 + 0.5 * random.normal(), 1.0));
    let results = all.fit().compute(&others.rows(), &Request::new(&[Quantity::Mean]).assess(true)).unwrap();
    assert!(matches!(results.tally().warnings()[..], [.., Warning::Stein { .. }]));
}

/// The rows that pass a cut in t, where the standard errors are estimated. Rows take the pairs of degrees of freedom and cut in turn.
fn listed_by_t(all: &Problem, cuts: &[(u32, f64)]) -> (Problem, Array1<f64>) {
    let (mut random, rule) = (Random::new(3), |row: usize| cuts[row % cuts.len()]);
    let mut ratio = |df: u32| ((0..df).map(|_| random.normal().powi(2)).sum::<f64>() / f64::from(df)).sqrt();
    let se = Array1::from_shape_fn(all.se.len(), |row| all.se[row] * ratio(rule(row).0));
    let kept = Vec::from_iter((0..se.len()).filter(|&row| all.values[row].abs() > rule(row).1 * se[row]));
    let [truth, se, values] = [&all.truth, &se, &all.values].map(|column| column.select(Axis(0), &kept));
    (Problem { truth, se, values }, kept.iter().map(|&row| f64::from(rule(row).0)).collect())
}

fn judged_with_df((problem, df): &(Problem, Array1<f64>)) -> tweedie::Result<(Model, Outcome)> {
    let rows = Rows::new(problem.values.view(), Noise::se_with_df(problem.se.view(), df.view()));
    let (model, mut outcome) = (Estimator::default().fit(&rows)?, Outcome::default());
    problem.judge(&model, &rows, &mut outcome);
    Ok((model, outcome))
}

/// This share of the true values has an sd of 3, and the rest are 0. The noise has two levels.
fn sparse_rows(rows: usize, share: f64) -> Problem {
    Problem::new(rows, 5, |row, random| {
        (3.0 * random.normal() * f64::from(random.uniform() < share), [0.7, 1.4][row / 3 % 2])
    })
}

#[test]
fn estimated_errors_are_selected_by_their_t() {
    let all = Problem::new(30_000, 9, |_, random| (VARIANCE.sqrt() * random.normal(), 1.0));
    let (model, outcome) = judged_with_df(&listed_by_t(&all, &[(30, 2.04)])).unwrap();
    assert!(rule(&model).is_some() && outcome.coverage() > 0.84, "{outcome:?}");
}

#[test]
fn errors_that_were_small_by_chance_make_no_discoveries() {
    // The last has p < 0.05 on each number of degrees of freedom.
    let rules: [&[(u32, f64)]; 4] = [
        &[(4, 2.776)],
        &[(10, 3.169)],
        &[(3, 2.5), (10, 2.5), (60, 2.5)],
        &[(3, 3.182), (10, 2.228), (60, 2.0)],
    ];
    for cuts in rules {
        let (_, outcome) = judged_with_df(&listed_by_t(&sparse_rows(40_000, 0.0), cuts)).unwrap();
        assert!(outcome.calls <= 2.0, "{cuts:?}: {outcome:?}");
        let (_, outcome) = judged_with_df(&listed_by_t(&sparse_rows(40_000, 0.1), cuts)).unwrap();
        assert!(outcome.calls > 200.0 && outcome.wrong < 0.05 * outcome.calls, "{cuts:?}: {outcome:?}");
        assert!(outcome.coverage() > 0.87, "{cuts:?}: {outcome:?}");
    }
}

#[test]
fn a_step_is_found_wherever_it_lies_and_signs_no_zero() {
    for (cut, others) in [(1.645, 0.3), (2.2, 0.1), (2.576, 0.02), (3.29, 0.01)] {
        let keep = |y: f64, se: f64| if y.abs() > cut * se { 1.0 } else { others };
        let problem = listed(&sparse_rows(200_000, 0.005), keep);
        let (model, mut outcome) = (problem.fit(), Outcome::default());
        let found = rule(&model).unwrap();
        assert!((found.z.unwrap() - cut).abs() < 0.04, "{found}");
        assert!((found.others / others).ln().abs() < 0.7, "{found:?}");
        problem.judge(&model, &problem.rows(), &mut outcome);
        assert!(outcome.wrong < 0.05 * outcome.calls && outcome.coverage() > 0.87, "{cut}: {outcome:?}");
    }
}

#[test]
fn chance_neither_hides_a_plain_step_nor_puts_it_on_one_side() {
    for seed in 0..200 {
        let zeros = Problem::new(4000, seed, |_, _| (0.0, 1.0));
        let problem = listed(&zeros, |y, _| if y.abs() > 1.645 { 1.0 } else { 0.1 });
        let found = rule(&problem.fit()).map(|rule| rule.to_string());
        assert!(found.as_ref().is_some_and(|rule| rule.starts_with("|z| > 1.")), "{seed}: {found:?}");
    }
}

#[test]
fn a_step_in_t_is_found_though_it_is_at_no_usual_p() {
    // One row in eleven is listed whatever its t.
    let cuts = [[(6, 1.96); 10].as_slice(), &[(6, 0.0)]].concat();
    let (model, outcome) = judged_with_df(&listed_by_t(&sparse_rows(40_000, 0.0), &cuts)).unwrap();
    assert!(rule(&model).is_some_and(|rule| rule.others > 0.0) && outcome.calls <= 2.0, "{outcome:?}");
}

#[test]
fn piles_of_values_with_one_digit_make_no_step() {
    for (seed, centre) in (0..).zip([0.0, 2.0, 3.5, 4.6, 6.0]) {
        for rows in [250, 20_000] {
            let mut random = Random::new(seed);
            let one_digit = |_| format!("{:.0e}", centre + random.normal()).parse().unwrap();
            let values = Array1::<f64>::from_shape_fn(rows, one_digit);
            let model = Estimator::default().fit(&Rows::new(values.view(), Noise::sigma(1.0))).unwrap();
            assert!(rule(&model).is_none_or(|rule| rule.others == 0.0), "{centre}, {rows} rows");
        }
    }
}

#[test]
fn a_far_cut_on_few_degrees_of_freedom_is_refused_unless_the_effects_are_plain() {
    let error = judged_with_df(&listed_by_t(&sparse_rows(60_000, 0.0), &[(2, 4.303)])).err().unwrap();
    assert!(error.to_string().contains("fit the whole table"), "{error}");

    let large = Problem::new(6000, 2, |_, random| (12.0 * random.normal(), 1.0));
    let (model, outcome) = judged_with_df(&listed_by_t(&large, &[(4, 4.604)])).unwrap();
    assert!(rule(&model).is_some() && outcome.coverage() > 0.85, "{outcome:?}");
}

#[test]
fn values_far_from_zero_on_few_degrees_of_freedom_are_not_selected() {
    for (df, centre) in [1, 2, 4].into_iter().flat_map(|df| [(df, 6.0), (df, 100.0)]) {
        let all = Problem::new(300, df.into(), |_, random| (centre * (1.0 + 0.1 * random.normal()), 1.0));
        let (model, _) = judged_with_df(&listed_by_t(&all, &[(df, 0.0)])).unwrap();
        assert_eq!(rule(&model), None, "{df}, {centre}");
    }
}

#[test]
fn counts_without_their_smallest_keep_the_conjugate_posterior() {
    (0..3).for_each(counts_above);
}

fn counts_above(cut: u32) {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let row = |index: usize| {
        let size = 0.05 * 1.5f64.powi((index % 10) as i32);
        let rate = Gamma::new(2.0, 0.5).unwrap().sample(&mut random);
        (Poisson::new(rate * size).unwrap().sample(&mut random), size)
    };
    let (counts, sizes): (Vec<f64>, Vec<f64>) =
        (0..20_000 << cut).map(row).filter(|pair| pair.0 > cut.into()).unzip();
    let (counts, sizes) = (Array1::from(counts), Array1::from(sizes));
    let rows = Rows::new(counts.view(), Noise::exposure(sizes.view()));
    let model = Estimator::default().fit(&rows).unwrap();
    assert_eq!(rule(&model).unwrap().to_string(), format!("value > {cut}"));
    let ratios = model.denoise(&rows).unwrap().mean * (&sizes + 2.0) / (&counts + 2.0);
    assert!((ratios - 1.0).pow2().mean().unwrap() < 0.005);
}

#[test]
fn clean_tables_true_gaps_and_bounded_scales_are_not_selected() {
    type Shape = fn(f64, &mut Random) -> f64;
    let shapes: [Shape; 7] = [
        |noise, _| noise,
        |noise, random| noise + 5.0 * random.normal().signum(),
        |noise, random| noise + 4.0 + 20.0 * random.uniform(),
        |noise, random| noise + 4.5 * f64::from(random.uniform() < 0.3),
        // Censored, bounded at 0, and with overstated noise.
        |noise, random| (noise + random.normal() + 8.0).max(7.0),
        |noise, random| (noise + random.normal()).abs(),
        |noise, _| 3.0 + 0.3 * noise,
    ];
    for (index, shape) in shapes.into_iter().enumerate() {
        for (seed, rows) in [(0, 60), (1, 400), (2, 3000), (3, 50_000)] {
            let mut random = Random::new(seed);
            let values = Array1::from_shape_fn(rows, |_| shape(random.normal(), &mut random));
            let model = Estimator::default().fit(&Rows::new(values.view(), Noise::sigma(1.0))).unwrap();
            assert_eq!(rule(&model), None, "shape {index}, {rows} rows");
        }
    }
}

#[test]
fn a_rule_that_is_malformed_untrue_or_unsupported_is_refused() {
    for rule in ["", "z", "z>", "z>nan", "|z|<2", "|z|>-1", "p<0.05", "z>1<2"] {
        assert!(rule.parse::<Selection>().unwrap_err().to_string().contains("value>C"), "{rule}");
    }
    let (all, stated) = (all_rows(200, 0), "z > 2".parse().unwrap());
    let error = |estimator: Estimator, noise| {
        estimator.selected(stated).fit(&Rows::new(all.se.view(), noise)).unwrap_err().to_string()
    };
    assert!(error(Estimator::default(), Noise::sigma(1.0)).contains("do not pass"));
    assert!(error(Estimator::new(Method::Npmle), Noise::sigma(0.1)).contains("npmle"));
    assert!(error(Estimator::default(), Noise::exposure(all.se.view())).contains("value>0"));
    let wide = with_unit_noise(&bimodal(2), 50, 0).observed;
    assert!(
        Estimator::default()
            .selected(stated)
            .fit(&unit_rows(&wide))
            .unwrap_err()
            .to_string()
            .contains("several")
    );
}

#[test]
fn a_stray_row_or_fine_rounding_hides_no_cut() {
    let mut winners = listed(&all_rows(40_000, 10), |y, se| f64::from(y.abs() > 3.29 * se));
    winners.values[0] = 0.3;
    let model = winners.fit();
    assert_eq!(rule(&model).unwrap().to_string(), "|z| > 3.29");
    assert!(excess(&model, &winners) < 0.1);

    let all = Problem::new(10_000, 11, |_, random| (VARIANCE.sqrt() * random.normal(), 1.0));
    let rounded = listed(&all, significant(0.0)).values.mapv(|value| (4.0 * value).round() / 4.0);
    let rows = Rows::new(rounded.view(), Noise::sigma(1.0));
    assert!(rule(&Estimator::default().fit(&rows).unwrap()).is_some());
    assert!(
        Estimator::default().empirical_null(true).fit(&rows).unwrap_err().to_string().contains("selected")
    );
}

#[test]
fn each_group_gets_its_own_cut() {
    for cuts in [[1.96, 3.3], [0.0, 1.96]] {
        let parts = [0, 1].map(|group| {
            listed(&all_rows(20_000, 12 + group as u64), |y, se| f64::from(y.abs() > cuts[group] * se))
        });
        let joined =
            |column: fn(&Problem) -> &Array1<f64>| Array1::from_iter(parts.iter().flat_map(column).copied());
        let (values, se, labels) =
            (joined(|part| &part.values), joined(|part| &part.se), ["a", "b"].map(String::from));
        let codes = Vec::from_iter((0..values.len()).map(|row| u32::from(row >= parts[0].se.len())));
        let model = Estimator::default()
            .fit(&Rows::new(values.view(), Noise::se(se.view())).grouped(&labels, &codes))
            .unwrap();
        for (label, part) in labels.iter().zip(&parts) {
            assert!(excess(model.group(label).unwrap(), part) < 0.1, "{cuts:?}: {label}");
        }
    }
}
