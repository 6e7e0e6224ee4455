// What a workflow script is given. A script is an ES module with no imports, and its default export is its result.

interface AgentOptions {
  /** What the tree and cards call it. The default is the start of the prompt. */
  label?: string;
  /** Its place in the tree. The default is the latest `phase()`. */
  phase?: string;
  /** As `owner/name`. The default is the repository of `change`, or else `args.repo`. */
  repo?: string;
  /** The name of a `[models.NAME]`. */
  model?: string;
  /** The name of a `[workers.NAME]`. */
  worker?: string;
  skills?: string[];
  /** The only tools that it has, such as `["read", "bash"]`. */
  tools?: string[];
  /** Whether it works as a job, with setup, network and checks. Otherwise it can only read. */
  write?: boolean;
  /** For one that reads: the commits to check out, in place of the default branch. */
  change?: Change;
  /** The JSON Schema of its answer. Without one, the answer is its last message. */
  schema?: object;
}

/** A job's commits. The host computes all of this but `objection`. */
interface Change {
  job: number;
  repo: string;
  /** What the job was asked to do. From `job()`, also later messages, answers and the approved plan. */
  request: string;
  sha: string;
  /** Null in a repository that was empty. */
  base: string | null;
  files: number;
  added: number;
  removed: number;
  /** Up to 60,000 bytes of the diff. */
  patch: string;
  patchIsCut: boolean;
  /** `none` means that the repository has no checks for these files. */
  checks: "passed" | "failed" | "none" | "not_run";
  failedChecks: string[];
  /** What its report will flag, such as a changed CI file. */
  flags: string[];
  objection: Objection;
}

/** Set if the worker's account says that it could not do the task, or disagrees with it. */
type Objection = "blocked" | "met pushback" | null;

/** What an agent that writes comes to. */
interface Written<Answer> {
  answer: Answer;
  /** Null if it changed nothing. */
  change: Change | null;
  objection: Objection;
}

/** Thrown where an agent that failed or was skipped is awaited. */
declare class AgentError extends Error {
  skipped: boolean;
}

/** The run's arguments. `repo` is filled in if the channel is bound to a repository, or the shelf has only one. */
declare const args: Record<string, unknown>;

/** Has a worker do one thing, in a sandbox of its own. */
declare function agent<Answer = string>(
  prompt: string,
  options: AgentOptions & { write: true },
): Promise<Written<Answer>>;
declare function agent<Answer = string>(prompt: string, options?: AgentOptions): Promise<Answer>;

/** The commits of an existing job. It throws an `AgentError` if there are none. */
declare function job(number: number): Promise<Change>;

/** Waits for all. The slot of an agent that failed or was skipped is null. Any other error is thrown. */
declare function parallel<T>(tasks: (Promise<T> | (() => T | Promise<T>))[]): Promise<(T | null)[]>;

type Stage<In, Item, Out> = (value: In, item: Item, index: number) => Out | Promise<Out>;

/** Takes each item through the stages, without waiting for the others. Slots are null as in `parallel`. */
declare function pipeline<Item, A>(items: Item[], a: Stage<Item, Item, A>): Promise<(A | null)[]>;
declare function pipeline<Item, A, B>(
  items: Item[],
  a: Stage<Item, Item, A>,
  b: Stage<A, Item, B>,
): Promise<(B | null)[]>;
declare function pipeline<Item>(items: Item[], ...stages: Stage<never, Item, unknown>[]): Promise<unknown[]>;

/** Heads the agents that follow in the tree. */
declare function phase(title: string): void;

/** Adds a line to the run's log. `console.log` does the same. */
declare function log(...values: unknown[]): void;
