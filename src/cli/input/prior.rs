//! `--prior`: a prior that the user knows.

use std::fs::File;
use std::io::{BufReader, Read};

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytes;
use tweedie::ndarray::{Array2, Axis, aview1};
use tweedie::{MAX_MODEL_BYTES, Prior};

use crate::cli::messages::usage::usage;

/// `normal:MEAN,SD`, taken independently in each of the `dimensions`; or a JSON file, which has its own.
pub fn read(text: &str, dimensions: usize) -> Result<Prior> {
    let Some(parameters) = text.strip_prefix("normal:") else {
        let file = File::open(text).with_context(|| {
            format!("--prior takes normal:MEAN,SD or a JSON file, and {text} cannot be read")
        })?;
        let json = BufReader::new(DecodeReaderBytes::new(file.take(MAX_MODEL_BYTES as u64)));
        return serde_json::from_reader(json)
            .with_context(|| format!("{text}: this is not a mixture with weights, means and covariances"));
    };
    let numbers: Result<Vec<f64>, _> = parameters.split(',').map(|number| number.trim().parse()).collect();
    let Ok(&[mean, sd]) = numbers.as_deref() else {
        return Err(usage("--prior normal:MEAN,SD takes two numbers, as in normal:100,15"));
    };
    let variance = Prior::normal(mean, sd)?.covariance()[[0, 0]];
    let (means, covariance) = (Array2::from_elem((1, dimensions), mean), Array2::eye(dimensions) * variance);
    Ok(Prior::mixture(aview1(&[1.0]), means.view(), covariance.view().insert_axis(Axis(0)))?)
}
