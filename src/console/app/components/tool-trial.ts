import { useEffect, useRef, useState } from "preact/hooks";
import { ui, type View } from "../view.ts";
import { Snippet } from "./buttons.ts";
import { Form, type Values } from "./forms.ts";
import { Badge, type Tone } from "./status.ts";
import {
  type JsonObject,
  type Member,
  MemberFields,
  MoreField,
  readMembers,
  readMore,
} from "./value-fields.ts";

export interface Trial {
  failed: boolean;
  text: string;
  logs: { level: string; message: string }[];
  duration_ms: number;
}

const LOG_TONES: Record<string, Tone> = { warn: "warn", error: "bad" };

/** A schema comes from a remote or a function's author, so no part of it is taken on trust. */
function membersOf(schema: JsonObject | undefined): Member[] {
  const required = [schema?.required].flat();
  return Object.entries(Object(schema?.properties)).map(([name, given]) => {
    const { type, description, enum: choices }: JsonObject = Object(given);
    const named = Array.isArray(choices) && choices.every((choice) => typeof choice === "string");
    return {
      name,
      type: named ? "string" : type,
      choices: named ? choices : undefined,
      required: required.includes(name),
      description: typeof description === "string" ? description : undefined,
    };
  });
}

function Outcome({ failed, text, logs, duration_ms }: Trial): View {
  const lines = logs.map(({ level, message }) =>
    ui`<li><${Badge} tone=${LOG_TONES[level]}>${level}<//><code>${message}</code></li>`
  );
  return ui`
    <div class="row"><h3>Result</h3>
      <${Badge} tone=${failed ? "bad" : "good"}>${failed ? "Failed" : "Succeeded"}<//>
      <span class="soft">${duration_ms} ms</span></div>
    <${Snippet} text=${text} what="the result" />
    ${logs.length > 0 && ui`<h3>Logs</h3><ul class="logs" tabindex="0">${lines}</ul>`}`;
}

/** A form for a tool's arguments, and what came of the last call. */
export function ToolTrial(
  { schema, call }: { schema?: JsonObject; call(args: JsonObject): Promise<Trial> },
): View {
  const [trial, setTrial] = useState<Trial>();
  const members = membersOf(schema);
  const outcome = useRef<HTMLElement>(null);
  useEffect(() => void (trial && outcome.current?.scrollIntoView({ block: "nearest" })), [trial]);
  async function run(values: Values): Promise<void> {
    const args = { ...readMembers(members, values), ...readMore(values) };
    setTrial(undefined);
    setTrial(await call(args));
  }
  const caution = ui`<span class="soft aside">This is a real call, with real effects.</span>`;
  return ui`
    <${Form} submit="Call tool" onSubmit=${run} actions=${caution}>
      <${MemberFields} members=${members} />
      <${MoreField} label=${members.length > 0 ? "More arguments" : "Arguments"} />
    <//>
    <div class="stack outcome" ref=${outcome} role="status">${
    trial && ui`<${Outcome} ...${trial} />`
  }</div>`;
}
