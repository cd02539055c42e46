//! The sections of the page. To add one, write its function in a file here, and list it in [`all`].

mod columns;
mod counts;
mod covariates;
mod density;
mod extremes;
mod groups;
mod noise;
mod pairs;
mod quantiles;
mod shrinkage;
mod trend;

use tweedie_kde::error::Result;

use crate::report::evidence::Evidence;
use crate::report::section::Section;

/// In the page's order. A section that does not apply draws nothing, and is left out.
pub fn all(evidence: &Evidence) -> Result<Vec<Section>> {
    let mut sections = match evidence.model.count_family() {
        Some(_) => counts::sections(evidence)?,
        None => vec![
            density::section(evidence)?,
            shrinkage::section(evidence)?,
            pairs::section(evidence),
            quantiles::section(evidence),
            columns::section(evidence),
            trend::section(evidence),
        ],
    };
    sections.extend([
        noise::section(evidence),
        covariates::section(evidence),
        extremes::section(evidence)?,
        groups::section(evidence),
    ]);
    sections.retain(|section| !section.is_empty());
    Ok(sections)
}
