// Runs programs from the root of the repository.

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export const root = join(import.meta.dirname, "..");

/** All that the scripts install or download. Git ignores it. */
export const tools = join(root, ".tools");

/** @typedef {Record<string, string>} Variables Added to a program's environment. */

/** A failure that its message explains in full, so that a stack trace would be noise. */
export class TaskError extends Error {}

/**
 * Runs a program in the terminal, and throws if it fails.
 * @param {string} program
 * @param {string[]} args
 * @param {Variables} variables
 */
export function run(program, args, variables = {}) {
  const command = [program, ...args].join(" ");
  console.error(`\n$ ${command}`);
  const env = { ...process.env, ...variables };
  const { status, error } = spawnSync(program, args, { cwd: root, env, stdio: "inherit" });
  if (status !== 0) throw new TaskError(`Failed: ${command}${error ? `\n${error.message}` : ""}`);
}

/**
 * Runs a program quietly. Returns what it printed, or null if it is missing or fails.
 * @param {string} program
 * @param {string[]} args
 */
export function output(program, args) {
  const { status, stdout } = spawnSync(program, args, { cwd: root, encoding: "utf8" });
  return status === 0 ? stdout.trim() : null;
}

/**
 * The full path of the first of these programs that is on PATH.
 * @param {string[]} programs
 */
export function findOnPath(...programs) {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  return programs.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
}

/**
 * Puts a folder at the front of a search path such as PATH.
 * @param {string} variable
 * @param {string} folder
 * @returns {Variables}
 */
export function searchFirst(variable, folder) {
  return { [variable]: [folder, process.env[variable]].filter(Boolean).join(delimiter) };
}
