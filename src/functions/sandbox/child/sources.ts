/** Functions' code as JavaScript, requested from the server once for each version. */
import { LRUCache } from "lru-cache";
import type { Answer, Program, Source } from "../messages.ts";
import type { RunningCall } from "./running-call.ts";
import { toJavaScript } from "./typescript.ts";

export interface CompiledProgram extends Program {
  /** Set by the first realm that parses the entry file. */
  isModule?: boolean;
}

const CACHE_LIMITS = { max: 2000, maxSize: 16 * 1024 * 1024 };

const programs = new LRUCache<string, CompiledProgram>({
  ...CACHE_LIMITS,
  sizeCalculation: ({ entry }) => entry.code.length + 1,
});
const imports = new LRUCache<string, Source>({
  ...CACHE_LIMITS,
  sizeCalculation: ({ code }, key) => code.length + key.length,
});

async function requestValue<T>(running: RunningCall, method: string, args: string[]): Promise<T> {
  const { value, error }: Answer = JSON.parse(await running.request(method, JSON.stringify(args)));
  if (error) throw new Error(error.message);
  return value as T;
}

function compileSource(source: Source): Source {
  return { ...source, code: toJavaScript(source) };
}

export async function loadProgram(running: RunningCall): Promise<CompiledProgram> {
  const key = running.call.program;
  const cached = programs.get(key);
  if (cached) return cached;
  const { entry, handler } = await requestValue<Program>(running, "describe", []);
  // A concurrent call may have compiled it meanwhile.
  const program = programs.get(key) ?? { entry: compileSource(entry), handler };
  programs.set(key, program);
  return program;
}

export async function loadImport(
  running: RunningCall,
  importer: string,
  specifier: string,
): Promise<Source> {
  const key = JSON.stringify([running.call.program, importer, specifier]);
  const cached = imports.get(key);
  if (cached) return cached;
  const requested = await requestValue<Source>(running, "import", [importer, specifier]);
  const source = imports.get(key) ?? compileSource(requested);
  imports.set(key, source);
  return source;
}
