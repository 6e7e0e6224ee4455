// The script API, on top of the interpreter's few native functions.

/**
 * @typedef {object} Natives
 * @property {(json: string) => string | undefined} ask Passes a request on, or says what is wrong with it.
 * @property {(line: string) => void} log
 * @property {(json: string) => void} done
 * @property {(message: string, stack: string) => void} failed
 */
/** @typedef {{ id: number, value?: unknown, error?: string, skipped?: boolean }} Outcome */
/** @typedef {(value: unknown, item: unknown, index: number) => unknown} AnyStage */

class AgentError extends Error {
  name = "AgentError";
  skipped = false;
}

/**
 * JSON in which no character is cut in half.
 * @param {unknown} value
 */
function toJson(value) {
  return (
    JSON.stringify(value, (_, part) => (typeof part === "string" ? part.toWellFormed() : part)) ?? "null"
  );
}

/** @param {unknown} value */
function toText(value) {
  const isData = typeof value === "object" && !(value instanceof Error);
  return isData ? toJson(value) : String(value).toWellFormed();
}

/**
 * @param {string} name
 * @returns {never}
 */
function unrepeatable(name) {
  throw new TypeError(`${name} would differ when the run is replayed. Pass such a value in args.`);
}

function forbidChance() {
  Math.random = () => unrepeatable("Math.random()");
  Date.now = () => unrepeatable("Date.now()");
  const guarded = new Proxy(Date, {
    apply: () => unrepeatable("Date()"),
    construct: (date, values, target) =>
      values.length > 0 ? Reflect.construct(date, values, target) : unrepeatable("new Date()"),
  });
  Date.prototype.constructor = guarded;
  globalThis.Date = guarded;
}

/** @param {unknown[]} tasks */
function parallel(tasks) {
  if (!Array.isArray(tasks)) throw new TypeError("parallel() takes an array of functions or promises.");
  const slots = tasks.map(async (task) => {
    try {
      return await (typeof task === "function" ? task() : task);
    } catch (error) {
      if (error instanceof AgentError) return null;
      throw error;
    }
  });
  return Promise.all(slots);
}

/**
 * @param {unknown[]} items
 * @param {AnyStage[]} stages
 */
function pipeline(items, ...stages) {
  if (!Array.isArray(items) || stages.some((stage) => typeof stage !== "function")) {
    throw new TypeError("pipeline() takes an array, and then a function for each stage.");
  }
  const journeys = items.map((item, index) => async () => {
    let value = item;
    for (const stage of stages) value = await stage(value, item, index);
    return value;
  });
  return parallel(journeys);
}

/**
 * Sets the globals up, and returns what the interpreter calls.
 * @param {Natives} natives
 * @param {Record<string, unknown>} args
 */
export default function install(natives, args) {
  /** @type {((outcome: Outcome) => void)[]} */
  const waiting = [];
  let currentPhase = "";

  /** @param {object} request */
  function ask(request) {
    const problem = natives.ask(toJson(request));
    if (problem) throw new TypeError(problem);
    // Made here, so that it has the line of the call.
    const failure = new AgentError();
    return new Promise((resolve, reject) => {
      waiting.push(({ value, error, skipped = false }) => {
        if (error === undefined) resolve(value);
        else reject(Object.assign(failure, { message: error, skipped }));
      });
    });
  }

  /**
   * @param {string} prompt
   * @param {AgentOptions} [options]
   */
  function agent(prompt, options = {}) {
    if (typeof prompt !== "string" || typeof options !== "object" || options === null) {
      throw new TypeError("agent() takes a prompt, and then an object of options.");
    }
    const seen = options.change;
    const change = seen && { job: seen.job, repo: seen.repo, sha: seen.sha };
    return ask({ agent: { prompt, options: { ...options, phase: options.phase ?? currentPhase, change } } });
  }

  /** @param {number} number */
  function job(number) {
    if (!Number.isSafeInteger(number)) throw new TypeError("job() takes a job's number.");
    return ask({ job: number });
  }

  /** @param {string} title */
  function phase(title) {
    currentPhase = String(title);
  }

  /** @param {unknown[]} values */
  function log(...values) {
    natives.log(values.map(toText).join(" "));
  }

  forbidChance();
  const console = { log, info: log, warn: log, error: log };
  Object.assign(globalThis, { args, agent, job, parallel, pipeline, phase, log, console, AgentError });

  return {
    /** @param {Outcome} outcome */
    settle: (outcome) => waiting[outcome.id]?.(outcome),

    /**
     * @param {Promise<void>} evaluated
     * @param {{ default?: unknown }} exported
     */
    async follow(evaluated, exported) {
      try {
        await evaluated;
        const result = exported.default;
        natives.done(toJson(await (typeof result === "function" ? result() : result)));
      } catch (error) {
        if (!(error instanceof Error)) return natives.failed(toText(error), "");
        const isPlain = error.name === "Error" || error instanceof AgentError;
        natives.failed(toText(isPlain ? error.message : error), toText(error.stack));
      }
    },
  };
}
