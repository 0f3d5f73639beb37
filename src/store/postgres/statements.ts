import type { Sql } from "../engine/database.ts";
import type { SqlValue } from "../engine/query-runner.ts";
import type { Dialect } from "../engine/dialect.ts";
import type { Session } from "./session.ts";

/** The store's SQL interface, on whichever session `pick` gives for each statement. */
export class Statements implements Sql {
  constructor(
    readonly dialect: Dialect,
    private readonly pick: () => Session,
    private readonly onError?: (error: unknown) => Promise<never>,
  ) {}

  async all<Row extends unknown[]>(text: string, params?: SqlValue[]): Promise<Row[]> {
    return (await this.pick().query(text, params).catch(this.onError)).rows as Row[];
  }

  async get<Row extends unknown[]>(text: string, params?: SqlValue[]): Promise<Row | undefined> {
    return (await this.all<Row>(text, params))[0];
  }

  async run(text: string, params?: SqlValue[]): Promise<number> {
    return (await this.pick().query(text, params).catch(this.onError)).rowCount ?? 0;
  }
}
