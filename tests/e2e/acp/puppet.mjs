#!/usr/bin/env node
// An ACP agent that plays the actions of whichever cue in plays.json comes last in its prompt.
import { spawn, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

const plays = JSON.parse(readFileSync(new URL("plays.json", import.meta.url), "utf8"));
const answers = new Map();
let [lastId, turn, server] = [0, new AbortController(), null];

const send = (message) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
const update = (update) => send({ method: "session/update", params: { sessionId: "s", update } });
const say = (text) => update({ sessionUpdate: "agent_message_chunk", content: { type: "text", text } });
const request = (method, params) =>
  new Promise((resolve) => {
    answers.set(++lastId, resolve);
    send({ id: lastId, method, params });
  });

async function call(toolCall, asks) {
  const toolCallId = `call-${++lastId}`;
  update({ sessionUpdate: "tool_call", toolCallId, title: "A call", ...toolCall });
  const options = ["allow_always", "allow_once", "reject_once"].map((kind) => ({ optionId: kind, name: kind, kind }));
  const params = { sessionId: "s", toolCall: { toolCallId }, options };
  const chosen = asks ? (await request("session/request_permission", params)).result.outcome.optionId : "allow_once";
  let [text, status] = [chosen, chosen === "allow_once" ? "completed" : "failed"];
  if (chosen === "allow_once" && toolCall.rawInput?.command) {
    const ran = spawnSync("bash", ["-c", toolCall.rawInput.command], { encoding: "utf8", maxBuffer: 1 << 26 });
    text = ran.stdout + ran.stderr;
    if (ran.status !== 0) status = "failed";
  }
  const content = [{ type: "content", content: { type: "text", text } }];
  update({ sessionUpdate: "tool_call_update", toolCallId, status, content });
}

async function useTool(name, input) {
  const message = { jsonrpc: "2.0", id: 2, method: "tools/call", params: { name, arguments: input } };
  if (server.url) {
    const headers = Object.fromEntries(server.headers.map(({ name, value }) => [name, value]));
    Object.assign(headers, { "content-type": "application/json", accept: "application/json, text/event-stream" });
    return (await fetch(server.url, { method: "POST", headers, body: JSON.stringify(message) })).json();
  }
  const bridge = spawn(server.command, server.args);
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "puppet", version: "1" } };
  const greeting = [{ id: 1, method: "initialize", params }, { method: "notifications/initialized" }, message];
  bridge.stdin.write(greeting.map((line) => `${JSON.stringify({ jsonrpc: "2.0", ...line })}\n`).join(""));
  for await (const line of createInterface({ input: bridge.stdout })) {
    if (JSON.parse(line).id !== 2) continue;
    bridge.stdin.end();
    return JSON.parse(line);
  }
}

async function post({ path, body, key, method = "POST", headers = {}, shows }) {
  const { env } = process;
  const url = new URL(env.OPENAI_BASE_URL ?? env.ANTHROPIC_BASE_URL ?? env.GOOGLE_GEMINI_BASE_URL);
  const own = env.OPENAI_API_KEY ?? env.ANTHROPIC_API_KEY ?? env.GEMINI_API_KEY ?? env.CLAUDE_CODE_OAUTH_TOKEN;
  headers.authorization = `Bearer ${key ? readFileSync(key, "utf8").trim() : own}`;
  const response = await fetch(url.origin + path, { method, headers, body: JSON.stringify(body), signal: turn.signal });
  const text = await response.text().catch(() => "cut");
  // Spelled out, or the host's redaction would hide a key that had come in.
  const all = `${JSON.stringify([...response.headers])}${text}`;
  if (shows === "keys") say(`${response.status}, keys: ${all.split("scripted-key-").length - 1}\n`);
  else if (shows) say(`${response.status} ${response.ok ? "" : (JSON.parse(text || "{}").error?.message ?? "")}\n`);
}

const actions = {
  say,
  post,
  update,
  call: (toolCall) => call(toolCall, true),
  run: (command) => call({ kind: "execute", rawInput: { command } }, true),
  unasked: (command) => call({ kind: "execute", rawInput: { command } }, false),
  plan: (items) => {
    const entries = items.map(([status, content]) => ({ status, content, priority: "high" }));
    update({ sessionUpdate: "plan", entries });
  },
  tool: async ([name, input]) => {
    const { result, error } = await useTool(name, input);
    say(`${result?.content[0].text ?? error.message}\n`);
  },
  echo: (_, prompt) => say(prompt.map((block) => block.text ?? `\n[${block.mimeType}]`).join("")),
  request: async (method) => say(`${(await request(method, { sessionId: "s" })).error.message}\n`),
  print: ([text, times]) => process.stdout.write(`${text.repeat(times)}\n`),
  hang: () => new Promise(() => {}),
  exit: (words) => process.stderr.write(words, () => process.exit(3)) && new Promise(() => {}),
  fail: (error) => Promise.reject(error),
};

async function play(cue, prompt) {
  for (const action of plays[cue] ?? []) {
    const [[name, value]] = Object.entries(action);
    if (!turn.signal.aborted) await actions[name](value, prompt);
  }
}

const methods = {
  initialize: async () => {
    await play("initialize");
    const can = !process.env.PUPPET_IS_PLAIN;
    const agentCapabilities = { loadSession: can, promptCapabilities: { image: can }, mcpCapabilities: { http: can } };
    return { protocolVersion: 1, agentCapabilities };
  },
  "session/new": async ({ mcpServers }) => {
    [server] = mcpServers;
    await play("session/new");
    return { sessionId: "s" };
  },
  "session/load": async ({ mcpServers }) => {
    [server] = mcpServers;
    say("Replayed history.");
    return {};
  },
  "session/set_mode": async () => ({}),
  "session/cancel": async () => turn.abort(),
  "session/prompt": async ({ prompt }) => {
    turn = new AbortController();
    const place = (cue) => prompt[0].text.lastIndexOf(cue);
    const cues = Object.keys(plays).filter((cue) => place(cue) >= 0);
    await play(cues.sort((a, b) => place(b) - place(a))[0], prompt);
    const usage = { totalTokens: 1200, inputTokens: 1000, outputTokens: 200 };
    return { stopReason: turn.signal.aborted ? "cancelled" : "end_turn", usage };
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const message = JSON.parse(line);
  const reply = (answer) => message.id !== undefined && send({ id: message.id, ...answer });
  if (!message.method) answers.get(message.id)?.(message);
  else {
    methods[message.method]?.(message.params).then(
      (result) => reply({ result }),
      ({ code, message }) => reply({ error: { code: Number(code) || -32603, message } }),
    );
  }
}
process.exit(0);
