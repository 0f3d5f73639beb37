import { useState } from "preact/hooks";
import { api } from "../api.ts";
import { Button } from "../components/buttons.ts";
import { confirmThen } from "../components/dialogs.ts";
import { Field, Form, splitList, type Values } from "../components/forms.ts";
import { Card } from "../components/layout.ts";
import { toast } from "../components/toasts.ts";
import type { JsonObject } from "../components/value-fields.ts";
import { diffObjects } from "../json.ts";
import { href, navigate } from "../router.ts";
import { ui, type View } from "../view.ts";
import { AUTH_KINDS, type Connection, type ConnectionProps } from "./connection.ts";

const TRANSPORTS = { http: "A URL (HTTP)", stdio: "A command (stdio)" };

export function AddressFields({ connection }: { connection?: Connection }): View {
  const [transport, setTransport] = useState<string>(connection?.transport ?? "http");
  const title = ui`<${Field} name="title" label="Title" value=${connection?.title} />`;
  const http = ui`
    <${Field} key="url" name="url" label="URL" type="url" required value=${connection?.url}
      placeholder="https://mcp.example.com/mcp"
      hint=${
    connection ? "Another origin clears the stored credential." : "Its Streamable HTTP endpoint."
  } />
    <div class="fields">
      ${title}
      <${Field} key="auth_kind" name="auth_kind" label="Sign-in" options=${AUTH_KINDS} value=${connection?.auth_kind} />
    </div>`;
  const stdio = ui`
    <${Field} key="command" name="command" label="Command" required value=${connection?.command} placeholder="memory"
      hint="The NAME of a [commands.NAME] in Currant's configuration." />
    <div class="fields">
      ${title}
      <${Field} key="env_name" name="static_auth.env_name" label="Variable for an API key" placeholder="API_TOKEN"
        value=${connection?.static_auth.env_name} hint="Leave empty if it needs none." />
    </div>`;
  return ui`
    <${Field} name="transport" label="Connect to" options=${TRANSPORTS} value=${transport} onChange=${setTransport} />
    ${transport === "stdio" ? stdio : http}`;
}

/** The settings that `AddressFields` edits, except `title`. Null removes the other transport's. */
export function readAddress(values: Values): JsonObject {
  const { transport, url = null, command = null, "static_auth.env_name": env_name } = values;
  const { auth_kind = env_name ? "static" : "none" } = values;
  const static_auth = env_name ? { scheme: "env", env_name } : { scheme: "bearer" };
  return { transport, url, command, auth_kind, static_auth };
}

export function DeleteConnection({ slug, url }: { slug: string; url: string }): View {
  const body =
    "Its credential and its tools go too. Servers, agents and functions that use those tools lose them.";
  const ask = (): void =>
    confirmThen({ title: `Delete ${slug}?`, verb: "Delete", body }, async () => {
      await api.delete(`${url}?force=true`);
      navigate(href(["connections"]));
      toast(`Deleted ${slug}.`);
    });
  return ui`<${Button} icon="trash" onClick=${ask}>Delete connection<//>`;
}

function readSettings(values: Values, slug: string): JsonObject {
  return {
    title: values.title || slug,
    ...readAddress(values),
    identity: values.identity,
    session: values.session,
    tool_approval: "pinned" in values ? "pinned" : "auto",
    trust_annotations: "trust_annotations" in values,
    max_concurrent_calls: values.max_concurrent_calls ? Number(values.max_concurrent_calls) : null,
    tool_filter: {
      allow: splitList(values["tool_filter.allow"]),
      deny: splitList(values["tool_filter.deny"]),
    },
    refresh_policy: {
      mode: values["refresh_policy.mode"],
      interval_secs: Number(values["refresh_policy.interval_secs"]),
      call_timeout_ms: Number(values["refresh_policy.call_timeout_ms"]),
      on_save: "refresh_policy.on_save" in values,
      notifications: "refresh_policy.notifications" in values,
    },
  };
}

export function Settings({ connection, url, reload }: ConnectionProps): View {
  const { slug, refresh_policy: policy, tool_filter: filter } = connection;
  async function save(values: Values, initialValues: Values): Promise<void> {
    const settings = readSettings(values, slug);
    const changes = diffObjects(readSettings(initialValues, slug), settings);
    // An update replaces `static_auth` whole.
    await api.patch(url, { ...changes, static_auth: changes.static_auth && settings.static_auth });
    toast("Saved.");
    reload();
  }
  const remove = ui`<span class="aside"><${DeleteConnection} slug=${slug} url=${url} /></span>`;
  // The form is recreated whenever a stored setting changes, so that it shows the current values.
  const shown = JSON.stringify(
    Object.keys(readSettings({}, slug)).map((key) => connection[key as keyof Connection]),
  );
  return ui`
    <${Form} key=${shown} submit="Save" onSubmit=${save} actions=${remove}>
      <${Card} title="Remote"><${AddressFields} connection=${connection} />
        <${Field} name="identity" label="Calls run with" value=${connection.identity}
          options=${{ shared: "The shared credential", user: "Each caller's own account" }} />
        <${Field} name="session" label="Protocol session" value=${connection.session}
          options=${{ per_caller: "One for each caller", shared: "One for all callers" }}
          hint="In a shared session, a remote that keeps state can return one caller's data to another." />
      <//>
      <${Card} title="Refreshing and calls">
        <div class="fields">
          <${Field} name="refresh_policy.mode" label="Refresh tools" value=${policy.mode}
            options=${{ interval: "At an interval", manual: "Only when asked" }} />
          <${Field} name="refresh_policy.interval_secs" label="Interval, in seconds" type="number" required value=${policy.interval_secs} />
          <${Field} name="refresh_policy.call_timeout_ms" label="Call timeout, in milliseconds" type="number" required value=${policy.call_timeout_ms} />
          <${Field} name="max_concurrent_calls" label="Calls at once, on each node" type="number" placeholder="No limit" value=${connection.max_concurrent_calls} />
        </div>
        <${Field} name="refresh_policy.on_save" type="checkbox" value=${policy.on_save} label="Refresh when these settings are saved" />
        <${Field} name="refresh_policy.notifications" type="checkbox" value=${policy.notifications}
          label="Listen for changes" hint="Holds a stream open, so that new tools arrive at once." />
        <${Field} name="pinned" type="checkbox" value=${connection.tool_approval === "pinned"}
          label="Pin the definitions" hint="Holds a new or changed tool until you approve it." />
        <${Field} name="trust_annotations" type="checkbox" value=${connection.trust_annotations}
          label="Trust the remote's read-only hints" hint="Lets clients with read-only consent call the tools that it marks so." />
      <//>
      <${Card} title="Tool filter">
        <div class="fields">
          <${Field} name="tool_filter.allow" label="Allow" value=${
    filter.allow.join(", ")
  } hint="Names, with commas; * matches any text. Empty allows all." />
          <${Field} name="tool_filter.deny" label="Deny" value=${
    filter.deny.join(", ")
  } hint="Deny wins." />
        </div>
      <//>
    <//>`;
}
