//! The commands of docs/your-table.md, run by a shell on tables that are laid out as each program writes them.
#![cfg(unix)]

use rand::prelude::*;
use rand_distr::{ChiSquared, Gamma, Poisson, StandardNormal};
use statrs::distribution::{ContinuousCDF, Normal};

use crate::scratch::{Scratch, Table};

const PAGE: &str = include_str!("../../docs/your-table.md");
const ROWS: usize = 1000;

type Generator = rand::rngs::Xoshiro256PlusPlus;

/// A true value, and its measurement.
struct Row {
    truth: f64,
    y: f64,
    se: f64,
}

impl Row {
    fn measuring(truth: f64, se: f64, rng: &mut Generator) -> Self {
        Self { truth, y: truth + se * rng.sample::<f64, _>(StandardNormal), se }
    }

    /// Most effects are well under the noise, whose sd is about `unit`.
    fn effect(unit: f64, rng: &mut Generator) -> Self {
        let sd = if rng.random_bool(0.8) { 0.5 } else { 2.5 };
        let truth = unit * sd * rng.sample::<f64, _>(StandardNormal);
        Self::measuring(truth, unit * rng.random_range(0.7..1.4), rng)
    }

    fn z(&self) -> f64 {
        self.y / self.se
    }

    fn p(&self) -> f64 {
        2.0 * Normal::standard().cdf(-self.z().abs())
    }
}

fn draw(mut row: impl FnMut(&mut Generator) -> Row) -> Vec<Row> {
    let mut rng = Generator::seed_from_u64(1);
    (0..ROWS).map(|_| row(&mut rng)).collect()
}

/// Shares the `rows` among `files`, and runs the command under `heading`. Its results, named for `value`, must be
/// nearer to the truth than the measurements are, with honest intervals and no warning.
#[track_caller]
fn check(
    heading: &str,
    (files, header): (&[&str], &str),
    value: &str,
    rows: &[Row],
    line: impl Fn(usize, &Row) -> String,
) {
    let scratch = Scratch::empty();
    let lines: Vec<_> = rows.iter().enumerate().map(|(index, row)| line(index + 1, row)).collect();
    for (file, lines) in files.iter().zip(lines.chunks(ROWS / files.len())) {
        scratch.put(file, format!("{header}\n{}\n", lines.join("\n")));
    }
    let section = PAGE.split_once(&format!("# {heading}\n")).unwrap().1;
    let call = section.split_once("```sh\ntweedie ").unwrap().1.lines().next().unwrap();
    let run = scratch.command_under(&["sh", "-c", &format!("\"$0\" {call}")], "").output().unwrap();
    let messages = String::from_utf8_lossy(&run.stderr);
    assert!(run.status.success() && !messages.contains("warning"), "{messages}");

    let output = call.rsplit(' ').next().unwrap();
    let table = Table::parse(&scratch.bytes(output), if output.ends_with(".tsv") { b'\t' } else { b',' });
    assert_eq!(table.rows.len(), ROWS);
    let [means, lower, upper] =
        ["post_mean", "lower", "upper"].map(|end| table.numbers(&format!("{value}_{end}")));
    let raw: f64 = rows.iter().map(|row| (row.y - row.truth).powi(2)).sum();
    let left: f64 = rows.iter().zip(means).map(|(row, mean)| (mean - row.truth).powi(2)).sum();
    assert!(left < 0.7 * raw, "{left} of {raw} is left");
    let covered = (0..ROWS).filter(|&at| (lower[at]..upper[at]).contains(&rows[at].truth)).count();
    assert!((0.9..0.99).contains(&(covered as f64 / ROWS as f64)), "{covered} rows are covered");
}

#[test]
fn deseq2() {
    let header = r#""","baseMean","log2FoldChange","lfcSE","stat","pvalue","padj","p_t""#;
    let rows = draw(|rng| Row::effect(0.3, rng));
    check("DESeq2", (&["deseq2.csv"], header), "log2FoldChange", &rows, |id, row| {
        format!("\"g{id}\",73.4,{},{},{},1e-9,NA,{:e}", row.y, row.se, row.z(), row.p())
    });
}

#[test]
fn limma() {
    let header = r#""","logFC","AveExpr","t","P.Value","adj.P.Val","B","se","df""#;
    let rows = draw(|rng| {
        let row = Row::effect(0.3, rng);
        Row { se: row.se * (rng.sample(ChiSquared::new(4.0_f64).unwrap()) / 4.0).sqrt(), ..row }
    });
    check("limma", (&["limma.csv"], header), "logFC", &rows, |id, row| {
        format!("\"g{id}\",{},5.2,{},0.5,0.9,-3.1,{},4", row.y, row.z(), row.se)
    });
}

#[test]
fn edger() {
    let (header, rows) = (r#""","logFC","logCPM","PValue","FDR""#, draw(|rng| Row::effect(0.3, rng)));
    check("edgeR", (&["edger.csv"], header), "logFC", &rows, |id, row| {
        format!("\"g{id}\",{},5.3,{:e},1", row.y, row.p())
    });
}

#[test]
fn plink_2() {
    let header = "#CHROM\tPOS\tID\tREF\tALT\tA1\tFIRTH?\tTEST\tOBS_CT\tOR\tLOG(OR)_SE\tZ_STAT\tP\tERRCODE";
    let rows = draw(|rng| Row::effect(0.2, rng));
    check("PLINK 2", (&["study.PHENO1.glm.logistic.hybrid"], header), "log_OR", &rows, |id, row| {
        let numbers = format!("{:.6}\t{:.6}\t{:.5}\t{:.5e}", row.y.exp(), row.se, row.z(), row.p());
        format!("1\t{id}\trs{id}\tG\tA\tA\tN\tADD\t500\t{numbers}\t.")
    });
}

#[test]
fn regenie() {
    let header = "CHROM GENPOS ID ALLELE0 ALLELE1 A1FREQ INFO N TEST BETA SE CHISQ LOG10P EXTRA";
    let rows = draw(|rng| Row::effect(0.02, rng));
    check("REGENIE", (&["chr1_Y1.regenie", "chr2_Y1.regenie"], header), "BETA", &rows, |id, row| {
        let numbers = format!("{:.7} {:.7} {:.5} {:.5}", row.y, row.se, row.z().powi(2), -row.p().log10());
        format!("1 {id} rs{id} G A 0.21 1 4940 ADD {numbers} NA")
    });
}

#[test]
fn gaia() {
    let header = "# %ECSV 1.0\n# ---\n# delimiter: ','\nsource_id,ra,dec,parallax,parallax_error,pmra";
    let rows = draw(|rng| {
        Row::measuring(rng.sample(Gamma::new(3.0, 0.15).unwrap()), rng.random_range(0.1..0.6), rng)
    });
    check("Gaia parallaxes", (&["gaia.csv"], header), "parallax", &rows, |id, row| {
        format!("585349871319052{id:04},217.39,-62.67,{},{},null", row.y, row.se)
    });
}

#[test]
fn ab_tests() {
    let (header, rows) = ("experiment,lift,ci_low,ci_high", draw(|rng| Row::effect(0.01, rng)));
    check("A log of A/B tests", (&["experiments.csv"], header), "lift", &rows, |id, Row { y, se, .. }| {
        format!("test {id},{y:.5},{:.5},{:.5}", y - 1.96 * se, y + 1.96 * se)
    });
}

#[test]
fn meta_analysis() {
    let rows = draw(|rng| {
        let truth = 0.3 + 0.2 * rng.sample::<f64, _>(StandardNormal);
        Row::measuring(truth, rng.random_range(0.1..0.4), rng)
    });
    check("A meta-analysis", (&["studies.csv"], r#""","author","yi","vi""#), "yi", &rows, |id, row| {
        format!("\"{id}\",\"Study {id}, part 1\",{:.4},{:.4}", row.y, row.se.powi(2))
    });
}

#[test]
fn census_estimates() {
    let header =
        "GEO_ID,B19013_001E,B19013_001M,\nGeography,Estimate!!Median income,Margin of Error!!Median income,";
    let rows = draw(|rng| {
        let truth = 70_000.0 + 8_000.0 * rng.sample::<f64, _>(StandardNormal);
        Row::measuring(truth, rng.random_range(4_000.0..16_000.0), rng)
    });
    check("Census estimates", (&["acs.csv"], header), "B19013_001E", &rows, |id, row| {
        format!("1400000US{id:011},{:.0},{:.0},", row.y, 1.645 * row.se)
    });
}

#[test]
fn counts_by_area() {
    // The measurement is the ratio of the count to the expected one, which `se` holds.
    let rows = draw(|rng| {
        let (truth, expected) = (rng.sample(Gamma::new(8.0, 0.125).unwrap()), rng.random_range(0.5..20.0));
        Row {
            truth,
            y: rng.sample::<f64, _>(Poisson::new(truth * expected).unwrap()) / expected,
            se: expected,
        }
    });
    check("Counts by area", (&["areas.csv"], "area,cases,expected"), "cases", &rows, |id, row| {
        format!("{id:05},{:.0},{}", row.y * row.se, row.se)
    });
}
