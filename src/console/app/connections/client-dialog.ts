import { api, path } from "../api.ts";
import { Snippet } from "../components/buttons.ts";
import { FormDialog } from "../components/dialogs.ts";
import { Field, type Values } from "../components/forms.ts";
import { toast } from "../components/toasts.ts";
import type { JsonObject } from "../components/value-fields.ts";
import { diffObjects } from "../json.ts";
import { ui, type View } from "../view.ts";
import type { ConnectionProps } from "./connection.ts";

const GRANTS = {
  authorization_code: "A person signs in",
  client_credentials: "Client credentials",
};
const AUTH_METHODS = {
  "": "Automatic",
  client_secret_post: "In the request body",
  client_secret_basic: "By HTTP Basic",
  none: "Not at all",
};
const URL_LABELS = {
  authorization_endpoint: "Authorization endpoint",
  token_endpoint: "Token endpoint",
  issuer: "Issuer",
};

/** An empty field is undefined, which leaves its key out of the request. */
function readClient({ scopes, omit_resource, remove_secret: _, ...values }: Values): JsonObject {
  const entries = Object.entries(values).map(([name, text]) => [name, text.trim() || undefined]);
  return {
    ...Object.fromEntries(entries),
    scopes: scopes.match(/[^\s,]+/g) ?? undefined,
    ...omit_resource !== undefined && { resource: null },
  };
}

/** Sets or edits the OAuth client that an admin registered with the remote's provider. */
export function ClientDialog({ repo, connection, url, reload }: ConnectionProps): View {
  const client = connection.oauth_client?.manual && connection.oauth_client;
  const manual = client?.manual;
  const hasSecret = client?.client_secret_set === true;

  async function save(values: Values, initialValues: Values): Promise<void> {
    const edited = diffObjects(readClient(initialValues), readClient(values));
    const removesSecret = "remove_secret" in values;
    // The route drops the tokens, so an unedited client is not sent.
    if (Object.keys(edited).length === 0 && !removesSecret) return;
    await api.put(`${url}/oauth/client`, {
      ...manual,
      client_id: client?.client_id,
      grant: values.grant,
      ...edited,
      keep_client_secret: hasSecret && !removesSecret,
    });
    toast("The client is set.");
    reload();
  }

  const urlFields = (Object.keys(URL_LABELS) as (keyof typeof URL_LABELS)[]).map((name) =>
    ui`<${Field} name=${name} label=${URL_LABELS[name]} type="url" value=${manual?.[name]}
      placeholder=${
      manual?.[name] ? undefined : client?.[name]
    } hint="Discovered, if left empty." />`
  );
  const redirectUri = location.origin + path`/api/mcp-connections/${repo}/oauth/callback`;
  return ui`
    <${FormDialog} wide title="Use your own OAuth client" submit="Save" onSubmit=${save}>
      <p>Register a client with the remote's provider under this redirect URI. Saving a change drops the current tokens.</p>
      <${Snippet} what="the redirect URI" text=${redirectUri} />
      <div class="fields">
        <${Field} name="client_id" label="Client ID" required value=${client?.client_id} />
        <${Field} name="client_secret" label="Client secret" type="password" autocomplete="new-password"
          hint=${hasSecret && "Leave empty to keep the stored secret."} />
        <${Field} name="token_endpoint_auth_method" label="Send the secret" options=${AUTH_METHODS}
          value=${manual?.token_endpoint_auth_method} />
        <${Field} name="grant" label="Grant" options=${GRANTS} value=${manual?.grant} />
        <${Field} name="scopes" label="Scopes" value=${manual?.scopes?.join(" ")}
          hint="Discovered, if left empty." />
        ${urlFields}
        <${Field} name="resource" label="Resource" value=${manual?.resource ?? undefined}
          hint="Discovered, if left empty." />
      </div>
      <${Field} name="omit_resource" type="checkbox" label="Omit the resource parameter"
        value=${manual?.resource === null} hint="Microsoft Entra ID often rejects it." />
      ${
    hasSecret &&
    ui`<${Field} name="remove_secret" type="checkbox" label="Remove the stored secret" />`
  }
    <//>`;
}
