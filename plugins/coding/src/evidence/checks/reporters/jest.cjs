// A results processor for Jest, which has no JUnit reporter of its own.

const { save } = require("./junit.cjs");

/**
 * @typedef {{ fullName: string, status: string, failureMessages: string[] }} JestTest
 * @typedef {{ testFilePath: string, testResults: JestTest[], testExecError?: object, failureMessage?: string }} File
 */

/** @param {{ testResults: File[] }} run */
module.exports = (run) => {
  /** @type {import("./junit.cjs").Test[]} */
  const tests = [];
  for (const { testFilePath: file, testResults, testExecError, failureMessage } of run.testResults) {
    if (testExecError) tests.push({ file, name: "", status: "failed", output: failureMessage ?? "" });
    for (const { fullName: name, status, failureMessages } of testResults) {
      const ending = status === "passed" || status === "failed" ? status : "skipped";
      tests.push({ file, name, status: ending, output: failureMessages.join("\n") });
    }
  }
  save(tests);
  return run;
};
