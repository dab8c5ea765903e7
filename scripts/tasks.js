// What the npm scripts do. This runs before anything is installed, so it imports no package.

import { join } from "node:path";
import {
  chromiumPath,
  gpuDriver,
  installNodePackages,
  pythonLinters,
  requireCargo,
  WASM_TARGET,
  wasmToolchain,
} from "./setup.js";
import { run, TaskError, tools } from "./shell.js";

// The wasm toolchain may not be the native one, and two toolchains would evict each other's builds.
const WASM_BUILDS = "target/wasm";
const WASM_LIBRARY = ["--lib", "--target", WASM_TARGET];
const DENY_WARNINGS = ["--", "-D", "warnings"];

/**
 * @param {string} command
 * @param {string[]} args
 */
function wasmCargo(command, ...args) {
  run("cargo", [command, "--locked", ...args], {
    ...wasmToolchain(),
    CARGO_TARGET_DIR: WASM_BUILDS,
  });
}

/**
 * @param {string} program
 * @param {string[]} args
 */
function nodeTool(program, ...args) {
  run(`node_modules/.bin/${program}`, args);
}

function build() {
  wasmCargo("rustc", ...WASM_LIBRARY, "--crate-type", "cdylib", "--profile", "wasm");
  wasmCargo(
    "run",
    "--package",
    "xtask",
    "--",
    `${WASM_BUILDS}/${WASM_TARGET}/wasm/weftlm.wasm`,
    "www/sdk/wasm",
  );
}

/** @param {string[]} args */
function start(args) {
  installNodePackages();
  build();
  nodeTool("vite", "www/demo", ...args);
}

/** @param {string[]} args */
function bench(args) {
  installNodePackages();
  build();
  nodeTool("tsx", "scripts/bench.ts", ...args);
}

function lint() {
  requireCargo();
  installNodePackages();
  run("cargo", ["fmt", "--all", "--check"]);
  nodeTool("biome", "check", "--error-on-warnings");

  const linters = pythonLinters();
  run(join(linters, "ruff"), ["check", "--no-cache", "scripts"]);
  run(join(linters, "ruff"), ["format", "--no-cache", "--check", "scripts"]);
  run(join(linters, "mypy"), [
    "--strict",
    "--ignore-missing-imports",
    "--cache-dir",
    join(tools, "mypy"),
    "scripts",
  ]);

  run("cargo", ["clippy", "--locked", "--workspace", "--all-targets", ...DENY_WARNINGS]);
  wasmCargo("clippy", ...WASM_LIBRARY, ...DENY_WARNINGS);

  // The SDK imports the declarations that the build writes.
  build();
  nodeTool("tsc", "--project", "www");
  nodeTool("tsc", "--project", ".");
}

/** @param {string[]} args */
function testRust(args) {
  requireCargo();
  run("cargo", ["test", "--locked", ...args], gpuDriver());
}

/** @param {string[]} args */
function testBrowser(args) {
  installNodePackages();
  chromiumPath();
  build();
  nodeTool("vitest", "run", "--root", "tests/browser", ...args);
}

/** @param {string[]} args */
function test(args) {
  const stages = { lint, rust: testRust, browser: testBrowser };
  if (args.length > 0) dispatch(stages, args);
  else for (const stage of Object.values(stages)) stage([]);
}

/**
 * Runs the task that the first argument names, with the other arguments.
 * @param {Record<string, (args: string[]) => void>} tasks
 * @param {string[]} args
 */
function dispatch(tasks, [name = "", ...args]) {
  const task = tasks[name];
  if (!task)
    throw new TaskError(`Expected one of ${Object.keys(tasks).join(", ")}, not "${name}".`);
  task(args);
}

try {
  dispatch({ start, build, test, bench }, process.argv.slice(2));
} catch (error) {
  if (!(error instanceof TaskError)) throw error;
  console.error(`\n${error.message}`);
  process.exitCode = 1;
}
