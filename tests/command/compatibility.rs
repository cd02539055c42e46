#![cfg(unix)]

use crate::scratch::Scratch;

#[test]
fn scripts_written_against_earlier_releases_run() {
    for release in [1, 2] {
        let script = format!("{}/tests/compatibility/release_{release}.sh", env!("CARGO_MANIFEST_DIR"));
        let output = Scratch::empty().command_under(&["bash", &script], "").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
