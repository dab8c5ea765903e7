//! Writes the JavaScript and TypeScript bindings of a wasm module: `xtask MODULE FOLDER`.
//!
//! The bindings must come from the very version of wasm-bindgen that built the module. As a
//! workspace member, this gets it from the same lock file.

use std::env;
use std::error::Error;

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args_os().skip(1).collect();
    let [module, folder] = arguments.as_slice() else {
        return Err("usage: xtask MODULE FOLDER".into());
    };
    Bindgen::new()
        .input_path(module)
        .web(true)?
        .typescript(true)
        .omit_default_module_path(false)
        .remove_name_section(true)
        .generate(folder)?;
    Ok(())
}
