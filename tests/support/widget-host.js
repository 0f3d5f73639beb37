// Runs in the browser: a host of MCP Apps, made of the SDK's client and the extension's bridge.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import {
  AppBridge,
  getToolUiResourceUri,
  PostMessageTransport,
} from "@modelcontextprotocol/ext-apps/app-bridge";

const INFO = { name: "test-host", version: "1.0.0" };
/** What the extension allows a widget that declares no `csp`. */
const POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'";

/** Calls a tool, and shows its result in its widget, in a frame with no origin or network. */
globalThis.showTool = async ({ url, token, call }) => {
  const client = new Client(INFO);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  const tool = (await client.listTools()).tools.find(({ name }) => name === call.name);
  const { contents: [{ text }] } = await client.readResource({ uri: getToolUiResourceUri(tool) });

  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.csp = POLICY;
  frame.style = "width: 440px; border: 0";
  document.body.replaceChildren(frame);
  const hostContext = { theme: "light" };
  const bridge = globalThis.bridge = new AppBridge(client, INFO, { serverTools: {} }, {
    hostContext,
  });
  bridge.onsizechange = ({ height }) => frame.style.height = `${height}px`;
  const initialized = new Promise((resolve) => bridge.oninitialized = resolve);
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = text;
  await initialized;
  await bridge.sendToolInput({ arguments: call.arguments });
  await bridge.sendToolResult(await client.callTool(call));
};
