/** Turns a parsed entry into the settings and the credential of a connection. */
import type { z } from "zod";
import { invalid } from "../../platform/errors.ts";
import { redactUrl } from "../../platform/secrets/url-secrets.ts";
import { parse } from "../../platform/validation/schema.ts";
import { credentialSchema } from "../credentials.ts";
import { type ConnectionSettings, RESERVED_HEADER, urlSchema } from "../definition.ts";
import type { Header } from "./bridges.ts";
import type { RemoteEndpoint } from "./entry.ts";
import type { Placeholders } from "./placeholders.ts";

export type CredentialBody = z.output<typeof credentialSchema>;

/** The part of a draft that its endpoint determines. */
export interface EndpointDraft {
  settings:
    & Pick<ConnectionSettings, "transport" | "auth_kind">
    & Partial<Pick<ConnectionSettings, "url" | "command" | "static_auth">>;
  credential?: CredentialBody;
  /** The headers in `credential`, with their values. */
  headers: Header[];
  notes: string[];
}

export interface Draft extends EndpointDraft {
  settings:
    & EndpointDraft["settings"]
    & Pick<ConnectionSettings, "slug" | "enabled" | "tool_filter">
    & { title: string };
}

function createCredential(headers: Header[]): CredentialBody | undefined {
  if (headers.length === 0) return undefined;
  const [[name, value]] = headers;
  const token = name.toLowerCase() === "authorization" && /^bearer(?: +|$)(.*)$/is.exec(value);
  const body = headers.length > 1
    ? { value: JSON.stringify(Object.fromEntries(headers)), static_auth: { scheme: "headers" } }
    : token
    ? { value: token[1] }
    : { value, static_auth: { scheme: "header", header_name: name } };
  return parse(credentialSchema, body, "Its headers cannot be sent");
}

/** Header names are case-insensitive, so the last spelling wins. The transport sets some itself. */
function fillHeaders({ headers, env }: RemoteEndpoint, placeholders: Placeholders): Header[] {
  const byName = new Map<string, Header>();
  for (const [name, template] of headers.map(([name, value]) => [name.trim(), value])) {
    if (RESERVED_HEADER.test(name)) continue;
    const value = placeholders.fill(template, env).replaceAll("\u00a0", " ").trim();
    if (value !== "") byName.set(name.toLowerCase(), [name, value]);
  }
  return [...byName.values()];
}

export function draftRemote(remote: RemoteEndpoint, placeholders: Placeholders): EndpointDraft {
  const address = placeholders.fill(remote.url, remote.env).trim();
  const showsSecret = placeholders.secrets.some((secret) => redactUrl(address).includes(secret));
  const headers = fillHeaders(remote, placeholders);
  if (showsSecret) {
    throw invalid(
      "Its URL holds a secret in a position or form that is not redacted. Move that to a header.",
    );
  }
  placeholders.requireValues();
  const url = parse(urlSchema, address, "Its URL");
  const credential = createCredential(headers);
  const auth_kind = credential ? "static" : remote.oauth ? "oauth" : "none";
  return {
    settings: { transport: "http", url, auth_kind },
    credential,
    headers,
    notes: remote.oauth
      ? ["Its OAuth client is registered for another application, and is left out."]
      : [],
  };
}

/** `command` is the NAME of a `[commands.NAME]`. */
export function draftStdio(command: string, credential?: CredentialBody): EndpointDraft {
  const auth = credential?.static_auth
    ? { auth_kind: "static" as const, static_auth: credential.static_auth }
    : { auth_kind: "none" as const };
  return { settings: { transport: "stdio", command, ...auth }, credential, headers: [], notes: [] };
}
