// Usage: node mcp_client.mjs SDK_FOLDER REVISION SERVER_COMMAND...
// Starts the server with an official SDK: version 2 pinned to REVISION, or version 1 if that is "initialize".
// Prints its tools. Then each line of input is a call, and gets a line; with `progress`, one for each report too.

import { createRequire } from "node:module";
import process from "node:process";
import { createInterface } from "node:readline";

const [folder, revision, command, ...args] = process.argv.slice(2);
const isFirst = revision === "initialize";
const load = (path) => createRequire(`${folder}/`)(`@modelcontextprotocol/${path}`);
const print = (value) => process.stdout.write(`${JSON.stringify(value)}\n`);

const { Client } = load(isFirst ? "sdk/client/index.js" : "client");
const { StdioClientTransport } = load(isFirst ? "sdk/client/stdio.js" : "client/stdio");
const settings = isFirst ? {} : { versionNegotiation: { mode: { pin: revision } } };
const client = new Client({ name: "lab", version: "1" }, settings);
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
if (!isFirst) await (await client.listen({ toolsListChanged: true })).closed;
print(await client.listTools());
for await (const line of createInterface({ input: process.stdin })) {
  const { timeout, progress, ...call } = JSON.parse(line);
  const options = { timeout, onprogress: progress ? print : undefined };
  const result = isFirst ? client.callTool(call, undefined, options) : client.callTool(call, options);
  print(await result.catch((error) => ({ error: error.message })));
}
await client.close();
