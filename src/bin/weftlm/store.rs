//! The argument that chooses where blocks are kept.

use std::cell::Cell;
use std::path::PathBuf;
use std::rc::Rc;

use weftlm::{Engine, ErrorCode, FolderStore, Pending, Result, Store};

#[derive(clap::Args)]
#[group(skip)]
pub struct Arguments {
    /// Keep blocks in this folder [default: your cache folder, which only `index` writes]
    #[arg(long, value_name = "FOLDER", env = "WEFTLM_STORE")]
    store: Option<PathBuf>,
}

impl Arguments {
    pub fn folder(&self) -> Result<PathBuf> {
        let folder =
            self.store.clone().or_else(|| Some(dirs::cache_dir()?.join("weftlm").join("blocks")));
        folder.ok_or_else(|| {
            ErrorCode::InvalidRequest.because("you have no cache folder; give --store")
        })
    }

    /// KV is large and reveals the text, so questions write it to disk only where they are told to.
    pub fn attach(&self, engine: &mut Engine) {
        if let Ok(folder) = self.folder() {
            let store = Watched { store: FolderStore::new(folder), has_failed: Cell::new(false) };
            engine.set_store(Rc::new(store), self.store.is_some());
        }
    }
}

/// Questions go on when a write fails, so the first failure is told here.
struct Watched {
    store: FolderStore,
    has_failed: Cell<bool>,
}

impl Store for Watched {
    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Vec<u8>>> {
        self.store.get(name)
    }

    fn put<'a>(&'a self, name: &'a str, record: Vec<u8>) -> Pending<'a, ()> {
        Box::pin(async move {
            self.store.put(name, record).await.inspect_err(|error| {
                if !self.has_failed.replace(true) {
                    eprintln!("Blocks are not being saved: {error}");
                }
            })
        })
    }
}
