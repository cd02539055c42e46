//! The models of a grouped model's groups, by their labels.

use std::sync::OnceLock;

use foldhash::HashMap;

use crate::input::labels::Spellings;
use crate::model::Model;

pub struct Members {
    /// In the order of their labels.
    models: Vec<(String, Model)>,
    places: HashMap<String, usize>,
    /// Once a label has not been found as it is.
    spellings: OnceLock<Spellings>,
}

impl Members {
    pub fn new(models: impl Iterator<Item = (String, Model)>) -> Self {
        let models = Vec::from_iter(models);
        let places = models.iter().map(|(label, _)| label.clone()).zip(0..).collect();
        Self { models, places, spellings: OnceLock::new() }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &Model)> {
        self.models.iter().map(|(label, model)| (label.as_str(), model))
    }

    /// In any usual spelling.
    pub fn find(&self, label: &str) -> Option<&Model> {
        let spellings = || self.spellings.get_or_init(|| Spellings::of(self.iter().map(|(label, _)| label)));
        let place = self.places.get(label).or_else(|| self.places.get(spellings().find(label)?))?;
        Some(&self.models[*place].1)
    }
}
