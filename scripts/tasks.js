// What the npm scripts do. This runs before anything is installed, so it imports no package.

import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import {
  chromiumPath,
  gpuDriver,
  installNodePackages,
  pythonLinters,
  requireCargo,
} from "./setup.js";
import { root, run, TaskError, tools } from "./shell.js";
import { BINDINGS, buildWasm, wasmCargo } from "./wasm.js";

const DENY_WARNINGS = ["--", "-D", "warnings"];
const WASM_CRATES = ["engine", "import", "schema"].map((name) => `--package=weftlm-${name}`);

/**
 * @param {string} program
 * @param {string[]} args
 */
function nodeTool(program, ...args) {
  run(`node_modules/.bin/${program}`, args);
}

/** @param {string[]} modules The wasm modules to build again. By default all. */
function build(modules = []) {
  installNodePackages();
  buildWasm(modules);
  rmSync(join(root, "dist"), { recursive: true, force: true });
  nodeTool("tsc", "--project", "www/sdk");
  cpSync(join(root, BINDINGS), join(root, "dist", "wasm"), { recursive: true });
  const filter = (/** @type {string} */ path) => !path.endsWith("text");
  cpSync(join(root, "calibration"), join(root, "dist", "calibration"), { recursive: true, filter });
}

/** @param {string[]} args */
function start(args) {
  build();
  nodeTool("vite", "www/demo", ...args);
}

/** @param {string[]} args */
function bench(args) {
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

  run("cargo", ["clippy", "--locked", "-p=weftlm", "-p=xtask", "--all-targets", ...DENY_WARNINGS]);
  wasmCargo("simd", "clippy", ...WASM_CRATES, ...DENY_WARNINGS);
  wasmCargo("threads", "clippy", "--package=weftlm-engine", "--", "-D", "clippy::all");

  // The build checks the SDK, and writes the declarations that the rest import.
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
function testPackage(args) {
  chromiumPath();
  build();
  run("cargo", ["build", "--locked"]);
  run(
    "node_modules/.bin/vitest",
    ["run", "--config", "tests/package/vitest.config.ts", ...args],
    gpuDriver(),
  );
}

/** @param {string[]} args */
function test(args) {
  const stages = { lint, rust: testRust, package: testPackage };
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
