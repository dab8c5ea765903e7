// Builds the wasm modules and their bindings into www/sdk/wasm.

import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { WASM_TARGET, wasmToolchain } from "./setup.js";
import { root, run } from "./shell.js";

export const BINDINGS = "www/sdk/wasm";
// The wasm toolchain may not be the native one, and two toolchains would evict each other's builds.
const BUILDS = "target/wasm";
const SHARED_MEMORY = [
  "--shared-memory",
  "--import-memory",
  `--max-memory=${2 ** 32}`,
  ...["__wasm_init_tls", "__tls_size", "__tls_align", "__tls_base", "__heap_base"].map(
    (name) => `--export=${name}`,
  ),
];

/** The three engines are one source, for different features of the host. */
const MODULES = {
  simd: { crate: "engine", flavour: "simd" },
  relaxed: { crate: "engine", flavour: "relaxed" },
  threads: { crate: "engine", flavour: "threads" },
  import: { crate: "import", flavour: "simd" },
  schema: { crate: "schema", flavour: "simd" },
};

/** @type {Record<string, string[]>} */
const FLAVOURS = {
  simd: ["target-feature=+simd128"],
  relaxed: ["target-feature=+simd128,+relaxed-simd"],
  threads: [
    "target-feature=+simd128,+atomics,+bulk-memory",
    ...SHARED_MEMORY.map((argument) => `link-arg=${argument}`),
  ],
};

// The standard library comes without atomics and with large sorts, and only these unstable options
// rebuild it.
const OWN_STANDARD_LIBRARY = {
  RUSTC_BOOTSTRAP: "1",
  CARGO_UNSTABLE_BUILD_STD: "std,panic_abort",
  CARGO_UNSTABLE_BUILD_STD_FEATURES: "optimize_for_size",
};

/**
 * @param {string} flavour
 * @param {string} command
 * @param {string[]} args
 */
export function wasmCargo(flavour, command, ...args) {
  run("cargo", [command, "--locked", "--target", WASM_TARGET, ...args], {
    ...wasmToolchain(),
    ...OWN_STANDARD_LIBRARY,
    RUSTFLAGS: (FLAVOURS[flavour] ?? []).map((option) => `-C ${option}`).join(" "),
    // Each flavour's module has the same file name.
    CARGO_TARGET_DIR: join(BUILDS, flavour),
  });
}

/** @param {string[]} names The modules to build. By default all. */
export function buildWasm(names) {
  for (const [name, { crate, flavour }] of Object.entries(MODULES)) {
    if (names.length > 0 && !names.includes(name)) continue;
    wasmCargo(flavour, "build", "--profile", "wasm", "--package", `weftlm-${crate}`);
    const built = join(root, BUILDS, flavour, WASM_TARGET, "wasm", `weftlm_${crate}.wasm`);
    const bound = join(root, BINDINGS, `${name}_bg.wasm`);
    if (existsSync(bound) && statSync(bound).mtimeMs > statSync(built).mtimeMs) continue;
    const bindgen = ["run", "--locked", "--package", "xtask", "--example", "bindgen"];
    run("cargo", [...bindgen, "--", built, BINDINGS, name], {
      ...wasmToolchain(),
      CARGO_TARGET_DIR: BUILDS,
    });
  }
}
