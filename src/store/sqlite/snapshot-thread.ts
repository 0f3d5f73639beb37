import { answerQuestions } from "../../platform/thread.ts";
import { SqliteConnection } from "./connection.ts";
import type { SnapshotCommand } from "./snapshot.ts";

let connection: SqliteConnection;

answerQuestions(async (command: SnapshotCommand) => {
  if (command.type === "open") connection = new SqliteConnection(command.file, "read");
  else if (command.type === "begin") await connection.beginSnapshot();
  else if (command.type === "copy") await connection.copyTo(command.file);
  else connection.close();
});
