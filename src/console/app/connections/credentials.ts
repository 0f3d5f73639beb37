import { api } from "../api.ts";
import { Button } from "../components/buttons.ts";
import { confirmThen, Dialog, FormDialog, openDialog } from "../components/dialogs.ts";
import { Field, type Values } from "../components/forms.ts";
import { Card, Facts } from "../components/layout.ts";
import { Badges, Notice, Time } from "../components/status.ts";
import { toast } from "../components/toasts.ts";
import { ui, type View } from "../view.ts";
import { ClientDialog } from "./client-dialog.ts";
import { AUTH_KINDS, type ConnectionProps } from "./connection.ts";
import { signInByPopup } from "./oauth-popup.ts";

function KeyDialog({ connection, url, reload }: ConnectionProps): View {
  const several = connection.static_auth.scheme === "headers";
  const isStdio = connection.transport === "stdio";
  async function save(values: Values): Promise<void> {
    const { value, "static_auth.header_name": header, "static_auth.env_name": env_name } = values;
    const static_auth = isStdio
      ? { scheme: "env", env_name }
      : several
      ? connection.static_auth
      : header.trim()
      ? { scheme: "header", header_name: header.trim() }
      : undefined;
    await api.put(`${url}/credential`, { value, static_auth });
    toast("The key is set.");
    reload();
  }
  return ui`
    <${FormDialog} title="Set the API key" submit="Save" onSubmit=${save}>
      <${Field} name="value" label=${several ? "Headers, as a JSON object" : "Key"}
        type="password" autocomplete="new-password" required
        hint="It is stored encrypted, and never shown again." />
      ${
    isStdio
      ? ui`
        <${Field} name="static_auth.env_name" label="Environment variable" placeholder="API_TOKEN" required
          value=${connection.static_auth.env_name} />`
      : !several && ui`
        <${Field} name="static_auth.header_name" label="Header" placeholder="X-Api-Key"
          value=${connection.static_auth.header_name} hint="Leave empty for Authorization: Bearer." />`
  }
    <//>`;
}

async function connect(props: ConnectionProps): Promise<void> {
  const { connection: { oauth_client, title }, url, reload } = props;
  try {
    const connected = oauth_client?.grant === "client_credentials"
      ? await api.post(`${url}/oauth/start`)
      : await signInByPopup(url, oauth_client !== null);
    if (connected) toast(`Connected to ${title}.`);
  } catch (error) {
    openDialog(
      ui`<${Dialog} title="Not connected"><${Notice} tone="bad">${(error as Error).message}<//>
      <div class="form-actions"><${OwnClientButton} ...${props} /></div><//>`,
    );
  }
  reload();
}

function OwnClientButton(props: ConnectionProps): View {
  return ui`<${Button} onClick=${() =>
    openDialog(ui`<${ClientDialog} ...${props} />`)}>Use own client<//>`;
}

/** The ways in which this connection can be given a credential. */
export function SignInButton(
  { tone = "primary", ...props }: ConnectionProps & { tone?: string },
): View {
  const { auth_kind, credential_set, oauth_connected, transport } = props.connection;
  const oauth = ui`<${Button} tone=${tone} onClick=${() => connect(props)}>
    ${oauth_connected ? "Reconnect" : "Connect with OAuth"}<//>`;
  const key = ui`<${Button} tone=${auth_kind === "none" ? "plain" : tone}
    onClick=${() => openDialog(ui`<${KeyDialog} ...${props} />`)}>
    ${credential_set ? "Replace key" : "Set API key"}<//>`;
  return [auth_kind !== "static" && transport !== "stdio" && oauth, auth_kind !== "oauth" && key];
}

export function Credentials(props: ConnectionProps): View {
  const { connection, url, reload } = props;
  const { auth_kind, oauth_client: client, oauth_connected, credential_set, expires_at } =
    connection;
  const { env_name } = connection.static_auth;
  const isOAuth = auth_kind === "oauth";
  const held = isOAuth ? oauth_connected : auth_kind === "static" && credential_set;
  const verb = isOAuth ? "Disconnect" : "Remove key";
  const drop = (): void =>
    confirmThen({
      title: `${verb}?`,
      verb,
      body: "Calls to its tools fail until it has a credential again.",
    }, async () => {
      await (isOAuth ? api.post(`${url}/oauth/disconnect`) : api.delete(`${url}/credential`));
      reload();
    });
  const facts = isOAuth
    ? {
      Token: !held
        ? "None"
        : expires_at
        ? ui`Expires <${Time} at=${expires_at} />`
        : "Has no expiry",
      Issuer: client?.issuer,
      Client: client && ui`<code>${client.client_id}</code>`,
      Scopes: client && ui`<${Badges} names=${client.scopes} none="None" />`,
    }
    : auth_kind === "static" && {
      Key: held ? "Set" : "Not set",
      [env_name ? "Variable" : "Header"]: connection.static_auth.scheme === "headers"
        ? "Several"
        : ui`<code>${
          env_name ?? connection.static_auth.header_name ?? "Authorization: Bearer"
        }</code>`,
    };
  return ui`
    <${Card} title="Sign-in">
      <${Facts} facts=${{ Method: AUTH_KINDS[auth_kind], ...facts }} />
      <div class="row card-foot">
        ${(held || auth_kind === "none") && ui`<${SignInButton} ...${props} tone="plain" />`}
        ${isOAuth && ui`<${OwnClientButton} ...${props} />`}
        ${held && ui`<${Button} onClick=${drop}>${verb}<//>`}
      </div>
    <//>`;
}
