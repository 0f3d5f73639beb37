import { missingScopes, type Principal } from "../../access/principal.ts";
import { quote } from "../../platform/errors.ts";
import { didYouMean } from "../../platform/suggest.ts";
import { RPC } from "../../protocol/constants.ts";
import { RpcError } from "../../protocol/json-rpc.ts";
import { needsAllowAnonymous } from "../../tools/upstream-tool.ts";
import type { RemotePrompt } from "../../upstreams/features.ts";
import { type FeatureSource, getPromptName, isWidgetAccepted } from "./feature-source.ts";
import { formatLinkSource } from "./resource-links.ts";

/** On a branch, the features of the target's server. Undefined if that is closed to `principal`. */
export type TargetFeatures = (principal: Principal) => FeatureCatalog | undefined;

export interface CatalogPrompt {
  /** The name that clients see. */
  name: string;
  source: FeatureSource;
  prompt: RemotePrompt;
  linkSource: string;
}

function isVisibleTo({ entry, connection }: FeatureSource, { kind }: Principal): boolean {
  return kind !== "anonymous" || !!entry.allow_anonymous || !needsAllowAnonymous(connection);
}

export function hasScopes({ entry }: FeatureSource, principal: Principal): boolean {
  return missingScopes(principal, entry.scopes).length === 0;
}

/** The prompts and resources of a server's connections, and which of them each caller may use. */
export class FeatureCatalog {
  /** By the name that clients see. One connection may have several entries. */
  readonly #prompts: Map<string, CatalogPrompt[]>;

  constructor(readonly sources: FeatureSource[], private readonly getTarget?: TargetFeatures) {
    const prompts = sources.flatMap((source) =>
      [...source.prompts.values()].map((prompt) => ({
        name: getPromptName(source, prompt.name),
        source,
        prompt,
        linkSource: formatLinkSource(source.connection.id, "prompt", prompt.name),
      }))
    );
    this.#prompts = Map.groupBy(prompts, ({ name }) => name);
  }

  /** The sources that `principal` may use, which are those of one connection if its id is given. */
  listSources(principal: Principal, connectionId?: string): FeatureSource[] {
    return this.sources.filter((source) =>
      (connectionId ?? source.connection.id) === source.connection.id &&
      this.#isVisible(source, principal, () => true) && hasScopes(source, principal)
    );
  }

  listPrompts(principal: Principal): CatalogPrompt[] {
    return [...this.#prompts.keys()].flatMap((name) =>
      this.#listVisiblePrompts(name, principal)
        .find(({ source }) => hasScopes(source, principal)) ?? []
    );
  }

  /** The prompt of that name, whatever its scopes. An error suggests only those of `principal`. */
  findPrompt(name: string, principal: Principal): CatalogPrompt {
    const visible = this.#listVisiblePrompts(name, principal);
    const found = visible.find(({ source }) => hasScopes(source, principal)) ?? visible[0];
    if (found) return found;
    const suggestion = didYouMean(name, this.listPrompts(principal).map(({ name }) => name));
    throw new RpcError(RPC.invalidParams, `Unknown prompt ${quote(name)}.${suggestion}`);
  }

  /** Whether `source` passes on resources to `principal`, whatever its scopes. */
  hasResources(source: FeatureSource, principal: Principal): boolean {
    return source.entry.resources &&
      this.#isVisible(source, principal, (target, other) => target.hasResources(other, principal));
  }

  /** Whether `source` passes on a URI or a template to `principal`, whatever its scopes. */
  hasResource(source: FeatureSource, principal: Principal, remoteUri: string): boolean {
    const { entry, connection, stored } = source;
    return entry.resources && source.isAllowed(remoteUri) && !source.isDenied(remoteUri) &&
      isWidgetAccepted(connection, stored, remoteUri) &&
      this.#isVisible(
        source,
        principal,
        (target, other) => target.hasResource(other, principal, remoteUri),
      );
  }

  /** Whether `deny` excludes a link or a widget, which need no `resources: true` and no `allow`. */
  isDenied(principal: Principal, connectionId: string, remoteUri: string): boolean {
    const sources = this.listSources(principal, connectionId);
    return (sources.length > 0 && sources.every((source) => source.isDenied(remoteUri))) ||
      !!this.getTarget?.(principal)?.isDenied(principal, connectionId, remoteUri);
  }

  #listVisiblePrompts(name: string, principal: Principal): CatalogPrompt[] {
    return (this.#prompts.get(name) ?? [])
      .filter(({ source, prompt }) => this.#hasPrompt(source, principal, prompt.name));
  }

  #hasPrompt(source: FeatureSource, principal: Principal, remoteName: string): boolean {
    return source.prompts.has(remoteName) &&
      this.#isVisible(
        source,
        principal,
        (target, other) => target.#hasPrompt(other, principal, remoteName),
      );
  }

  /** On a branch, the target's server needs a source of the same connection that passes `test`. */
  #isVisible(
    source: FeatureSource,
    principal: Principal,
    test: (target: FeatureCatalog, source: FeatureSource) => boolean,
  ): boolean {
    if (!isVisibleTo(source, principal)) return false;
    if (!this.getTarget) return true;
    const target = this.getTarget(principal);
    return !!target?.listSources(principal, source.connection.id)
      .some((other) => test(target, other));
  }
}
