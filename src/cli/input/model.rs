//! A saved model's file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tweedie::{MAX_MODEL_BYTES, Model};

pub fn read(path: &Path) -> Result<Model> {
    let (file, limit) = (File::open(path)?, MAX_MODEL_BYTES as u64);
    let too_large =
        || format!("a model is at most {} MiB; the model comes first, then the table", limit >> 20);
    ensure!(file.metadata()?.len() <= limit, too_large());
    let mut json = String::new();
    encoding_rs_io::DecodeReaderBytes::new(file.take(limit + 1))
        .read_to_string(&mut json)
        .context("this is not a model")?;
    ensure!(json.trim_start().starts_with('{'), "this is not a model; the model comes first, then the table");
    Ok(Model::from_json(&json)?)
}
