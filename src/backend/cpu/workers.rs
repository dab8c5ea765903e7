//! Spreads work over threads where the target has them.

#[cfg(any(not(target_arch = "wasm32"), target_feature = "atomics"))]
pub use self::pool::{Workers, for_each_chunk};
#[cfg(all(target_arch = "wasm32", not(target_feature = "atomics")))]
pub use self::single::{Workers, for_each_chunk};

#[cfg(any(not(target_arch = "wasm32"), target_feature = "atomics"))]
mod pool {
    use rayon::prelude::*;

    use crate::error::{ErrorCode, Result, bail};

    const MAX_THREADS: usize = 1024;

    /// Without a pool of its own, it uses the global one, which a wasm host starts.
    pub struct Workers(Option<rayon::ThreadPool>);

    impl Workers {
        pub fn new(threads: Option<usize>) -> Result<Self> {
            if threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
                bail!(InvalidRequest, "threads must be from 1 to {MAX_THREADS}");
            }
            if cfg!(target_arch = "wasm32") {
                return Ok(Self(None));
            }
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(0)).build();
            pool.map(|pool| Self(Some(pool)))
                .map_err(|error| ErrorCode::DeviceFailed.because(error))
        }

        pub fn count(&self) -> usize {
            self.enter(rayon::current_num_threads)
        }

        /// Calls of [`for_each_chunk`] within `work` use these threads.
        pub fn enter<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
            match &self.0 {
                Some(pool) => pool.install(work),
                None => rayon::scope(|_| work()),
            }
        }
    }

    pub fn for_each_chunk<T: Send>(
        items: &mut [T],
        size: usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) {
        items.par_chunks_mut(size).enumerate().for_each(|(index, chunk)| work(index, chunk));
    }
}

#[cfg(all(target_arch = "wasm32", not(target_feature = "atomics")))]
mod single {
    use crate::error::Result;

    pub struct Workers;

    impl Workers {
        pub fn new(_threads: Option<usize>) -> Result<Self> {
            Ok(Self)
        }

        pub fn count(&self) -> usize {
            1
        }

        pub fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
            work()
        }
    }

    pub fn for_each_chunk<T>(items: &mut [T], size: usize, work: impl Fn(usize, &mut [T])) {
        items.chunks_mut(size).enumerate().for_each(|(index, chunk)| work(index, chunk));
    }
}
