// Do one task in many repositories, with one summary.

/** @typedef {"changed" | "unchanged" | "answered" | "failed" | "skipped" | NonNullable<Objection>} Fate */
/** @typedef {{ repo: string, outcome: Fate, answer?: string, job?: number, checks?: string }} Visit */

/** @type {Fate[]} */
const FATES = ["failed", "blocked", "met pushback", "changed", "answered", "unchanged", "skipped"];
const LONGEST_ANSWER = 1000;

const { task, repos, read_only } = /** @type {{ task: string, repos: string[], read_only?: boolean }} */ (
  args
);

/**
 * @param {string} repo
 * @returns {Promise<Visit>}
 */
async function visit(repo) {
  const leave = read_only ? "" : " If it does not apply here, change nothing.";
  const prompt = `${task}\n\nThe same is asked of several repositories, and yours is ${repo}.${leave}
Begin your last message with one sentence that sums it up.`;
  try {
    if (read_only) {
      const answer = await agent(prompt, { label: repo, repo });
      return { repo, outcome: "answered", answer: answer.slice(0, LONGEST_ANSWER) };
    }
    const { answer, change, objection } = await agent(prompt, { label: repo, repo, write: true });
    const outcome = objection ?? (change ? "changed" : "unchanged");
    return {
      repo,
      outcome,
      answer: answer.slice(0, LONGEST_ANSWER),
      job: change?.job,
      checks: change?.checks,
    };
  } catch (error) {
    if (!(error instanceof AgentError)) throw error;
    return { repo, outcome: error.skipped ? "skipped" : "failed" };
  }
}

phase("Repositories");
const visits = await Promise.all(repos.map(visit));
if (visits.every(({ outcome }) => outcome === "failed")) throw new Error("It failed in every repository.");

const groups = FATES.map((fate) => ({ fate, members: visits.filter(({ outcome }) => outcome === fate) }));
const tally = groups
  .filter(({ members }) => members.length > 0)
  .map((it) => `${it.members.length} ${it.fate}`);
const lines = groups.flatMap(({ members }) =>
  members.map(({ repo, outcome, answer = "" }) => {
    const gist = answer.trim().split("\n")[0]?.slice(0, 200);
    return `- **${repo}** ${outcome}${gist ? `: ${gist}` : ""}`;
  }),
);

export default { summary: [`${tally.join(", ")}.`, ...lines].join("\n"), repos: visits };
