// node answer.mjs PACKAGE WORK DESCRIPTOR: reads a question a line, and writes each answer to the descriptor.
// The gateway fixes its paths and its locale when it is imported, so a process serves one environment.
import crypto from "node:crypto";
import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import net from "node:net";
import readline from "node:readline";
import { Bundle } from "./bundle.mjs";

const [folder, work, answers] = process.argv.slice(2);
const gateway = new Bundle(folder);
const hashed = new Map();

const ERRORS = [
  [/non-absolute source|blocked path/, "bind-blocked"],
  [/outside allowed roots/, "bind-outside-roots"],
  [/reserved container path/, "bind-reserved-target"],
  [/network mode/, "network-blocked"],
  [/Sandbox mount source/, "mount-source"],
  [/backend .* is not registered/, "unknown-backend"],
  [/Malformed agent session key/, "malformed-session-key"],
  [/RUN_WORKSPACE_AGENT_NOT_CONFIGURED|RunWorkspaceAgentNotConfigured/, "unknown-agent"],
  [/AgentSelectionRequired/, "agent-required"],
  [/does not support browser/, "no-browser"],
  [/podman-init/, "invalid-value"],
];
const EXEC_REFUSALS = [
  [/elevated is not available|Elevated execution is unavailable/, "elevated-unavailable"],
  [/Invalid exec host/, "invalid-host"],
  [/exec host not allowed/, "host-not-allowed"],
  [/exec host=sandbox (requires|is configured)/, "no-sandbox"],
];

function kindOf(error, kinds) {
  const found = kinds.find(([pattern]) => pattern.test(`${error.name} ${error.code} ${error.message}`));
  if (!found) throw error;
  return found[1];
}

// Whether the gateway is in a container is for the case to say, not for this machine.
function pretendContainer(inside) {
  const { existsSync, readFileSync } = fs;
  fs.existsSync = (path) => (path === "/.dockerenv" ? inside : path !== "/run/.containerenv" && existsSync(path));
  fs.readFileSync = (path, ...rest) =>
    /^\/proc\/self\/(cgroup|mountinfo)$/.test(path) && /discoverSourceNamespace/.test(new Error().stack)
      ? ""
      : readFileSync(path, ...rest);
}

function keepWhatIsHashed() {
  const prototype = Object.getPrototypeOf(crypto.createHash("sha256"));
  const { update } = prototype;
  prototype.update = function (data, ...rest) {
    if (typeof data === "string" && data.includes('"workspaceAccess"'))
      hashed.set(update.call(crypto.createHash("sha256"), data).digest("hex"), data);
    return update.call(this, data, ...rest);
  };
}

async function loadConfig(item) {
  const io = (await gateway.get("createConfigIO", /^io/))();
  let config;
  try {
    config = io.loadConfig();
  } catch (error) {
    console.error(error.message);
    return undefined;
  }
  if (io.configPath !== item.config) throw new Error(`the gateway read ${io.configPath}`);
  return Object.keys(config).length ? config : undefined; // 2026.2.26 carries on with an empty one
}

async function storeSessions(config, stores) {
  for (const [agentId, entries] of Object.entries(stores)) {
    const storePath = (await gateway.get("resolveSessionStorePathCore"))(config.session?.store, { agentId });
    for (const [sessionKey, entry] of Object.entries(entries))
      (await gateway.get("replaceSessionEntrySync"))({ agentId, sessionKey, storePath }, entry);
  }
}

// The steps of an agent run, up to the point where its sandbox exists.
async function provision(config, item) {
  const sessionKey = item.session;
  const entry = item.sessions?.[sessionKey] ?? {};
  const inherit =
    (await gateway.optional("resolveIngressWorkspaceOverrideForSessionRun")) ??
    (await gateway.optional("resolveIngressWorkspaceOverrideForSpawnedRun"));
  const spawned = inherit?.({ spawnedBy: entry.spawnedBy, workspaceDir: entry.spawnedWorkspaceDir, cwd: entry.spawnedCwd });
  const strict = await gateway.optional("resolveSessionAgentIdsStrict");
  if (strict) {
    const agentId = strict({ config, sessionKey, agentId: item.agent }).sessionAgentId;
    const run = { config, sessionKey, agentId };
    const { workspaceDir } = (await gateway.get("resolveRunWorkspaceDir"))({ ...run, workspaceDir: spawned });
    return (await (await gateway.get("resolveAttemptWorkspaceSandbox"))({ ...run, workspaceDir })).sandbox;
  }
  const agentId = (await gateway.get("resolveSessionAgentId", /^agent-scope-/))({ sessionKey, config });
  const workspaceDir = spawned ?? (await gateway.get("resolveAgentWorkspaceDir", /^agent-scope-/))(config, agentId);
  fs.mkdirSync((await gateway.get("resolveUserPath", /^utils-/))(workspaceDir), { recursive: true });
  return (await gateway.get("resolveSandboxContext", /^sandbox-/))({ config, sessionKey, workspaceDir });
}

function created(call) {
  const file = `${work}/calls/${call}`;
  if (!fs.existsSync(file)) return undefined;
  const unrandom = (text) => text.replace(/^(OPENCLAW_BROWSER_(CDP_AUTH_TOKEN|NOVNC_PASSWORD))=.*/, "$1=<random>");
  const createArgs = fs.readFileSync(file, "utf8").split("\0").slice(0, -1).map(unrandom);
  createArgs.splice(createArgs.findIndex((argument) => argument.startsWith("openclaw.createdAtMs=")) - 1, 2);
  const values = (flag) => createArgs.filter((_, index) => createArgs[index - 1] === flag);
  const label = (key) => values("--label").find((text) => text.startsWith(`${key}=`)).slice(key.length + 1);
  const configHash = label("openclaw.configHash");
  const hashInput = hashed.get(configHash.slice(0, 64));
  if (!hashInput) throw new Error("the hashed text was not seen");
  const mounts = values("-v").map((bind) => {
    const [source, target = "", options = ""] = bind.split(":");
    return { source, target, readOnly: options.split(",").includes("ro") };
  });
  const [scopeKey, [name]] = [label("openclaw.sessionKey"), values("--name")];
  const container = { scopeKey, name, configHash, hashInput, mounts, createArgs };
  if (!createArgs.includes("--env-file")) return container;
  createArgs[createArgs.indexOf("--env-file") + 1] = "<env-file>";
  const lines = fs.readFileSync(`${file}.env`, "utf8").split("\n").slice(0, -1).map(unrandom);
  return { ...container, containerEnv: Object.fromEntries(lines.map((line) => line.split(/=(.*)/s, 2))) };
}

async function sandbox(config, item) {
  fs.rmSync(`${work}/calls`, { recursive: true, force: true });
  fs.mkdirSync(`${work}/calls`);
  try {
    if (!(await provision(config, item))) return { sandboxed: false };
  } catch (error) {
    // With a browser, the run stops where it asks for the published port. Both containers exist by then.
    if (!created("sandbox")) throw error;
    if (!/CDP port mapping/.test(error.message))
      return { sandboxed: true, ...created("sandbox"), browserError: kindOf(error, ERRORS) };
  }
  return { sandboxed: true, ...created("sandbox"), browser: created("browser") };
}

async function lookup(cfg, { request }) {
  const resolve = await gateway.get("resolveSessionKeyForRequest", /^session-[^-]{8}\./);
  const { sessionKey } = resolve({ cfg, agentId: request.agent, sessionId: request.sessionId, to: request.to });
  return { session: sessionKey ?? request.sessionId }; // what a run without a key is sandboxed as
}

// Runs the exec tool until it has chosen a host. The command does nothing, and the route to a node fails.
async function execTarget({ input }) {
  fs.rmSync(`${work}/executed`, { force: true });
  const buildExecSpec = async () => ({ argv: [`${work}/docker`, "exec", "-i", "none"], env: {}, stdinMode: "pipe-closed" });
  const tool = (await gateway.get("createExecTool", /^bash-tools-/))({
    host: input.configured ?? undefined,
    sandbox: input.sandboxed ? { containerName: "none", workspaceDir: work, containerWorkdir: "/w", buildExecSpec } : undefined,
    sandboxRequired: input.required,
    elevated: input.elevated ?? undefined,
    node: "bound",
    security: "full",
    ask: "off",
    cwd: work,
  });
  const asked = { host: input.requested ?? undefined, elevated: input.requestedElevated ?? undefined };
  try {
    const { details } = await tool.execute("oracle", { command: "true", node: "other", ...asked });
    if (details.status !== "completed") throw new Error(`unexpected result: ${JSON.stringify(details)}`);
    return { host: fs.existsSync(`${work}/executed`) ? "sandbox" : "gateway" };
  } catch (error) {
    return /executeNodeHostCommand|^Error: exec node not allowed/.test(error.stack) ? { host: "node" } : { refused: kindOf(error, EXEC_REFUSALS) };
  }
}

async function configSchema() {
  return (await gateway.get("OpenClawSchema", /^zod-schema-/)).toJSONSchema({ io: "input", unrepresentable: "any" });
}

async function answer({ item, stores }) {
  if (item.schema) return configSchema();
  if (item.input) return execTarget(item);
  const config = await loadConfig(item);
  if (!config) return { error: "invalid-config" };
  await storeSessions(config, stores);
  try {
    return await (item.request ? lookup : sandbox)(config, item);
  } catch (error) {
    return { error: kindOf(error, ERRORS) };
  }
}

// The next case has the same folders, with other content.
async function forget(env) {
  for (const close of [
    "closeOpenClawAgentDatabasesAsync",
    "closeOpenClawAgentDatabasesForTest",
    "closeOpenClawStateDatabaseAsync",
    "closeOpenClawStateDatabaseForTest",
  ])
    await (await gateway.optional(close, /^openclaw-/))?.();
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
}

pretendContainer(JSON.parse(fs.readFileSync(`${work}/mounts.json`, "utf8")) !== null);
keepWhatIsHashed();
net.Socket.prototype.connect = () => {
  throw new Error("the oracle opens no connections");
};
syncBuiltinESMExports();
const env = { ...process.env };
for await (const line of readline.createInterface({ input: process.stdin })) {
  const question = JSON.parse(line);
  process.chdir(question.cwd);
  const reply = await answer(question).catch((error) => ({ failure: error.stack }));
  await forget(env);
  fs.writeFileSync(Number(answers), `${JSON.stringify(reply)}\n`);
}
process.exit(0);
