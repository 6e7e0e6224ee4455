// Loaded into each Node process of a check. If that is a test runner, it has the runner leave JUnit XML too.
// What the runner prints, and how it ends, stay as they are.

const { spawnSync } = require("node:child_process");
const { existsSync, realpathSync } = require("node:fs");
const { join } = require("node:path");
const { isMainThread } = require("node:worker_threads");
const { newFile, save } = require("./junit.cjs");

/**
 * @typedef {{ file?: string, fullTitle(): string }} MochaTest
 * @typedef {(test: MochaTest, error?: Error) => void} MochaListener
 * @typedef {{ on(event: string, listener: MochaListener): void }} MochaRunner
 */

/** The tests may start a runner themselves, whose results are not the check's. */
function spareChildren() {
  process.env.NODE_OPTIONS = process.env.NODE_OPTIONS?.replace(/ ?--require "?[^"]*?\/hook\.cjs"?/, "") ?? "";
  if (!process.env.NODE_OPTIONS) delete process.env.NODE_OPTIONS;
}

/** @param {string[]} words @param {string} option */
function count(words, option) {
  return words.filter((word) => word.split(/[=.]/)[0] === option).length;
}

/** @param {string[]} options */
function addOptions(options) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...options);
  spareChildren();
}

function hookVitest() {
  if (count(process.argv, "--outputFile")) return;
  const usual = count(process.argv, "--reporter") ? [] : ["--reporter=default"];
  addOptions([...usual, "--reporter=junit", `--outputFile.junit=${newFile()}`]);
}

function hookJest() {
  if (count(process.argv, "--testResultsProcessor")) return;
  addOptions([`--testResultsProcessor=${join(__dirname, "jest.cjs")}`]);
}

/**
 * Mocha takes only one reporter, so this listens beside it.
 * @param {string} folder
 */
function hookMocha(folder) {
  /** @type {{ prototype: { run(...given: unknown[]): MochaRunner } }} */
  const { prototype } = require(folder);
  const run = prototype.run;
  prototype.run = function (...given) {
    spareChildren();
    const runner = run.apply(this, given);
    /** @type {import("./junit.cjs").Test[]} */
    const tests = [];
    /** @type {(status: import("./junit.cjs").Test["status"]) => MochaListener} */
    const note = (status) => (test, error) => {
      tests.push({ file: test.file ?? "", name: test.fullTitle(), status, output: error?.stack ?? "" });
    };
    runner.on("pass", note("passed"));
    runner.on("fail", note("failed"));
    runner.on("pending", note("skipped"));
    runner.on("end", () => save(tests));
    return runner;
  };
}

/** Node has read its own options by now, so it is started again with more. */
function hookNodesRunner() {
  const options = [...process.execArgv];
  const major = Number.parseInt(process.versions.node, 10);
  if (major < 20 || process.env.NODE_OPTIONS?.includes("--test-reporter")) return;
  if (!count(options, "--test-reporter")) options.push(`--test-reporter=${major < 23 ? "tap" : "spec"}`);
  if (!count(options, "--test-reporter-destination")) options.push("--test-reporter-destination=stdout");
  options.push(`--test-reporter=${join(__dirname, "node.cjs")}`, "--test-reporter-destination=stderr");
  spareChildren();
  const { status } = spawnSync(process.execPath, [...options, ...process.argv.slice(1)], {
    stdio: "inherit",
  });
  process.exit(status ?? 1);
}

function hook() {
  if (process.execArgv.includes("--test") && !process.env.NODE_TEST_CONTEXT) return hookNodesRunner();
  const given = process.argv[1] ?? "";
  const program = existsSync(given) ? realpathSync(given) : given;
  if (program.endsWith("/vitest/vitest.mjs")) return hookVitest();
  if (/\/jest(-cli)?\/bin\/jest\.js$/.test(program)) return hookJest();
  const mocha = /^(.*\/mocha)\/(bin\/_?mocha|lib\/cli)/.exec(program);
  if (mocha?.[1]) hookMocha(mocha[1]);
}

try {
  if (isMainThread) hook();
} catch {
  // The check then gives no results, which is better than failing it.
}
