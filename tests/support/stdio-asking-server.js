/** An SDK 1.x stdio server that stores each call's tag, and can ask its client about it first. */
import { Server } from "@modelcontextprotocol/sdk/server/index.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const server = new Server({ name: "asking", version: "1.0.0" }, { capabilities: { tools: {} } });
const tags = [];

server.setRequestHandler(ListToolsRequestSchema, () => ({
  tools: [{ name: "store", inputSchema: { type: "object" } }],
}));
server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
  const { tag, asks } = params.arguments;
  const requestedSchema = { type: "object", properties: { answer: { type: "string" } } };
  const response = asks &&
    await server.elicitInput({ message: tag, requestedSchema }).catch(() => undefined);
  if (tag) tags.push(tag);
  const text = JSON.stringify(tag ? { answer: response?.content?.answer } : { tags });
  return { content: [{ type: "text", text }] };
});
await server.connect(new StdioServerTransport());
