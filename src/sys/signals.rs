//! Putting off Ctrl-C and its kin while a lock is held that the kernel would not release.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::{flag, low_level};

struct Gate {
    is_open: Arc<AtomicBool>,
    /// The last signal that came.
    pending: Arc<AtomicUsize>,
    holders: AtomicUsize,
}

static GATE: LazyLock<Gate> = LazyLock::new(|| {
    let gate = Gate { is_open: Arc::new(true.into()), pending: Arc::default(), holders: 0.into() };
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        let _ = flag::register_conditional_default(signal, gate.is_open.clone());
        let _ = flag::register_usize(signal, gate.pending.clone(), signal.unsigned_abs() as usize);
    }
    gate
});

/// A signal that comes while one of these exists ends the process when the last is dropped.
pub struct Deferred(());

impl Deferred {
    pub fn start() -> Self {
        GATE.holders.fetch_add(1, SeqCst);
        GATE.is_open.store(false, SeqCst);
        Self(())
    }
}

impl Drop for Deferred {
    fn drop(&mut self) {
        if GATE.holders.fetch_sub(1, SeqCst) == 1 {
            GATE.is_open.store(true, SeqCst);
            if let Ok(signal @ 1..) = GATE.pending.load(SeqCst).try_into() {
                let _ = low_level::emulate_default_handler(signal);
            }
        }
    }
}
