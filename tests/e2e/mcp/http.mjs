// The published server behind its SDK's HTTP transport, on loopback only and for one token. Run it where the
// packages are installed, with a port or 0. It prints its port.
import { randomUUID } from "node:crypto";
import http from "node:http";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { createServer } from "@modelcontextprotocol/server-everything/dist/server/index.js";

const sessions = new Map();
const listener = http.createServer(async (request, response) => {
  if (request.headers.authorization !== "Bearer http-token-1234" || request.headers["x-team"] !== "blue") {
    return response.writeHead(401, { "www-authenticate": "Bearer" }).end();
  }
  const id = request.headers["mcp-session-id"];
  if (id && !sessions.has(id)) return response.writeHead(404).end();
  let transport = sessions.get(id);
  if (!transport) {
    const onsessioninitialized = (id) => sessions.set(id, transport);
    transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized });
    await createServer().server.connect(transport);
  }
  await transport.handleRequest(request, response);
});
listener.listen(Number(process.env.PORT), "127.0.0.1", () => console.log(listener.address().port));
