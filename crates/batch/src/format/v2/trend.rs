//! How a 1-D prior depends on the standard error.

use serde::{Deserialize, Serialize};
use tweedie_kde::density::trend::Trend;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedTrend {
    pivot: f64,
    shift: f64,
    stretch: f64,
    log_se_centre: f64,
    log_se_range: [f64; 2],
}

impl SavedTrend {
    pub fn of(trend: &Trend) -> Self {
        let &Trend { pivot, shift, stretch, log_se_centre, log_se_range } = trend;
        Self { pivot, shift, stretch, log_se_centre, log_se_range }
    }

    pub fn open(self) -> Trend {
        let Self { pivot, shift, stretch, log_se_centre, log_se_range } = self;
        Trend { pivot, shift, stretch, log_se_centre, log_se_range }
    }
}
