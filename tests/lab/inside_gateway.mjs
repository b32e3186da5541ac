// The main process of the gateway's container: a mock model, a relay from a Unix socket, and the real gateway.
//
// The model runs the text between <run> and </run> as a script of tool calls, and answers with their results.
//   #think SECONDS   ends one call; the model pauses, then makes the next
//   #background      in a call: asks the gateway to leave the process running
//   #tool NAME JSON  a call of another tool than exec
import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const [GATEWAY_PORT, MODEL_PORT] = [18789, 18080];
const [cli, socket] = process.argv.slice(2);

const text = ({ content }) => (Array.isArray(content) ? content.map((part) => part.text ?? "").join("") : (content ?? ""));

async function answer(messages) {
  const turn = messages.slice(messages.findLastIndex(({ role, tool_calls }) => role === "assistant" && !tool_calls) + 1);
  const asked = turn.findLast((message) => message.role === "user" && text(message).includes("<run>"));
  const script = text(asked ?? {}).match(/.*<run>(.*?)<\/run>/s)?.[1];
  if (script === undefined) return { content: "ok" };
  const results = turn.filter((message) => message.role === "tool").map(text);
  const [pause, command] = ["0", ...script.split(/^#think (\S+)$/m)].slice(2 * results.length);
  if (command === undefined) return { content: `Output:${JSON.stringify(results)}` };
  await sleep(1000 * pause);
  const other = command.trim().match(/^#tool (\S+) (.*)/s);
  const wait = command.includes("#background") ? { background: true } : { yieldMs: 120_000 };
  const call = { name: other?.[1] ?? "exec", arguments: other?.[2] ?? JSON.stringify({ command: command.trim(), ...wait }) };
  return { tool_calls: [{ index: 0, id: `call${randomUUID().replaceAll("-", "")}`, type: "function", function: call }] };
}

http.createServer(async (request, response) => {
  if (request.method !== "POST") return response.end('{"data":[]}'); // a check that the server is there
  const { messages, tools, stream, model } = await json(request);
  // A request without tools is one of the gateway's side jobs, such as a title.
  const message = { role: "assistant", ...(tools?.length ? await answer(messages) : { content: "ok" }) };
  const choice = { index: 0, finish_reason: message.tool_calls ? "tool_calls" : "stop", [stream ? "delta" : "message"]: message };
  const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
  const body = JSON.stringify({ id: "mock", model, choices: [choice], usage });
  response.setHeader("Content-Type", stream ? "text/event-stream" : "application/json");
  response.end(stream ? `data: ${body}\n\ndata: [DONE]\n\n` : body);
}).listen(MODEL_PORT, "127.0.0.1");

fs.rmSync(socket, { force: true });
net.createServer((client) => {
  const gateway = net.connect(GATEWAY_PORT, "127.0.0.1");
  client.pipe(gateway).pipe(client);
  client.on("error", () => gateway.destroy());
  gateway.on("error", () => client.destroy());
}).listen(socket);

const gateway = spawn(process.execPath, [cli, "gateway"], { stdio: "inherit" });
gateway.on("exit", (code) => process.exit(code ?? 1));
process.on("SIGTERM", () => gateway.kill());
