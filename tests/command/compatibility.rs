#![cfg(unix)]

use crate::scratch::Scratch;

#[test]
fn a_script_written_against_release_1_runs() {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/compatibility/release_1.sh");
    let output = Scratch::empty().command_under(&["bash", script], "").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}
