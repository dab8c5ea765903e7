//! Writes the JavaScript and TypeScript bindings of a wasm module: `bindgen MODULE FOLDER NAME`.
//!
//! The bindings must come from the very version of wasm-bindgen that built the module. As a
//! workspace member, this gets it from the same lock file. It is an example so that `cargo install`
//! finds only one binary in the repository.

use std::env;
use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [module, folder, name] = arguments.as_slice() else {
        return Err("usage: bindgen MODULE FOLDER NAME".into());
    };
    Bindgen::new()
        .input_path(module)
        .web(true)?
        .typescript(true)
        .out_name(&name.to_string_lossy())
        .omit_default_module_path(true)
        .remove_name_section(true)
        .generate(folder)?;
    Ok(())
}
