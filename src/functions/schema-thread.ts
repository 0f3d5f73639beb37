import { answerQuestions } from "../platform/thread.ts";
import { checkSlowly } from "./json-schema.ts";

answerQuestions(checkSlowly);
