// Usage: node mcp_client.mjs SDK_FOLDER SERVER_COMMAND...
// Starts the server with the official SDK, and prints its tools. Then each line of input is a call, and gets a line.

import { createRequire } from "node:module";
import process from "node:process";
import { createInterface } from "node:readline";

const [folder, command, ...args] = process.argv.slice(2);
const fromSdk = (path) => createRequire(`${folder}/`)(`@modelcontextprotocol/sdk/${path}`);
const print = (value) => process.stdout.write(`${JSON.stringify(value)}\n`);

const client = new (fromSdk("client/index.js").Client)({ name: "lab", version: "1" });
await client.connect(new (fromSdk("client/stdio.js").StdioClientTransport)({ command, args, env: process.env }));
print(await client.listTools());
for await (const line of createInterface({ input: process.stdin })) {
  const { timeout, ...call } = JSON.parse(line);
  print(await client.callTool(call, undefined, { timeout }).catch((error) => ({ error: error.message })));
}
await client.close();
