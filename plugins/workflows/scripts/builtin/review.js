// Review a job's change from several angles, and have another agent verify each finding.

/** @typedef {"high" | "medium" | "low"} Severity */
/** @typedef {{ file: string, line?: number, severity: Severity, title: string, detail: string }} Finding */
/** @typedef {{ real: boolean, reason: string }} Verdict */

/** @type {Record<string, string>} */
const LENSES = {
  correctness: "logic errors, edge cases, error handling, races, and callers that it breaks",
  security: "injection, missing checks of authority, leaked secrets, and unsafe handling of input",
  tests: "behaviour that it adds or changes without a test, and tests that cannot fail",
  simplicity: "needless code, copies of what the project has, and breaks with its conventions",
  scope: "parts of the request that it leaves undone, and changes that nobody asked for",
};
/** @type {Severity[]} */
const SEVERITIES = ["high", "medium", "low"];
const LONGEST_PATCH = 30_000;

const FINDING = {
  type: "object",
  properties: {
    file: { type: "string", maxLength: 300 },
    line: { type: "integer" },
    severity: { type: "string", enum: SEVERITIES },
    title: { type: "string", maxLength: 120 },
    detail: { type: "string", maxLength: 1000, description: "What goes wrong, and when" },
  },
  required: ["file", "severity", "title", "detail"],
};
const FINDINGS = {
  type: "object",
  properties: { findings: { type: "array", items: FINDING, maxItems: 6 } },
  required: ["findings"],
};
const VERDICT = {
  type: "object",
  properties: { real: { type: "boolean" }, reason: { type: "string", maxLength: 500 } },
  required: ["real", "reason"],
};

const given = /** @type {{ job: number, lenses?: string[], model?: string }} */ (args);
const { model, lenses = Object.keys(LENSES) } = given;
const change = await job(given.job);
const showsAll = change.base ? `git diff ${change.base} HEAD` : "git log -p";
const setting = `HEAD has a change, which \`${showsAll}\` shows. People asked for all of this:

${change.request}`;

/**
 * @param {string} lens
 * @returns {Promise<{ findings: Finding[] }>}
 */
function look(lens) {
  const isCut = change.patchIsCut || change.patch.length > LONGEST_PATCH;
  const prompt = `Review a change for ${lens} alone${Object.hasOwn(LENSES, lens) ? `: ${LENSES[lens]}` : ""}.
Read the code around it. Report only what this change causes and you can point to. No findings is a fine answer.

${setting}

${isCut ? "The start of the diff" : "The diff"}:

${change.patch.slice(0, LONGEST_PATCH)}`;
  return agent(prompt, { label: lens, phase: "Review", change, model, schema: FINDINGS });
}

/** @param {Finding} finding */
function where({ file, line }) {
  return line ? `${file}:${line}` : file;
}

/**
 * @param {Finding} finding
 * @returns {Promise<Verdict>}
 */
function verify(finding) {
  const prompt = `Verify this finding: ${finding.title}
At ${where(finding)}: ${finding.detail}

Another reviewer claims that. Try to refute it from the code. It is real only if the code bears it out.

${setting}`;
  return agent(prompt, { label: finding.title, phase: "Verify", change, model, schema: VERDICT });
}

const reviews = await pipeline(lenses, look, async ({ findings }, lens) => {
  const verdicts = await parallel(findings.map(verify));
  return findings.map((finding, index) => ({ ...finding, lens, verdict: verdicts[index] ?? null }));
});
const missing = lenses.filter((_, index) => reviews[index] === null);
if (missing.length === lenses.length) throw new Error("No reviewer finished.");

const all = reviews.flatMap((findings) => findings ?? []);
all.sort((a, b) => SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity));
const confirmed = all.filter(({ verdict }) => verdict?.real);
const refuted = all.filter(({ verdict }) => verdict && !verdict.real);
const unverified = all.filter(({ verdict }) => !verdict);

// People choose among these by number.
const findings = [...confirmed, ...unverified].map((finding) => {
  const heading = `**${finding.title}** (${finding.severity}, ${finding.lens})`;
  return `${heading}\n\`${where(finding)}\` ${finding.detail}`;
});
const numbered = findings.map((finding, index) => `${index + 1}. ${finding}`);

const tally = `${confirmed.length} confirmed, ${refuted.length} refuted`;
const parts = [`Findings on job ${change.job} at ${change.sha.slice(0, 7)}: ${all.length ? tally : "none"}.`];
if (missing.length > 0) parts.push(`Not reviewed for: ${missing.join(", ")}.`);
parts.push(...numbered.slice(0, confirmed.length));
if (unverified.length > 0) parts.push("Nobody verified these:", ...numbered.slice(confirmed.length));

export default {
  summary: parts.join("\n\n"),
  job: change.job,
  sha: change.sha,
  findings,
  confirmed,
  refuted,
  unverified,
  missing,
};
