/**
 * What the connection routes answer, for the OpenAPI document and the commands. The server imports
 * only the types, so it builds these schemas no sooner than someone asks for the document.
 */
import { z } from "zod";
import type { StateValue } from "../platform/actor-directory.ts";
import { defineSchemaFor } from "../platform/validation/schema-type-check.ts";
import { jsonObject } from "../platform/validation/schema.ts";
import { FEATURE_TYPES } from "../store/tables/connection-features.ts";
import type { Job } from "../store/tables/connection-jobs.ts";
import { FAILURE_CODES } from "../upstreams/errors.ts";
import { type InvalidConnection, settingsShape } from "./definition.ts";
import { authMethodSchema, clientViewSchema } from "./oauth/client-record.ts";

const time = z.iso.datetime();
const names = z.array(z.string());
const { auth_kind, tool_filter } = settingsShape;

export const okReply = z.object({ ok: z.literal(true) });

export const stateValue: z.ZodType<StateValue> = z.lazy(() =>
  z.union([z.string(), z.record(z.string(), stateValue)])
).meta({ id: "StateValue" });

const failureCode = z.enum(FAILURE_CODES);

const health = z.object({
  /** `disabled` is never stored: `readHealthView` sets it. */
  status: z.enum(["unknown", "healthy", "degraded", "disabled"]),
  checked_at: time.nullable(),
  error_code: failureCode.optional(),
  error: z.string().optional(),
  /** The end of the upstream's `Retry-After`. */
  retry_at: time.optional(),
}).meta({ id: "Health" });

const skipped = z.array(z.object({ name: z.string(), reason: z.string() }));

export const viewReply = z.object({
  ...settingsShape,
  title: z.string(),
  protocol_version: z.string().nullable(),
  credential_set: z.boolean(),
  oauth_connected: z.boolean(),
  oauth_grant_id: z.string().nullable(),
  oauth_client: clientViewSchema.nullable(),
  expires_at: time.nullable(),
  tool_count: z.int(),
  pending_count: z.int(),
  health,
  state: stateValue.nullable(),
  listener_refused: z.string().optional(),
}).meta({ id: "Connection" });

const invalidView = defineSchemaFor<InvalidConnection>()(
  z.object({ slug: z.string(), invalid: z.literal(true), error: z.string() }),
).meta({ id: "InvalidConnection" });

export const shownReply = z.union([viewReply, invalidView]);

export const listReply = z.object({
  connections: z.array(shownReply),
  counts: z.object({ total: z.int(), failing: z.int() }).optional(),
  next_cursor: z.string().optional(),
});

export const removalReply = okReply.extend({ deleted: z.literal(true) });
export const credentialReply = okReply.extend({ credential_set: z.boolean(), auth_kind });

export const testReply = z.discriminatedUnion("reachable", [
  z.object({ reachable: z.literal(false), error_code: failureCode, error: z.string() }),
  z.object({
    reachable: z.literal(true),
    protocol_version: z.string(),
    server_info: jsonObject.nullable(),
    tool_count: z.int(),
    tools: names,
    permitted_tool_count: z.int(),
    skipped: skipped.optional(),
  }),
]);

/** One value that differs. An added one has no `before`, and a removed one no `after`. */
const difference = z.object({
  path: z.string(),
  before: z.unknown().optional(),
  after: z.unknown().optional(),
});
/** A definition that waits for approval, against the last that was accepted. */
const pending = z.object({ schema_hash: z.string(), diff: z.array(difference), since: time });
/** The paths of the agents and servers that name some function. */
const toolReferences = z.object({ agents: names, servers: names });

export const toolListReply = z.object({
  slug: z.string(),
  tools: z.array(z.object({
    remote_name: z.string(),
    function_name: z.string(),
    function_path: z.string(),
    schema_hash: z.string().nullable(),
    enabled: z.boolean(),
    excluded: z.literal(true).optional().describe("The tool_filter excludes it."),
    state: z.enum(["active", "missing", "conflict", "pruned"]),
    pending: pending.optional(),
    used_by: toolReferences.optional(),
  })),
  tool_filter,
  health,
  last_synced_at: time.nullable(),
  skipped: skipped.optional(),
});

export const switchReply = okReply.extend({
  remote_name: z.string(),
  enabled: z.boolean(),
  tool_filter,
  job_id: z.string().optional(),
});

const featureType = z.enum(FEATURE_TYPES).optional().describe("Absent for a tool.");

export const changesReply = z.object({
  pending: z.array(pending.extend({ type: featureType, remote_name: z.string() })),
  changes: z.array(z.object({
    at: time,
    type: featureType,
    remote_name: z.string(),
    /** `withdrawn`: the remote went back to the accepted definition while another was held. */
    kind: z.enum(["added", "changed", "missing", "returned", "held", "withdrawn", "approved"]),
    schema_hash: z.string().optional(),
    diff: z.array(difference).optional(),
    diff_omitted: z.literal(true).optional(),
    /** Who approved it. */
    by: z.string().optional(),
  })),
});

export const approvalReply = okReply.extend({ remote_name: z.string(), schema_hash: z.string() });
export const pruneReply = okReply.extend({ pruned: names, count: z.int() });
export const refreshReply = okReply.extend({ job_id: z.string() });

export const jobReply = defineSchemaFor<Job>()(z.object({
  job_id: z.string(),
  status: z.enum(["queued", "running", "done", "failed"]),
  error_code: z.string().optional(),
  error: z.string().optional(),
}));

export const discoverReply = z.object({
  requires_auth: z.boolean(),
  discovered: z.boolean().optional(),
  redirect_uri: z.string().optional(),
  issuer: z.string().optional(),
  supports_dynamic_registration: z.boolean().optional(),
  registered: z.boolean().optional(),
  client_id: z.string().optional(),
  scopes: names.optional(),
  message: z.string().optional(),
});

export const startReply = z.union([
  z.object({ auth_url: z.url({ protocol: /^https?$/ }), state: z.string() }),
  z.object({ connected: z.literal(true) }),
]);

export const disconnectReply = okReply.extend({ oauth_connected: z.literal(false) });
export const clientReply = okReply.extend({ oauth_client: clientViewSchema.optional() });

const clientMetadata = z.object({
  client_name: z.string(),
  software_version: z.string(),
  application_type: z.enum(["native", "web"]),
  redirect_uris: names,
  response_types: names,
  grant_types: names,
  token_endpoint_auth_method: authMethodSchema,
});

export const clientDocumentReply = clientMetadata.extend({
  client_id: z.string(),
  client_uri: z.string(),
});

export const accountReply = z.object({
  slug: z.string(),
  title: z.string(),
  auth_kind: z.enum(["static", "oauth"]),
  state: z.enum(["none", "connected", "expired"]),
});

export const ownAccountsReply = z.object({
  accounts: z.array(accountReply.extend({ connect_url: z.string() })),
});

export const holdersReply = z.object({
  accounts: z.array(z.object({ user: z.string(), state: accountReply.shape.state })),
});

export type Health = z.output<typeof health>;
export type Difference = z.output<typeof difference>;
export type PendingTool = z.output<typeof pending>;
export type ToolReferences = z.output<typeof toolReferences>;
export type ToolChange = Changes["changes"][number];
export type View = z.output<typeof viewReply>;
export type Shown = z.output<typeof shownReply>;
export type ConnectionList = z.output<typeof listReply>;
export type TestReport = z.output<typeof testReply>;
export type Skipped = z.output<typeof skipped>;
export type ToolList = z.output<typeof toolListReply>;
export type Switched = z.output<typeof switchReply>;
export type Changes = z.output<typeof changesReply>;
export type Approval = z.output<typeof approvalReply>;
export type DiscoveryReport = z.output<typeof discoverReply>;
export type Start = z.output<typeof startReply>;
export type ClientMetadata = z.output<typeof clientMetadata>;
