// One call on the gateway's WebSocket, from inside its container. Far quicker than the gateway's own CLI.
import crypto from "node:crypto";

const { method, params, headers, token } = JSON.parse(process.argv[2]);
const socket = new WebSocket("ws://127.0.0.1:18789", { headers: headers ?? {} });
const send = (id, method, params) => socket.send(JSON.stringify({ type: "req", id, method, params }));

function connect(nonce) {
  const client = { id: headers ? "openclaw-macos" : "gateway-client", mode: headers ? "ui" : "backend", version: "1", platform: "linux" };
  const scopes = headers ? ["operator.read", "operator.write"] : ["operator.admin"];
  const hello = { minProtocol: 3, maxProtocol: 9, client, role: "operator", scopes };
  send("connect", "connect", { ...hello, ...(headers ? { device: newDevice(client, scopes, nonce) } : { auth: { token } }) });
}

function newDevice(client, scopes, nonce) {
  const keys = crypto.generateKeyPairSync("ed25519");
  const publicKey = keys.publicKey.export({ format: "jwk" }).x;
  const id = crypto.hash("sha256", Buffer.from(publicKey, "base64url"));
  const signedAt = Date.now();
  const claim = ["v2", id, client.id, client.mode, "operator", scopes.join(), signedAt, "", nonce].join("|");
  return { id, publicKey, signedAt, nonce, signature: crypto.sign(null, Buffer.from(claim), keys.privateKey).toString("base64url") };
}

socket.onclose = ({ reason }) => {
  throw new Error(`closed: ${reason}`);
};
socket.onmessage = ({ data }) => {
  const message = JSON.parse(data);
  if (message.event === "connect.challenge") connect(message.payload.nonce);
  if (message.type !== "res") return;
  if (!message.ok) throw new Error(JSON.stringify(message.error));
  if (message.id === "connect") return send("call", method, params);
  process.stdout.write(JSON.stringify(message.payload), () => process.exit(0));
};
