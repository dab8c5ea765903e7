// Each function finds something that a task needs, installs it, or says how to install it.

import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { findOnPath, output, run, searchFirst, TaskError, tools } from "./shell.js";

/** @import { Variables } from "./shell.js" */

export const WASM_TARGET = "wasm32-unknown-unknown";

const CONDA_RUST = ["rust=1.96.0", "rust-src=1.96.0", `rust-std-${WASM_TARGET}=1.96.0`];
// Debian 12's lavapipe 22.3 silently ends long shader loops, so the system's is not trusted.
const CONDA_LAVAPIPE = ["mesa-lavapipe=26", "libvulkan-loader"];
const PYTHON_LINTERS = ["ruff==0.17.8", "mypy==2.5.0"];

export function installNodePackages() {
  if (output("npm", ["ls", "--include=dev"]) === null)
    run("npm", ["ci", "--include=dev", "--ignore-scripts"]);
}

export function requireCargo() {
  if (!findOnPath("cargo")) throw new TaskError("Install Rust 1.95 or later: https://rustup.rs");
}

/**
 * Returns the variables under which `cargo` can build for wasm.
 * @returns {Variables}
 */
export function wasmToolchain() {
  const library = output("rustc", ["--print", "target-libdir", "--target", WASM_TARGET]);
  // The build compiles the standard library from its source.
  const parts = library === null ? [] : [library, join(library, "..", "..", "src")];
  if (parts.length > 0 && parts.every(existsSync)) return {};

  const folder = join(tools, "rust");
  if (!existsSync(join(folder, "lib", "rustlib", "src"))) {
    console.error(`Asking rustup for ${WASM_TARGET} and rust-src`);
    const wanted = [
      ["target", "add", WASM_TARGET],
      ["component", "add", "rust-src"],
    ];
    if (wanted.every((args) => output("rustup", args) !== null)) return {};
    installFromConda(
      folder,
      CONDA_RUST,
      `Rust has no wasm target. Install rustup (https://rustup.rs) and run \`rustup target add ${WASM_TARGET}\` and \`rustup component add rust-src\`.`,
    );
  }
  return searchFirst("PATH", join(folder, "bin"));
}

/**
 * Returns the variables under which native wgpu finds an adapter, in software if need be.
 * @returns {Variables}
 */
export function gpuDriver() {
  const hasGpu =
    process.platform !== "linux" || ["/dev/dri/renderD128", "/dev/nvidiactl"].some(existsSync);
  if (hasGpu || process.env.VK_ICD_FILENAMES) return {};

  const folder = join(tools, "lavapipe");
  const manifests = join(folder, "share", "vulkan", "icd.d");
  if (!existsSync(manifests)) {
    installFromConda(
      folder,
      CONDA_LAVAPIPE,
      "The GPU tests need a GPU or lavapipe. Install a Vulkan loader and Mesa 26's lavapipe, and set VK_ICD_FILENAMES to its lvp_icd file.",
    );
  }
  const drivers = readdirSync(manifests).map((name) => join(manifests, name));
  return {
    VK_ICD_FILENAMES: drivers.join(":"),
    ...searchFirst("LD_LIBRARY_PATH", join(folder, "lib")),
  };
}

/** Returns the path of a Chromium to drive. */
export function chromiumPath() {
  const found = process.env.CHROMIUM ?? findOnPath("chromium", "chromium-browser", "google-chrome");
  if (found) return found;
  if (process.getuid?.() !== 0 || !findOnPath("apt-get")) {
    throw new TaskError(
      "Install Chromium (on Debian, `sudo apt-get install chromium`), or set CHROMIUM to the path of Chromium or Chrome.",
    );
  }
  run("apt-get", ["update"]);
  run("apt-get", ["install", "--yes", "--no-install-recommends", "chromium"], {
    DEBIAN_FRONTEND: "noninteractive",
  });
  return "/usr/bin/chromium";
}

/** Returns the folder that holds `ruff` and `mypy`. */
export function pythonLinters() {
  const folder = join(tools, "linters");
  const pip = join(folder, "bin", "pip");
  if (!existsSync(pip) && output("python3", ["-m", "venv", folder]) === null) {
    throw new TaskError(
      "Install Python 3 with its venv module (on Debian, `sudo apt-get install python3-venv`).",
    );
  }
  run(pip, ["install", "--quiet", ...PYTHON_LINTERS]);
  return join(folder, "bin");
}

/**
 * @param {string} folder
 * @param {string[]} packages
 * @param {string} advice What to do by hand.
 */
function installFromConda(folder, packages, advice) {
  if (!findOnPath("micromamba")) {
    throw new TaskError(
      `${advice}\nOr install micromamba (https://mamba.readthedocs.io), and this command will do the rest.`,
    );
  }
  run("micromamba", [
    "create",
    "--yes",
    "--quiet",
    "--prefix",
    folder,
    "--override-channels",
    "--channel",
    "conda-forge",
    ...packages,
  ]);
}
