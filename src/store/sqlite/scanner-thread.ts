import { answerQuestions } from "../../platform/thread.ts";
import { SqliteConnection } from "./connection.ts";
import { VECTOR_DISTANCE } from "./dialect.ts";
import type { ScanRequest } from "./scanner.ts";

let plain: SqliteConnection | undefined;
let withVectors: SqliteConnection | undefined;

/** sqlite-vec is native code, so it is loaded by the first query that needs it. */
async function connectionFor({ file, text }: ScanRequest): Promise<SqliteConnection> {
  if (!text.includes(VECTOR_DISTANCE)) return plain ??= new SqliteConnection(file, "read");
  const { getLoadablePath } = await import("sqlite-vec");
  return withVectors ??= new SqliteConnection(file, "read", getLoadablePath());
}

answerQuestions(async (request: ScanRequest) =>
  Date.now() > request.startBy
    ? undefined
    : (await connectionFor(request)).all(request.text, request.params)
);
