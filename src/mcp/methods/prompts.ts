/** `prompts/get` and `completion/complete`, which a connection answers. */
import { z } from "zod";
import { functionName } from "../../connections/tool-names.ts";
import { quote } from "../../platform/errors.ts";
import { isObject, type JsonObject } from "../../platform/json.ts";
import { checkSchema, describeIssues, jsonObject } from "../../platform/validation/schema.ts";
import { RPC } from "../../protocol/constants.ts";
import { requireStringParam, RpcError } from "../../protocol/json-rpc.ts";
import { type JsonText, stringifyRelayed } from "../../protocol/relayed-json.ts";
import {
  createFeatureTool,
  encodeFeatureResult,
  resolveAudited,
} from "../features/feature-requests.ts";
import type { FeatureSource } from "../features/feature-source.ts";
import { translateUris } from "../features/resource-links.ts";
import { findEntryRoute, getSourceAccess } from "../features/resource-routes.ts";
import { addUriPrefix } from "../features/uri-prefix.ts";
import type { McpRequestContext } from "../request-context.ts";
import { findSubscribableResource } from "./resources.ts";
import type { ToolRunner } from "./tool-runner.ts";

const NO_COMPLETIONS = { completion: { values: [] } };

const completeSchema = z.object({
  ref: z.discriminatedUnion("type", [
    z.object({ type: z.literal("ref/prompt"), name: z.string() }),
    z.object({ type: z.literal("ref/resource"), uri: z.string() }),
  ]),
  argument: z.object({ name: z.string(), value: z.string() }),
  context: jsonObject.optional(),
});

type CompleteParams = z.output<typeof completeSchema>;

export async function getPrompt(runner: ToolRunner, context: McpRequestContext): Promise<JsonText> {
  const { server, principal, message } = context;
  const name = requireStringParam(message, "name");
  const args = message.params.arguments ?? {};
  if (!isObject(args)) throw new RpcError(RPC.invalidParams, "params.arguments must be an object.");
  const { source, prompt, linkSource } = resolveAudited(
    context,
    name,
    () => server.catalog.features.findPrompt(name, principal),
  );
  const tool = createFeatureTool(
    getSourceAccess(source),
    "prompts/get",
    functionName(source.entry.slug, prompt.name),
    (input) => ({ name: prompt.name, arguments: input }),
  );
  const execute = translateUris(tool.execute, source.entry, linkSource);
  const result = await runner.runOrThrow(context, { ...tool, execute }, args);
  return stringifyRelayed(encodeFeatureResult(context, result));
}

/** The source of a prompt or a template, and the reference in the remote's terms. */
function resolveReference(
  { server, principal }: McpRequestContext,
  ref: CompleteParams["ref"],
): { source: FeatureSource; remoteRef: CompleteParams["ref"]; target: string } {
  if (ref.type === "ref/prompt") {
    const { source, prompt: { name } } = server.catalog.features.findPrompt(ref.name, principal);
    return { source, remoteRef: { ...ref, name }, target: functionName(source.entry.slug, name) };
  }
  const route = findEntryRoute(server, principal, ref.uri);
  if (!route) throw new RpcError(RPC.invalidParams, `Unknown resource template ${quote(ref.uri)}.`);
  const { source, remoteUri: uri } = route;
  return { source, remoteRef: { ...ref, uri }, target: addUriPrefix(source.entry.slug, uri) };
}

/** Removes each value that would complete `template` to a URI that `source` denies. */
function omitDeniedValues(
  source: FeatureSource,
  template: string,
  argumentName: string,
  completion: JsonObject,
): JsonObject {
  const expand = (value: unknown): string =>
    template.replace(
      /\{([+#./;?&]?)([^{}*]*)\*?\}/g,
      (expression, operator, name) =>
        name === argumentName ? `${operator.replace("+", "")}${value}` : expression,
    );
  const listed = completion.values as unknown[];
  const values = listed.filter((value) => !source.isDenied(expand(value)));
  return values.length === listed.length ? completion : { ...completion, values, total: undefined };
}

export async function complete(runner: ToolRunner, context: McpRequestContext): Promise<JsonText> {
  const { value: params, faults } = checkSchema(completeSchema, context.message.params);
  if (faults) throw new RpcError(RPC.invalidParams, describeIssues(faults));
  const { ref, argument } = params;
  const name = ref.type === "ref/prompt" ? ref.name : ref.uri;
  if (ref.type === "ref/resource" && findSubscribableResource(context.server, name)) {
    return stringifyRelayed(encodeFeatureResult(context, NO_COMPLETIONS));
  }
  const { source, remoteRef, target } = resolveAudited(
    context,
    name,
    () => resolveReference(context, ref),
  );
  const tool = createFeatureTool(
    getSourceAccess(source),
    "completion/complete",
    target,
    (input) => ({ ...input, ref: remoteRef }),
  );
  const result: JsonObject = await runner.runOrThrow(context, tool, params).catch((error) => {
    // The server declares `completions` for all its connections, and this one has none.
    if (error instanceof RpcError && error.code === RPC.methodNotFound) return NO_COMPLETIONS;
    throw error;
  });
  const completion = remoteRef.type === "ref/resource" && isObject(result.completion)
    ? omitDeniedValues(source, remoteRef.uri, argument.name, result.completion)
    : result.completion;
  return stringifyRelayed(encodeFeatureResult(context, { ...result, completion }));
}
