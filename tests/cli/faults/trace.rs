//! What the kernel is asked to do, and in which order: nothing is answered, or named by a ref, before it is flushed.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::json;

use crate::support::{TestEnv, two_files};

/// Follows system calls, and knows at each one what a power cut could take.
#[derive(Default)]
struct Disk {
    /// Files whose content has been written, and directories whose entries have changed, since their last flush.
    unflushed: BTreeSet<String>,
    answers: usize,
    log_writes: usize,
    refs_moved: usize,
}

fn directory_of(path: &str) -> String {
    Path::new(path).parent().unwrap().to_str().unwrap().into()
}

impl Disk {
    fn at_risk(&self, under: &[&str]) -> Vec<&String> {
        self.unflushed.iter().filter(|path| under.iter().any(|part| path.contains(part))).collect()
    }

    /// `call` is as `strace -y` prints it: `write(3</a/file>, ...)` or `rename("/from", "/to")`.
    fn follow(&mut self, call: &str) {
        let (name, arguments) = call.split_once('(').unwrap();
        let file = arguments.split(['<', '>']).nth(1).unwrap_or_default();
        let paths: Vec<_> = arguments.split('"').skip(1).step_by(2).collect();
        match name {
            "write" | "pwrite64" | "writev" if arguments.starts_with("1<") => self.answer(call),
            "write" | "pwrite64" | "writev" => {
                if file.ends_with("/ahub/journal") {
                    self.log_writes += 1;
                }
                self.unflushed.insert(file.into());
            }
            "fsync" | "fdatasync" => drop(self.unflushed.remove(file)),
            "mkdir" => drop(self.unflushed.insert(directory_of(paths[0]))),
            "rename" | "renameat" | "renameat2" | "link" | "linkat" => self.name_anew(paths[0], paths[1], call),
            _ => panic!("{call} was not asked for"),
        }
    }

    fn name_anew(&mut self, from: &str, to: &str, call: &str) {
        if self.unflushed.contains(from) {
            self.unflushed.insert(to.into());
        }
        if to.contains("/.git/refs/") {
            assert_eq!(self.at_risk(&["/.git/objects", to]), [""; 0], "at {call}");
            self.refs_moved += 1;
        }
        self.unflushed.insert(directory_of(to));
    }

    fn answer(&mut self, call: &str) {
        assert_eq!(self.at_risk(&["/ahub/journal", "/.git/refs", "/.git/objects"]), [""; 0], "at {call}");
        self.answers += 1;
    }
}

/// Runs ahub, and follows the calls of all its threads in the order in which they ended.
fn traced(env: &TestEnv, args: &[&str], input: &[u8]) -> Disk {
    let calls = "trace=write,pwrite64,writev,fsync,fdatasync,mkdir,rename,renameat,renameat2,link,linkat";
    std::fs::write(env.root.join("input"), input).unwrap();
    let strace = which::which("strace").unwrap();
    let options = ["-f", "-y", "-qq", "-e", "status=successful", "-e", "signal=none", "-e", calls, "-o", "../trace"];
    let mut command = env.user().command(strace, &[&options[..], &["ahub"], args].concat());
    let output = command.stdin(std::fs::File::open(env.root.join("input")).unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");

    let mut disk = Disk::default();
    for line in env.read("../trace").lines().filter(|line| !line.contains("resumed>")) {
        disk.follow(line.split_once(' ').unwrap().1.trim_start());
    }
    disk.answer("its exit");
    disk
}

#[test]
fn nothing_is_answered_or_named_before_it_is_flushed() {
    let env = two_files();
    env.ahub(&["roster", "add", "ada"]).success();
    for args in [&["task", "propose", "Fix login"][..], &["say", "@ada", "hello"], &["remember", "the lock"]] {
        let disk = traced(&env, args, b"");
        assert_eq!((disk.log_writes, disk.answers), (1, 2), "{args:?}");
    }

    let claude = env.claude("s");
    let hook = |event, fields| traced(&env, &["hook", "claude"], &claude.payload(event, fields));
    claude.prompt();
    let call = json!({"tool_name": "Bash", "tool_use_id": "1", "tool_input": {"command": "./generate"}});
    hook("PreToolUse", call.clone());
    env.write("a.txt", "changed\n");
    env.write("new/dir/c.txt", "added\n");
    let touched = hook("PostToolUse", call);
    assert_eq!((touched.log_writes, touched.at_risk(&["/pending"])), (1, Vec::new()));
    assert!(hook("Stop", json!({})).refs_moved > 0);

    env.commit_all();
    assert!(traced(&env, &["git-hook", "post-commit"], b"").refs_moved > 0);
    assert!(traced(&env, &["undo", "1", "--yes", "--uncertain"], b"").refs_moved > 0);
}

#[test]
fn a_checkpoint_is_flushed_in_git_before_it_is_answered() {
    let env = two_files();
    let mut disks = (0..70).map(|number| traced(&env, &["task", "propose", &format!("Task {number}")], b""));
    let checkpoint = disks.find(|disk| disk.log_writes == 0).unwrap();
    assert_eq!(checkpoint.at_risk(&["/ahub/objects", "/ahub/refs"]), [""; 0]);
}
