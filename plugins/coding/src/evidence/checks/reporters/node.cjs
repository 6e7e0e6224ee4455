// A reporter for Node's own runner. Node's JUnit reporter leaves out each test's file.

const { resolve } = require("node:path");
const { inspect } = require("node:util");
const { save } = require("./junit.cjs");

/** @param {AsyncIterable<import("node:test/reporters").TestEvent>} events */
module.exports = async function* (events) {
  /** @type {import("./junit.cjs").Test[]} */
  const tests = [];
  /** @type {string[]} */
  const titles = [];
  /** @type {Map<string, string>} */
  const printed = new Map();
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, titles.length, data.name);
    if (type === "test:stderr")
      printed.set(resolve(data.file), (printed.get(resolve(data.file)) ?? "") + data.message);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const error = type === "test:fail" ? data.details.error : undefined;
    const failsByItself = error && Reflect.get(error, "failureType") !== "subtestsFailed";
    if (data.details.type === "suite" && !failsByItself) continue;
    const file = data.file ?? "";
    // A file that does not load is one test, named after itself.
    const isFile = resolve(data.name) === file;
    tests.push({
      file,
      name: isFile ? "" : titles.slice(0, data.nesting + 1).join(" > "),
      status: data.skip || data.todo ? "skipped" : error ? "failed" : "passed",
      output: (isFile && printed.get(file)) || inspect(error?.cause ?? error),
    });
  }
  save(tests);
  yield "";
};
