//! Saved models. The fixtures stand for users' files: never change or remove one.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tweedie::ndarray::Array2;
use tweedie::{Error, Estimator, Model, Noise, Quantity, Rows};

use crate::support::*;

/// `null` is NaN.
fn array(rows: &Value) -> Array2<f64> {
    let shape = (rows.as_array().unwrap().len(), rows[0].as_array().unwrap().len());
    Array2::from_shape_fn(shape, |(row, a)| rows[row][a].as_f64().unwrap_or(f64::NAN))
}

/// Each has noise sds near 1.
#[test]
fn every_released_model_opens_and_gives_the_results_that_it_gave() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1");
    let expected: Value = serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert_eq!(expected.as_object().unwrap().len() + 1, fs::read_dir(&folder).unwrap().count());
    for (name, case) in expected.as_object().unwrap() {
        let model = Model::from_json(&fs::read_to_string(folder.join(name)).unwrap()).unwrap();
        let saved_again = Model::from_json(&model.to_json().unwrap()).unwrap();
        assert_eq!((saved_again.info(), saved_again.warnings()), (model.info(), model.warnings()));
        let (values, se) = (array(&case["values"]), array(&case["se"]));
        let rows = Rows::new(values.view(), model.shared_noise().unwrap_or(Noise::se(se.view())));
        let [model, saved_again] = [&model, &saved_again]
            .map(|model| case["group"].as_str().map_or(model, |label| model.group(label).unwrap()));
        assert_eq!(model.method().to_string(), case["method"]);
        for (key, quantity) in [("mean", Quantity::Mean), ("sd", Quantity::Sd), ("lfsr", Quantity::Lfsr)] {
            assert_all_close(&one(model, &rows, quantity), &array(&case[key]), 1e-6);
            assert_eq!(one(saved_again, &rows, quantity), one(model, &rows, quantity));
        }
    }
}

#[test]
fn the_info_and_every_warning_of_format_1_open_whole() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/format-1/deconv-trend.json");
    let mut saved: Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    saved["fit"]["warnings"] = serde_json::json!([
        {"spread_below_noise": {"ratio": 0.5, "column": 1, "combined": false}},
        "not_converged",
        {"few_rows": {"rows": 3, "dimensions": 1}},
        {"zero_rows": {"rows": 4}},
        {"projected": {"rows": 5}},
        {"in_groups": {"groups": 2, "label": "a", "first": {"pooled": {"rows": 6}}}},
    ]);
    let model = Model::from_json(&saved.to_string()).unwrap();
    assert_eq!(serde_json::to_value(&model.warnings()[..6]).unwrap(), saved["fit"]["warnings"]);
    let info = serde_json::to_value(model.info()).unwrap();
    for (key, value) in saved["fit"]["info"].as_object().unwrap() {
        assert_eq!(&info[key], value, "{key}");
    }
}

#[test]
fn a_reopened_model_repeats_every_bit() {
    for (method, d, n) in METHODS.into_iter().flat_map(|method| [(method, 1, 60_000), (method, 2, 500)]) {
        let values = with_unit_noise(&bimodal(d), n, 1).observed;
        let model = Estimator::new(method).fit(&unit_rows(&values)).unwrap().with_metadata("study", "\"β\"");
        let reopened = Model::from_json(&model.to_json().unwrap()).unwrap();
        assert_eq!(
            (reopened.to_json().unwrap(), reopened.metadata()),
            (model.to_json().unwrap(), model.metadata())
        );
        assert!(
            one(&reopened, &unit_rows(&values), Quantity::Sd)
                == one(&model, &unit_rows(&values), Quantity::Sd)
        );
    }
}

#[test]
fn a_damaged_or_newer_model_is_refused() {
    let json = Model::from_prior(&bimodal(1)).to_json().unwrap();
    let cases = [
        (json[..json.len() / 2].to_owned(), "damaged"),
        ("{}".to_owned(), "not a tweedie model"),
        (json.replace("\"version\":3", "\"version\":4,\"more\":0"), "newer"),
        (json.replace("\"weight\":0.6", "\"weight\":0.7"), "do not sum to 1"),
        (json.replace("[0.25]", "[-0.25]"), "positive semidefinite"),
        (json.replace("\"dimensions\":1", "\"dimensions\":2"), "wrong dimension"),
        (json.replace("known", "kde"), "does not match its method"),
    ];
    for (text, words) in cases {
        let Err(Error::Model(message)) = Model::from_json(&text) else { panic!("{text}") };
        assert!(message.contains(words), "{message}");
    }
}
