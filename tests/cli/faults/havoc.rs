//! What goes wrong around the writers, one thing at a time, so that git itself never meets the full disk.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use rustix::process::{Pid, Signal, kill_process};

use crate::support::TestEnv;

/// All that differs between the two branches.
pub const BRANCH_FILE: &str = "branch.txt";
/// In a user namespace this is that namespace's own limit.
const WATCH_LIMIT: &str = "/proc/sys/user/max_inotify_watches";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    DaemonKilled,
    Gc,
    PackRefs,
    Checkout,
    FullDisk,
    Overflow,
    NoWatches,
}

pub struct Havoc<'a> {
    env: &'a TestEnv,
    random: Rng,
    pub counts: BTreeMap<Fault, usize>,
}

impl<'a> Havoc<'a> {
    pub fn new(env: &'a TestEnv, seed: u64) -> Self {
        Self { env, random: Rng::with_seed(seed), counts: BTreeMap::new() }
    }

    pub fn wreak_until(&mut self, is_over: &AtomicBool) {
        use Fault::{Checkout, DaemonKilled, FullDisk, Gc, NoWatches, Overflow, PackRefs};
        let mut faults = [FullDisk, Gc, DaemonKilled, Checkout, PackRefs, Overflow, NoWatches, Gc, Checkout];
        loop {
            for fault in faults {
                self.pause();
                if is_over.load(Ordering::SeqCst) {
                    return;
                }
                self.cause(fault);
                *self.counts.entry(fault).or_default() += 1;
            }
            self.random.shuffle(&mut faults);
        }
    }

    fn cause(&mut self, fault: Fault) {
        let env = self.env;
        match fault {
            Fault::DaemonKilled => drop(self.signal_daemon(Signal::KILL)),
            // It may fail on a ref that an earlier one broke, if no ahub command has come since.
            Fault::Gc => drop(env.user().run("git", &["gc", "-q", "--prune=now"])),
            Fault::PackRefs => drop(env.user().run("git", &["pack-refs", "--all"])),
            Fault::Checkout => {
                let branch = if env.read(BRANCH_FILE) == "main\n" { "other" } else { "main" };
                env.git(&["checkout", "-q", branch]);
                assert_eq!(env.git(&["status", "--porcelain", BRANCH_FILE]), "", "an undo changed what git brought");
            }
            Fault::FullDisk => {
                let path = env.root.join("filler");
                let (mut filler, block) = (File::create(&path).unwrap(), vec![1; 1 << 20]);
                for _ in 0..3 {
                    while filler.write_all(&block).is_ok() {}
                    self.pause();
                }
                // Removing it alone frees nothing while a child that another thread is starting has it open.
                filler.set_len(0).unwrap();
                fs::remove_file(path).unwrap();
            }
            Fault::Overflow => {
                let Some(daemon) = self.signal_daemon(Signal::STOP) else { return };
                let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
                let files = ["a", "b"].map(|name| File::create(env.path(name)).unwrap());
                files.iter().cycle().take(limit.trim().parse().unwrap()).for_each(|file| file.set_len(0).unwrap());
                let _ = kill_process(daemon, Signal::CONT);
            }
            Fault::NoWatches => {
                let usual = fs::read_to_string(WATCH_LIMIT).unwrap();
                fs::write(WATCH_LIMIT, self.random.usize(..20).to_string()).unwrap();
                self.signal_daemon(Signal::KILL);
                self.pause();
                fs::write(WATCH_LIMIT, usual).unwrap();
                env.ahub(&["up"]).success();
            }
        }
    }

    fn signal_daemon(&self, signal: Signal) -> Option<Pid> {
        let pid = Pid::from_raw(self.env.json(&["status"])["daemon"]["pid"].as_i64()?.try_into().unwrap())?;
        kill_process(pid, signal).ok().map(|()| pid)
    }

    fn pause(&mut self) {
        std::thread::sleep(Duration::from_millis(self.random.u64(20..300)));
    }
}
