//! However rows are laid out, divided or shared among threads, the results are the same.

use tweedie::ndarray::{Array2, Axis, ShapeBuilder, concatenate, s};
use tweedie::{Error, Estimator, Method, Model, Noise, Progress, Quantity, Request, Rows, Summary, Warning};

use crate::support::*;

#[test]
fn the_number_of_threads_changes_no_bit() {
    for (method, d, n) in [
        (Method::Deconv, 1, 300_000),
        (Method::Deconv, 5, 3000),
        (Method::Npmle, 2, 2000),
        (Method::Kde, 2, 3000),
    ] {
        let [one, three] = [1, 3].map(|threads| {
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
                let values = with_unit_noise(&bimodal(d), n, 1).observed;
                let model = Estimator::new(method).fit(&unit_rows(&values)).unwrap();
                let request = Request::new(&[Quantity::Mean]).assess(true);
                let mut results = model.compute(&unit_rows(&values), &request).unwrap();
                (model.to_json().unwrap(), results.take(Quantity::Mean), results.tally().assessment())
            })
        });
        assert!(one == three, "{method}, d = {d}");
    }
}

#[test]
fn memory_order_and_neighbours_change_no_bit() {
    for d in [1, 3] {
        let (mut values, se) = (with_unit_noise(&bimodal(d), 3000, 2).observed, standard_errors(3000, d));
        let model = Estimator::default().fit(&Rows::new(values.view(), Noise::se(se.view()))).unwrap();
        let whole = model.denoise(&Rows::new(values.view(), Noise::se(se.view()))).unwrap();
        values.slice_mut(s![1..;2, 0]).fill(f64::NAN);
        let with_gaps = model.denoise(&Rows::new(values.view(), Noise::se(se.view()))).unwrap();
        assert_eq!(with_gaps.mean.slice(s![..;2, ..]), whole.mean.slice(s![..;2, ..]));

        let strided = Rows::new(values.slice(s![..;2, ..]), Noise::se(se.slice(s![..;2, ..])));
        let mut sds = Array2::zeros((1500, d).f());
        model.compute_into(&strided, &Request::new(&[Quantity::Sd]), &mut [sds.view_mut()]).unwrap();
        assert_eq!(sds, whole.sd.slice(s![..;2, ..]));
    }
}

#[test]
fn summaries_of_sorted_chunks_merge_into_that_of_the_whole() {
    for (method, d) in METHODS.into_iter().flat_map(|method| [(method, 1), (method, 2)]) {
        let values = with_unit_noise(&bimodal(d), 6000, 3).observed;
        let mut order: Vec<usize> = (0..6000).collect();
        order.sort_by(|&i, &j| values[[i, 0]].total_cmp(&values[[j, 0]]));
        let (values, estimator) = (values.select(Axis(0), &order), Estimator::new(method));
        let mut merged = estimator.summary();
        for (start, end) in [(5000, 6000), (0, 1), (1, 1), (1, 5000)] {
            let mut part = estimator.summary();
            let chunk = Rows::new(values.slice(s![start..end, ..]), Noise::sigma(1.0));
            part.add(&chunk.starting_at(start as u64)).unwrap();
            merged.merge(Summary::from_bytes(&part.to_bytes()).unwrap()).unwrap();
        }
        let mut in_turn = estimator.summary();
        for chunk in values.axis_chunks_iter(Axis(0), 7) {
            in_turn.add(&Rows::new(chunk, Noise::sigma(1.0))).unwrap();
        }
        for summary in [merged, in_turn] {
            let from_chunks = summary.fit().unwrap().denoise(&unit_rows(&values)).unwrap();
            assert_all_close(&from_chunks.mean, &denoised(method, &unit_rows(&values)).mean, 1e-9);
        }
    }
}

#[test]
fn parts_that_meet_their_groups_in_other_orders_merge_into_the_whole() {
    let (labels, codes) = crate::covariates::dealt(900, 7);
    let mut values = with_unit_noise(&bimodal(1), 900, 4).observed;
    values.iter_mut().zip(&codes).for_each(|(value, &code)| *value += 3.0 * f64::from(code));
    let (estimator, rows) = (Estimator::default(), unit_rows(&values).grouped(&labels, &codes));
    let mut merged = estimator.summary();
    for (start, end) in [(403, 900), (0, 2), (2, 403)] {
        let (mut part, chunk) =
            (estimator.summary(), Rows::new(values.slice(s![start..end, ..]), Noise::sigma(1.0)));
        part.add(&chunk.grouped(&labels, &codes[start..end]).starting_at(start as u64)).unwrap();
        merged.merge(Summary::from_bytes(&part.to_bytes()).unwrap()).unwrap();
    }
    let [from_parts, whole] =
        [merged.fit(), estimator.fit(&rows)].map(|model| model.unwrap().denoise(&rows).unwrap().mean);
    assert_all_close(&from_parts, &whole, 1e-9);
}

#[test]
fn progress_counts_each_pass_and_cancels() {
    let (values, progress) = (with_unit_noise(&sparse(1), 5000, 4).observed, Progress::new());
    let rows = unit_rows(&values).watched(&progress);
    let model = Estimator::default().fit(&rows).unwrap();
    model.denoise(&rows).unwrap();
    assert_eq!(progress.rows(), 10_000);
    progress.cancel();
    assert!(matches!(model.denoise(&rows), Err(Error::Cancelled)));
    assert!(matches!(Estimator::default().fit(&rows), Err(Error::Cancelled)));
}

#[test]
fn each_group_gets_its_own_fit_and_without_deconv_a_tiny_one_that_of_all() {
    let parts = [(sparse(1), 2000), (bimodal(1), 2000), (sparse(1), 3)]
        .map(|(prior, n)| with_unit_noise(&prior, n, 5).observed);
    let values = concatenate(Axis(0), &parts.each_ref().map(|part| part.view())).unwrap();
    let labels = ["sparse", "bimodal", "tiny"].map(String::from);
    let codes: Vec<u32> = (0..4003).map(|row| row / 2000).collect();
    let rows = unit_rows(&values).grouped(&labels, &codes);
    for (method, groups) in [(Method::Deconv, 3), (Method::Gaussian, 2)] {
        let model = Model::from_json(&Estimator::new(method).fit(&rows).unwrap().to_json().unwrap()).unwrap();
        assert_eq!(
            model.groups().map(|group| group.0).collect::<Vec<_>>(),
            ["bimodal", "sparse", "tiny"][..groups]
        );
        let posterior = model.denoise(&rows).unwrap();
        if method == Method::Deconv {
            // The hierarchy's prior competes with the group's own fit, and must cost it next to nothing.
            let own_rows = unit_rows(&parts[1]);
            let [in_group, alone] =
                [model.group("bimodal").unwrap(), &Estimator::default().fit(&own_rows).unwrap()]
                    .map(|fit| regret(fit, &bimodal(1), &own_rows));
            assert!(in_group < alone + 0.3, "{in_group}, {alone}");
        } else {
            assert_eq!(
                posterior.mean.slice(s![2000..4000, ..]),
                denoised(method, &unit_rows(&parts[1])).mean
            );
            assert_eq!(
                posterior.mean.slice(s![4000.., ..]),
                denoised(method, &unit_rows(&values)).mean.slice(s![4000.., ..])
            );
            assert!(matches!(posterior.tally.warnings()[..], [Warning::Pooled { rows: 3, .. }]));
        }
    }
}
