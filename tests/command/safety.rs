//! Output appears whole or not at all.
#![cfg(target_os = "linux")]

use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use crate::samples::{HALVING, Sample};
use crate::scratch::{Scratch, assert_says};

const DENOISE: &str = "denoise in.csv --value y --sigma 1";

/// Its output is far larger than a pipe's buffer.
fn with_old_output() -> Scratch {
    let scratch = Scratch::with(Sample::with_unit_noise(20_000, 1).csv());
    scratch.put("out.csv", "old");
    scratch
}

#[track_caller]
fn assert_untouched(scratch: &Scratch) {
    assert_eq!(scratch.files(), ["in.csv", "out.csv"]);
    assert_eq!(scratch.bytes("out.csv"), b"old");
}

/// A run that has started to write, and waits for its output to be read.
fn stalled(scratch: &Scratch) -> Child {
    let mut child = scratch.command(DENOISE).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    child
}

#[test]
fn an_existing_file_survives_a_fault_in_the_last_row() {
    let scratch = with_old_output();
    scratch.put("in.csv", format!("y\n{}oops\n", "1\n".repeat(400_000)));
    scratch.refuses(&format!("{DENOISE} {HALVING} -o out.csv --summary s.json"), 1, &["oops"]);
    assert_untouched(&scratch);
}

#[test]
fn an_existing_file_survives_a_failed_write() {
    let scratch = with_old_output();
    let little_room = ["sh", "-c", "trap '' XFSZ; ulimit -f 8; exec \"$0\" \"$@\""];
    let output = scratch.command_under(&little_room, &format!("{DENOISE} -o out.csv")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&output.stderr), &["cannot write out.csv"]);
    scratch.refuses(&format!("{DENOISE} -o out.csv --summary /dev/full"), 1, &["cannot write /dev/full"]);
    assert_untouched(&scratch);
}

#[test]
fn an_existing_file_survives_an_interruption() {
    for signal in [1, 2, 15] {
        let scratch = with_old_output();
        // A test runner in the background would pass on its deafness to Ctrl-C.
        let line = format!("denoise - --sigma 1 {HALVING} -o out.csv");
        let mut command = scratch.command_under(&["env", "--default-signal"], &line);
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        let mut input = child.stdin.take().unwrap();
        input.write_all(format!("y\n{}", "1.25\n".repeat(1_000_000)).as_bytes()).unwrap();
        assert_eq!(scratch.files().len(), 3);
        Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap();
        // Only so does a shell end the loop that the command is in.
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_untouched(&scratch);
    }
}

#[test]
fn an_input_that_changes_during_the_run_is_an_error() {
    let scratch = with_old_output();
    let mut child = stalled(&scratch);
    File::options().append(true).open(scratch.path("in.csv")).unwrap().write_all(b"1,1,1\n").unwrap();
    io::copy(child.stdout.as_mut().unwrap(), &mut io::sink()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert_says(&String::from_utf8_lossy(&output.stderr), &["in.csv", "changed"]);
}

#[test]
fn a_closed_pipe_is_a_quiet_exit() {
    let scratch = with_old_output();
    let mut child = stalled(&scratch);
    drop(child.stdout.take());
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn a_named_pipe_is_written_in_place() {
    let scratch = with_old_output();
    assert!(Command::new("mkfifo").arg(scratch.path("pipe")).status().unwrap().success());
    let mut child = scratch.command(&format!("{DENOISE} -q -o pipe")).spawn().unwrap();
    assert!(scratch.bytes("pipe") == scratch.run(DENOISE));
    assert!(child.wait().unwrap().success());
    assert!(fs::metadata(scratch.path("pipe")).unwrap().file_type().is_fifo());
}

#[test]
fn a_replaced_file_keeps_its_links_and_permissions_and_may_be_the_input() {
    let scratch = with_old_output();
    let expected = scratch.run(DENOISE);
    fs::set_permissions(scratch.path("in.csv"), Permissions::from_mode(0o600)).unwrap();
    symlink("in.csv", scratch.path("link.csv")).unwrap();
    scratch.run(&format!("{DENOISE} -o link.csv"));
    assert!(scratch.path("link.csv").is_symlink() && scratch.bytes("in.csv") == expected);
    assert_eq!(fs::metadata(scratch.path("in.csv")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_signal_that_was_ignored_stays_ignored() {
    let scratch = with_old_output();
    let mut command = scratch.command_under(&["env", "--ignore-signal=HUP"], DENOISE);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    Command::new("sh").args(["-c", &format!("kill -HUP {}", child.id())]).status().unwrap();
    assert!(child.wait_with_output().unwrap().status.success());
}

#[test]
fn the_other_outputs_outlive_a_closed_pipe() {
    for (flags, files) in [
        ("--report r.html --summary s.json", ["r.html", "s.json"]),
        ("-o t.csv --summary - --report r.html", ["r.html", "t.csv"]),
    ] {
        let (scratch, (reader, writer)) = (with_old_output(), io::pipe().unwrap());
        drop(reader);
        assert!(scratch.command(&format!("{DENOISE} -q {flags}")).stdout(writer).status().unwrap().success());
        assert_eq!(scratch.files()[2..], files);
        if files.contains(&"s.json") {
            assert_eq!(scratch.json("s.json")["rows"]["read"], 20_000);
        }
    }
}

#[test]
fn a_dangling_link_is_written_through() {
    let scratch = with_old_output();
    fs::create_dir(scratch.path("links")).unwrap();
    symlink("../new.csv", scratch.path("links/out.csv")).unwrap();
    scratch.refuses(&format!("{DENOISE} -o links/out.csv --summary new.csv"), 2, &["named twice"]);
    scratch.run(&format!("{DENOISE} -o links/out.csv"));
    assert!(scratch.path("links/out.csv").is_symlink() && scratch.bytes("new.csv") == scratch.run(DENOISE));
    symlink("circle", scratch.path("circle")).unwrap();
    scratch.refuses(&format!("{DENOISE} -o circle"), 1, &["circle"]);
}

#[test]
fn a_replaced_file_keeps_its_owner() {
    let scratch = with_old_output();
    // Only root can do this; for anyone else, the owner to keep is their own.
    let _ = chown(scratch.path("out.csv"), Some(1234), Some(5678));
    let owner = || fs::metadata(scratch.path("out.csv")).map(|found| (found.uid(), found.gid())).unwrap();
    let before = owner();
    scratch.run(&format!("{DENOISE} -o out.csv"));
    assert_eq!(owner(), before);
}
