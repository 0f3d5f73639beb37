import { setImmediate } from "node:timers";
import { messageOf } from "./errors.ts";

type Reply<Answer> = { answer: Answer } | { error: string };

/** Each message wakes the other thread, so the answers of this long go as one. */
const GATHER_MS = 0.5;

/** A worker that answers questions in order. It starts with the first, and again after a stop. */
export class Thread<Question, Answer> {
  readonly #waiting: PromiseWithResolvers<Answer>[] = [];
  readonly #unsent: Question[] = [];
  #worker: Worker | undefined;

  /** `module` calls `answerQuestions`. */
  constructor(private readonly module: URL) {}

  ask(question: Question): Promise<Answer> {
    const worker = this.#worker ??= this.#start();
    const reply = Promise.withResolvers<Answer>();
    this.#waiting.push(reply);
    // The questions of one turn go as one message.
    if (this.#unsent.push(question) === 1) setImmediate(() => this.#send(worker));
    return reply.promise;
  }

  /** Resolves once the questions that are open now are answered or have failed. */
  async waitForAnswers(): Promise<void> {
    await this.#waiting.at(-1)?.promise.catch(() => {});
  }

  /** Fails every open question with `reason`. */
  stop(reason: string): void {
    this.#worker?.terminate();
    this.#worker = undefined;
    this.#unsent.length = 0;
    for (const reply of this.#waiting.splice(0)) reply.reject(new Error(reason));
  }

  #send(worker: Worker): void {
    try {
      if (worker === this.#worker) worker.postMessage(this.#unsent.splice(0));
    } catch (error) {
      // Answers are matched by their order, so the thread cannot go on without these questions.
      this.stop(`A thread could not be asked: ${messageOf(error)}`);
    }
  }

  #start(): Worker {
    const worker = new Worker(this.module, { type: "module" });
    worker.onmessage = ({ data }: MessageEvent<Reply<Answer>[]>) => {
      if (worker !== this.#worker) return;
      for (const reply of data) {
        const waiting = this.#waiting.shift()!;
        if ("answer" in reply) waiting.resolve(reply.answer);
        else waiting.reject(new Error(reply.error));
      }
    };
    worker.onerror = (event) => {
      event.preventDefault();
      this.stop(`A thread failed: ${event.message}`);
    };
    return worker;
  }
}

/** The worker's side of a `Thread`. The asker works on early answers while later ones are made. */
export function answerQuestions<Question>(answer: (question: Question) => unknown): void {
  const port = self as unknown as Pick<Worker, "onmessage" | "postMessage">;

  async function answerAll(questions: Question[]): Promise<void> {
    const replies: Reply<unknown>[] = [];
    let sentAt = performance.now();
    for (const [index, question] of questions.entries()) {
      try {
        replies.push({ answer: await answer(question) });
      } catch (error) {
        replies.push({ error: messageOf(error) });
      }
      if (index < questions.length - 1 && performance.now() - sentAt < GATHER_MS) continue;
      port.postMessage(replies.splice(0));
      sentAt = performance.now();
    }
  }

  let earlier = Promise.resolve();
  port.onmessage = ({ data }: MessageEvent<Question[]>) => {
    earlier = earlier.then(() => answerAll(data));
  };
}
