import { hash } from "node:crypto";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";

/** Every secret that the authorization server issues starts with this, so a leak can be found. */
export const SECRET_MARK = "OAUTHSECRET";

const newSecret = (kind) => `${SECRET_MARK}-${kind}-${crypto.randomUUID()}`;
const missing = () => new Response("Not found", { status: 404 });
const oauthError = (error, status = 400) => Response.json({ error }, { status });

function listen(handle) {
  const serve = (port) => Deno.serve({ hostname: "127.0.0.1", port, onListen() {} }, handle);
  let server = serve(0);
  const { port } = server.addr;
  return {
    origin: `http://127.0.0.1:${port}`,
    close: () => server.shutdown(),
    reopen: () => void (server = serve(port)),
  };
}

/**
 * A strict authorization server on loopback, whose person consents at once. A refresh token works
 * once. `quirks` may be changed while it runs:
 * - `metadata`, `registration`, `tokens`, `answer`: fields laid over that document, over the token
 *   reply or over the callback's query. An undefined one is left out.
 * - `metadataPath`, `issuerPath`: where its metadata is, and the path of its issuer.
 * - `formEncoded`: token replies are forms. `keepsRefreshToken`: no rotation.
 * - `unknownClient(parameters)`: its response to an authorization request of an unknown client.
 * - `intercept(request, url)`: may answer in its place.
 */
export function startAuthorizationServer(quirks = {}) {
  const [clients, codes, accessTokens, refreshTokens] = [
    new Map(),
    new Map(),
    new Map(),
    new Map(),
  ];
  const seen = { registrations: [], authorizations: [], tokenRequests: [] };
  const routes = { "/register": register, "/authorize": authorize, "/token": token };
  const { origin, close } = listen(async (request) => {
    const url = new URL(request.url);
    const intercepted = await quirks.intercept?.(request.clone(), url);
    if (intercepted) return intercepted;
    const metadataPath = quirks.metadataPath ?? "/.well-known/oauth-authorization-server";
    if (url.pathname === metadataPath) return Response.json(metadata());
    return routes[url.pathname]?.(request, url) ?? missing();
  });
  const issuer = origin + (quirks.issuerPath ?? "");

  const metadata = () => ({
    issuer,
    authorization_endpoint: `${origin}/authorize`,
    token_endpoint: `${origin}/token`,
    registration_endpoint: `${origin}/register`,
    response_types_supported: ["code"],
    code_challenge_methods_supported: ["S256"],
    token_endpoint_auth_methods_supported: ["client_secret_basic"],
    authorization_response_iss_parameter_supported: true,
    ...quirks.metadata,
  });

  /** Registers a client, as its owner would by hand. */
  function addClient(fields = {}) {
    const method = fields.token_endpoint_auth_method ?? "client_secret_basic";
    const client = {
      client_id: `client-${crypto.randomUUID()}`,
      client_secret: method === "none" ? undefined : newSecret("client"),
      token_endpoint_auth_method: method,
      ...fields,
    };
    clients.set(client.client_id, client);
    return client;
  }

  async function register(request) {
    const asked = await request.json();
    seen.registrations.push(asked);
    return Response.json(addClient({ ...asked, ...quirks.registration }), { status: 201 });
  }

  function authorize(_request, url) {
    const asked = Object.fromEntries(url.searchParams);
    seen.authorizations.push(asked);
    const client = clients.get(asked.client_id);
    if (!client || client.redirect_uris?.includes(asked.redirect_uri) === false) {
      return quirks.unknownClient?.(asked) ?? oauthError("invalid_client");
    }
    const code = newSecret("code");
    codes.set(code, asked);
    const back = new URL(asked.redirect_uri);
    const unregistered = (scope) => client.scope?.split(" ").includes(scope) === false;
    const outcome = asked.scope?.split(" ").some(unregistered)
      ? { error: "invalid_scope" }
      : { code };
    const answer = { ...outcome, state: asked.state, iss: issuer, ...quirks.answer };
    for (const [name, value] of Object.entries(answer)) {
      if (value !== undefined) back.searchParams.set(name, value);
    }
    return Response.redirect(back, 302);
  }

  function authenticate(request, form) {
    const basic = request.headers.get("authorization")?.replace("Basic ", "");
    const [id, secret] = basic
      ? atob(basic).split(":").map(decodeURIComponent)
      : [form.client_id, form.client_secret];
    const method = basic ? "client_secret_basic" : secret ? "client_secret_post" : "none";
    const client = clients.get(id);
    const known = client?.token_endpoint_auth_method === method && client.client_secret === secret;
    return known ? client : undefined;
  }

  function redeem(form) {
    if (form.grant_type === "client_credentials") return form;
    if (form.grant_type === "refresh_token") {
      const grant = refreshTokens.get(form.refresh_token);
      if (!quirks.keepsRefreshToken) refreshTokens.delete(form.refresh_token);
      return grant;
    }
    const asked = codes.get(form.code);
    codes.delete(form.code);
    const proven = asked?.code_challenge_method === "S256" &&
      asked.code_challenge === hash("sha256", form.code_verifier ?? "", "base64url") &&
      asked.redirect_uri === form.redirect_uri;
    return proven ? asked : undefined;
  }

  async function token(request) {
    const form = Object.fromEntries(new URLSearchParams(await request.text()));
    seen.tokenRequests.push(form);
    const client = authenticate(request, form);
    if (!client) return oauthError("invalid_client", 401);
    const grant = redeem(form);
    if (!grant || (grant.client_id ?? client.client_id) !== client.client_id) {
      return oauthError("invalid_grant");
    }
    if (grant.resource !== form.resource) return oauthError("invalid_target");
    const rotates = form.grant_type === "authorization_code" ||
      (form.grant_type === "refresh_token" && !quirks.keepsRefreshToken);
    const reply = JSON.parse(JSON.stringify({
      access_token: newSecret("access"),
      refresh_token: rotates ? newSecret("refresh") : undefined,
      token_type: "Bearer",
      expires_in: 3600,
      ...quirks.tokens,
    }));
    accessTokens.set(reply.access_token, grant);
    if (reply.refresh_token) refreshTokens.set(reply.refresh_token, grant);
    return quirks.formEncoded ? new Response(new URLSearchParams(reply)) : Response.json(reply);
  }

  return {
    ...{ origin, issuer, quirks, addClient, ...seen },
    /** The token requests of one grant type. */
    grants: (type) => seen.tokenRequests.filter(({ grant_type }) => grant_type === type),
    grantOf: (accessToken) => accessTokens.get(accessToken),
    expireAccessTokens: () => accessTokens.clear(),
    revokeRefreshTokens: () => refreshTokens.clear(),
    forgetClients: () => clients.clear(),
    [Symbol.asyncDispose]: close,
  };
}

function tools() {
  const server = new McpServer({ name: "protected", version: "1.0.0" });
  for (const name of ["read", "write"]) {
    server.registerTool(name, {}, () => ({ content: [{ type: "text", text: `did ${name}` }] }));
  }
  return server;
}

/**
 * An MCP server that takes only tokens of its own authorization server, `auth`. Its tool `read`
 * needs any token, and `write` the scope `write`. `quirks` may be changed while it runs:
 * - `challenge`: its `WWW-Authenticate` header, or null for none. `open`: it needs no token.
 * - `resource`: fields laid over its RFC 9728 document. `resourcePath`: where that is.
 * - `audience`: the `resource` that a token must be for, or null for none.
 * - `trusts`: another authorization server, in place of `auth`.
 * - `intercept(request, url)`: may answer in its place.
 */
export function startOAuthRemote(quirks = {}, authQuirks = {}) {
  const auth = startAuthorizationServer(authQuirks);
  const mcp = createMcpHandler(tools);
  const paths = [];
  const resourcePath = () => quirks.resourcePath ?? "/.well-known/oauth-protected-resource/mcp";
  const { origin, close, reopen } = listen(async (request) => {
    const url = new URL(request.url);
    paths.push(url.pathname);
    const intercepted = await quirks.intercept?.(request.clone(), url);
    if (intercepted) return intercepted;
    if (url.pathname === resourcePath()) return Response.json(resource());
    if (url.pathname !== "/mcp") return missing();
    return (!quirks.open && await refusal(request)) || mcp.fetch(request);
  });

  const resource = () => ({
    resource: `${origin}/mcp`,
    authorization_servers: [(quirks.trusts ?? auth).issuer],
    scopes_supported: ["mcp"],
    ...quirks.resource,
  });

  async function refusal(request) {
    const token = request.headers.get("authorization")?.replace("Bearer ", "");
    const grant = (quirks.trusts ?? auth).grantOf(token);
    const refuse = (status, challenge) =>
      new Response(null, { status, headers: challenge ? { "www-authenticate": challenge } : {} });
    const { audience = resource().resource } = quirks;
    if (!grant || (grant.resource ?? null) !== audience) {
      const { challenge = `Bearer resource_metadata="${origin}${resourcePath()}"` } = quirks;
      return refuse(401, challenge);
    }
    const message = await request.clone().json().catch(() => ({}));
    if (message.params?.name === "write" && !grant.scope?.split(" ").includes("write")) {
      return refuse(403, 'Bearer error="insufficient_scope", scope="write"');
    }
  }

  return {
    ...{ url: `${origin}/mcp`, origin, auth, quirks, paths },
    ...{ stop: close, restart: reopen, serveAnonymously: (request) => mcp.fetch(request) },
    async [Symbol.asyncDispose]() {
      await mcp.close();
      await Promise.all([close(), auth[Symbol.asyncDispose]()]);
    },
  };
}

/** Opens `authUrl` as a browser would, and gives the URL that it is sent back to. */
export async function consent(authUrl) {
  const response = await fetch(authUrl, { redirect: "manual" });
  const text = await response.text();
  const location = response.headers.get("location");
  if (!location) throw new Error(`The authorization server answered ${response.status}: ${text}`);
  return new URL(location);
}
