// Runs in a widget's frame. It knows only the names that its own server uses.
import { App } from "@modelcontextprotocol/ext-apps/app-with-deps";

const app = new App({ name: "counter", version: "1.0.0" });
const [output, button] = ["output", "button"].map((name) => document.querySelector(name));
const showResult = ({ content: [{ text }] }) => output.textContent = text;
app.ontoolresult = showResult;
button.onclick = () => app.callServerTool({ name: "add_one", arguments: {} }).then(showResult);
await app.connect();
