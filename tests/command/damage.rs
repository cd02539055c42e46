//! Files with bytes changed at random are read or refused, and never crash the command.

use parquet::basic::Compression;
use rand::prelude::*;
use tweedie::ndarray::Array2;

use crate::formats::{gzip, npy, parquet, typed_table};
use crate::samples::{HALVING, Sample};
use crate::scratch::Scratch;

pub fn survives_damage(scratch: &Scratch, whole: &[u8], line: &str) {
    let mut rng = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(whole.len() as u64);
    scratch.put("damaged", whole);
    scratch.run(line);
    for _ in 0..60 {
        let mut bytes = whole.to_vec();
        for _ in 0..rng.random_range(1..4) {
            let (at, byte) =
                (rng.random_range(0..bytes.len()), *b"\0\xff\",;\n\r #-09e[".choose(&mut rng).unwrap());
            match rng.random_range(0..4) {
                0 => bytes.insert(at, byte),
                1 => drop(bytes.remove(at)),
                _ => bytes[at] = byte,
            }
        }
        scratch.put("damaged", &bytes);
        let output = scratch.output(line);
        let message = String::from_utf8_lossy(&output.stderr);
        let is_refusal = matches!(output.status.code(), Some(1 | 2)) && message.starts_with("error: ");
        assert!(output.status.success() || is_refusal, "{message}\n{}", bytes.escape_ascii());
    }
}

#[test]
fn damaged_tables() {
    let (scratch, text) = (Scratch::empty(), b"# note\nid,y\n\"a,\nb\",1.5\nc,NA\nd,-2e1\n");
    let line = format!("denoise damaged --sigma 1 {HALVING} -o out.tsv");
    for whole in [text.to_vec(), gzip(text), parquet(&typed_table(), Compression::UNCOMPRESSED)] {
        survives_damage(&scratch, &whole, &format!("{line} --value y"));
    }
    survives_damage(
        &scratch,
        b"\\a = 1\n|  id|   y|\n  a b  1.5\n    c   -2\n",
        &format!("{line} --value y"),
    );
    let copying = line.replace("out.tsv", "out.parquet --value y");
    survives_damage(&scratch, &parquet(&typed_table(), Compression::SNAPPY), &copying);
    survives_damage(&scratch, &npy(&Array2::<f32>::ones((3, 2))), &line);
}

#[test]
fn damaged_models() {
    let scratch = Scratch::with(Sample::with_noise_by_row(40, 1).csv());
    for flags in ["--value y --se se", "--value y,truth --sigma 1", "--value y --sigma 1 --method kde"] {
        let model = scratch.run(&format!("fit in.csv {flags} -o -"));
        survives_damage(&scratch, &model, "apply damaged in.csv --emit mean,interval");
    }
}
