//! Which arguments go together, and with how many value columns.

use self::Argument::*;
use crate::{Error, Result};

/// What an argument says of the rows. A front end may have several arguments of one kind, or none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Argument {
    /// Noise sds that can only be the same in all rows.
    Sigma,
    /// One noise sd for all cells, to be learned.
    UnknownSigma,
    /// Standard errors or variances, which may differ by row.
    Se,
    /// Something from which one column's standard errors follow, such as p-values.
    DerivedSe,
    /// The noise's covariance.
    Cov,
    /// The exposure of Poisson counts.
    Exposure,
    /// The trials of binomial counts.
    Trials,
    /// Repeated measurements of one quantity, which count as one value column.
    Replicates,
    /// The noise's correlations, which may differ by row.
    Corr,
    /// One correlation matrix for the noise of all rows, or whether to learn one.
    SharedCorr,
    /// The degrees of freedom of the standard errors.
    Df,
    /// That the values are ratios, whose logarithms are denoised.
    Log,
    /// Columns on which the prior may depend.
    Covariates,
}

/// Each states the noise in full, so at most one may be given.
const NOISES: &[Argument] = &[Sigma, UnknownSigma, Se, DerivedSe, Cov, Exposure, Trials, Replicates];
/// Each needs one of its list.
const NEEDS: &[(Argument, &[Argument])] =
    &[(Corr, &[Se]), (SharedCorr, &[Sigma, Se]), (Df, &[Se, DerivedSe])];
const CONFLICTS: &[(Argument, &[Argument])] = &[(Log, &[Exposure, Trials]), (SharedCorr, &[Corr])];
const FOR_ONE_COLUMN: &[Argument] = &[DerivedSe, Exposure, Trials, Df, Covariates];
const FOR_SEVERAL_COLUMNS: &[Argument] = &[Corr, SharedCorr];

/// One of a front end's arguments: its kind, its name in messages, and whether the user gave it.
pub type Offered<'a> = (Argument, &'a str, bool);

/// Refuses arguments that do not go together, or do not suit the number of value columns, if that is known.
pub fn check_arguments(offered: &[Offered<'_>], columns: Option<usize>) -> Result<()> {
    let of_kinds = |kinds: &[Argument]| Vec::from_iter(offered.iter().filter(|one| kinds.contains(&one.0)));
    let given =
        |kinds: &[Argument]| Vec::from_iter(of_kinds(kinds).iter().filter(|one| one.2).map(|one| one.1));
    let refuse = |problem: String| Err(Error::Invalid(problem));

    if let [first, second, ..] = given(NOISES)[..] {
        return refuse(format!("give the noise as {first} or as {second}, not both"));
    }
    for &(kind, others) in CONFLICTS {
        if let ([name, ..], [other, ..]) = (&given(&[kind])[..], &given(others)[..]) {
            return refuse(format!("{name} cannot be used with {other}"));
        }
    }
    for &(kind, needed) in NEEDS {
        if let ([name, ..], []) = (&given(&[kind])[..], &given(needed)[..]) {
            let choices = Vec::from_iter(of_kinds(needed).iter().map(|one| one.1));
            return refuse(format!("{name} needs {}", choices.join(" or ")));
        }
    }
    match (columns, given(FOR_ONE_COLUMN).first(), given(FOR_SEVERAL_COLUMNS).first()) {
        (Some(columns @ 2..), Some(name), _) => {
            refuse(format!("{name} is for one value column, but there are {columns}"))
        }
        (Some(1), _, Some(name)) => refuse(format!("{name} needs two or more value columns")),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(given: &[&str], columns: Option<usize>) -> Option<String> {
        let names = [(Se, "se"), (Se, "var"), (Trials, "trials"), (Corr, "corr"), (Df, "df"), (Log, "log")];
        let offered = names.map(|(kind, name)| (kind, name, given.contains(&name)));
        check_arguments(&offered, columns).err().map(|error| error.to_string())
    }

    #[test]
    fn refusals_use_the_front_ends_names() {
        for (given, columns, expected) in [
            (&["se", "var"][..], None, "give the noise as se or as var, not both"),
            (&["trials", "log"], None, "log cannot be used with trials"),
            (&["trials", "df"], None, "df needs se or var"),
            (&["se", "df"], Some(3), "df is for one value column, but there are 3"),
            (&["se", "corr"], Some(1), "corr needs two or more value columns"),
        ] {
            assert_eq!(problem(given, columns).as_deref(), Some(expected));
        }
        assert_eq!(problem(&["var", "df", "log"], Some(1)), None);
        assert_eq!(problem(&["se", "corr"], Some(2)), None);
    }
}
