//! The covariates that a model needs, with what its fit saw of each.

use serde::{Deserialize, Serialize};
use tweedie_kde::data::covariates::{Covariate, Seen};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum SavedCovariate {
    Number { name: String, range: [f64; 2], has_gaps: bool },
    Label { name: String, levels: Vec<String> },
}

impl SavedCovariate {
    pub fn of(covariate: &Covariate) -> Self {
        match covariate.clone() {
            Covariate { name, seen: Seen::Numbers { range, has_gaps } } => {
                Self::Number { name, range, has_gaps }
            }
            Covariate { name, seen: Seen::Levels(levels) } => Self::Label { name, levels },
        }
    }

    pub fn open(self) -> Covariate {
        match self {
            Self::Number { name, range, has_gaps } => {
                Covariate { name, seen: Seen::Numbers { range, has_gaps } }
            }
            Self::Label { name, levels } => Covariate { name, seen: Seen::Levels(levels) },
        }
    }
}
