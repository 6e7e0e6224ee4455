// Writes one run's tests as JUnit XML, into the folder that the host reads.

const { mkdtempSync, writeFileSync } = require("node:fs");
const { join, relative } = require("node:path");

/**
 * @typedef {object} Test
 * @property {string} file
 * @property {string} name Empty for a file that failed to load.
 * @property {"passed" | "failed" | "skipped"} status
 * @property {string} output
 */

/** @param {string} text */
function escaped(text) {
  return text.replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A file name that no other run of this check has. */
function newFile() {
  return join(mkdtempSync(join(__dirname, "found", "node-")), "junit.xml");
}

const start = process.cwd();

/** @param {Test} test */
function element({ file, name, status, output }) {
  const path = escaped(file && relative(start, file));
  const endings = { passed: "", skipped: "<skipped/>", failed: `<failure>${escaped(output)}</failure>` };
  return `<testcase classname="${path}" name="${escaped(name) || path}">${endings[status]}</testcase>`;
}

/** @param {Test[]} tests */
function save(tests) {
  writeFileSync(newFile(), `<testsuite>${tests.map(element).join("\n")}</testsuite>`);
}

module.exports = { newFile, save };
