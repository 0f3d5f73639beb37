// The functions that the runner's server scenarios call, each under the name that it is exported by.

const PIXEL = {
  type: "image",
  mimeType: "image/gif",
  data: btoa("GIF89a\x01\0\x01\0\x80\0\0\0\0\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;"),
};
const SILENCE = {
  type: "audio",
  mimeType: "audio/wav",
  data: btoa("RIFF$\0\0\0WAVEfmt \x10\0\0\0\x01\0\x01\0@\x1f\0\0@\x1f\0\0\x01\0\b\0data\0\0\0\0"),
};
const NOTE = {
  type: "resource",
  resource: { uri: "note://shop/hours", mimeType: "text/plain", text: "Open until six." },
};

const form = (field, type = "string") => ({
  method: "elicitation/create",
  params: {
    message: `Fill in ${field}.`,
    requestedSchema: { type: "object", properties: { [field]: { type } }, required: [field] },
  },
});
const SAMPLE = {
  method: "sampling/createMessage",
  params: {
    messages: [{ role: "user", content: { type: "text", text: "Name a berry." } }],
    maxTokens: 20,
  },
};
const ROOTS = { method: "roots/list", params: {} };

const blocks = (...content) => raisin.mcp.result({ content });

const round = (inputRequests, requestState) =>
  raisin.mcp.result({ resultType: "input_required", inputRequests, requestState });

/** Asks until every request has its answer and `state` has come back, then repeats the answers. */
function ask(requests, state) {
  const { inputResponses = {}, requestState } = raisin.mcp.request;
  const answers = Object.keys(requests).map((key) => inputResponses[key]);
  if (answers.includes(undefined) || requestState !== state) return round(requests, state);
  return `${state ?? "Answered"}: ${JSON.stringify(answers)}`;
}

export const test_simple_text = () => "Currants are ripe in July.";
export const test_image_content = () => blocks(PIXEL);
export const test_audio_content = () => blocks(SILENCE);
export const test_embedded_resource = () => blocks(NOTE);
export const test_multiple_content_types = () =>
  blocks({ type: "text", text: "A picture and a note." }, PIXEL, NOTE);

export function test_error_handling() {
  throw new Error("The shelf is empty.");
}

export function test_tool_with_progress() {
  for (const done of [0, 50, 100]) raisin.mcp.progress(done, 100);
  return "Counted.";
}

export function test_logging_tool() {
  console.log("This is for the server's log alone.");
  return "Logged.";
}

export function test_trigger_tool_change() {
  const description = `Edited as ${raisin.crypto.uuid()}.`;
  raisin.nodes.updateProperty("functions", "/lib/test_simple_text", "description", description);
  return description;
}

export const test_missing_capability = () => ask({ berry: SAMPLE });
export const test_streaming_elicitation = () => ask({ name: form("name") });
export const test_input_required_result_elicitation = () => ask({ user_name: form("name") });
export const test_input_required_result_sampling = () => ask({ berry: SAMPLE });
export const test_input_required_result_list_roots = () => ask({ roots: ROOTS });
export const test_input_required_result_request_state = () =>
  ask({ confirm: form("ok", "boolean") }, "state-ok");
export const test_input_required_result_tampered_state = test_input_required_result_request_state;
export const test_input_required_result_multiple_inputs = () =>
  ask({ name: form("name"), berry: SAMPLE, roots: ROOTS }, "all three");

export function test_input_required_result_multi_round() {
  const { inputResponses, requestState } = raisin.mcp.request;
  const isNamed = requestState === "second" || (requestState === "first" && inputResponses?.name);
  return isNamed ? ask({ color: form("color") }, "second") : round({ name: form("name") }, "first");
}

export function test_input_required_result_capabilities() {
  const { elicitation, sampling } = raisin.mcp.request.clientCapabilities;
  return ask({ ...elicitation && { name: form("name") }, ...sampling && { berry: SAMPLE } });
}

export const test_sampling = test_input_required_result_sampling;
export const test_elicitation = test_input_required_result_elicitation;

const askForm = (properties) =>
  ask({
    form: {
      method: "elicitation/create",
      params: { message: "Fill in the form.", requestedSchema: { type: "object", properties } },
    },
  });

// The runner checks these names and values.
export const test_elicitation_sep1034_defaults = () =>
  askForm({
    name: { type: "string", default: "John Doe" },
    age: { type: "integer", default: 30 },
    score: { type: "number", default: 95.5 },
    status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
    verified: { type: "boolean", default: true },
  });

const UNTITLED = { type: "string", enum: ["option1", "option2"] };
const TITLED = [{ const: "value1", title: "Red" }, { const: "value2", title: "Black" }];

export const test_elicitation_sep1330_enums = () =>
  askForm({
    untitledSingle: UNTITLED,
    titledSingle: { type: "string", oneOf: TITLED },
    legacyEnum: { ...UNTITLED, enumNames: ["Red", "Black"] },
    untitledMulti: { type: "array", items: UNTITLED },
    titledMulti: { type: "array", items: { anyOf: TITLED } },
  });

export const json_schema_2020_12_tool = (input) => input;
export const test_headers = (input) => input;
