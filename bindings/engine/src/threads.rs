//! Lends rayon the workers that JavaScript has started on this module's shared memory.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{LazyLock, Mutex};

use rayon::{ThreadBuilder, ThreadPoolBuilder};
use wasm_bindgen::prelude::*;

type Waiting = (Sender<ThreadBuilder>, Mutex<Receiver<ThreadBuilder>>);

static WAITING: LazyLock<Waiting> = LazyLock::new(|| {
    let (sender, receiver) = channel();
    (sender, Mutex::new(receiver))
});

/// Each worker calls this, and never returns from it.
#[wasm_bindgen(js_name = runThread)]
pub fn run_thread() {
    let thread = WAITING.1.lock().unwrap_throw().recv().unwrap_throw();
    thread.run();
}

/// Blocks until that many workers run.
#[wasm_bindgen(js_name = startPool)]
pub fn start_pool(threads: usize) {
    let hand_over = |thread| WAITING.0.send(thread).map_err(|_| std::io::ErrorKind::Other.into());
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .spawn_handler(hand_over)
        .build_global()
        .unwrap_throw();
}
