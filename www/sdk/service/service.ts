// Serves a client's calls one at a time. Indexing gives way to all others.

import { codeOf, messageOf, WeftlmError, type WeftlmErrorCode } from "../error.ts";
import type {
  CallMessage,
  Calls,
  ClientMessage,
  OpenChannel,
  ServiceMessage,
} from "../protocol.ts";
import type { IndexProgress } from "../types.ts";
import type { Environment } from "./environment.ts";
import { importFiles } from "./extras.ts";
import { type IndexState, noteProgress, Session, type Turn } from "./session.ts";
import { runThread } from "./wasm.ts";

type Job = CallMessage & { state: IndexState };

export class Service {
  readonly #environment: Environment;
  readonly #send: (message: ServiceMessage) => void;
  /** The calls that have neither ended nor been cancelled, in the order made. */
  readonly #jobs = new Map<number, Job>();
  #current: Job | undefined;
  #session: Session | undefined;
  #isClosed = false;

  readonly #turn: Turn = {
    update: (update) => {
      const job = this.#current;
      if (job?.kind === "index") noteProgress(job.state, update as IndexProgress);
      if (job) this.#send({ id: job.id, kind: "update", update });
    },
    pause: async () => {
      await this.#environment.nextTask();
      this.#turn.check();
    },
    check: () => {
      if (this.#next() !== this.#current)
        throw Object.assign(new Error("it gave way"), { code: "cancelled" });
    },
  };

  constructor(environment: Environment, send: (message: ServiceMessage) => void) {
    this.#environment = environment;
    this.#send = send;
  }

  receive(message: ClientMessage) {
    if (message.kind === "thread") return runThread(message.shared);
    if (message.kind === "cancel") this.#jobs.delete(message.id);
    else this.#jobs.set(message.id, { ...message, state: { from: 0, writtenBytes: 0 } });
    this.#serve();
  }

  /** For a service that is not simply ended along with its worker. */
  close() {
    this.#isClosed = true;
    this.#jobs.clear();
    this.#serve();
  }

  #next(): Job | undefined {
    for (const job of this.#jobs.values()) if (job.kind !== "index") return job;
    return this.#jobs.values().next().value;
  }

  async #serve() {
    if (this.#current) return;
    for (let job = this.#next(); job; job = this.#next()) {
      const { id } = job;
      this.#current = job;
      try {
        this.#send({ id, kind: "output", output: await this.#perform(job) });
      } catch (error) {
        const [code, message] = [codeOf(error), messageOf(error)];
        if (code === "cancelled") continue;
        // Anything without a code, such as a trap, leaves the engine in an unknown state.
        this.#send(
          typeof code === "string"
            ? { id, kind: "error", code: code as WeftlmErrorCode, message }
            : { kind: "crash", message },
        );
      }
      this.#jobs.delete(id);
    }
    this.#current = undefined;
    if (this.#isClosed) {
      this.#session?.free();
      this.#session = undefined;
    }
  }

  async #perform(job: Job): Promise<Calls[keyof Calls]["output"]> {
    if (job.kind === "import") return importFiles(job.input, this.#environment);
    if (job.kind === "load") {
      this.#session = await Session.load(
        job.input,
        this.#environment,
        this.#turn,
        (count, shared) => this.#send({ kind: "spawn", count, shared }),
      );
      return this.#session.info;
    }
    const session = this.#session;
    if (!session) throw new WeftlmError("disposed", "no model is loaded");
    switch (job.kind) {
      case "run":
        return session.run(job.input);
      case "index":
        return session.index(job.input, job.state);
      case "states":
        return session.states(job.input);
      case "openKb":
        return session.openKb(job.input);
      case "checkKb":
        return session.checkKb(job.input);
      case "engine":
        return session.forward(job.input);
    }
  }
}

/** A service on the caller's own thread. */
export function inProcess(environment: Environment): OpenChannel {
  return (receive) => {
    const service = new Service(environment, (message) => queueMicrotask(() => receive(message)));
    return {
      // A queued call must not see later changes to its options. A load's may hold functions.
      post: (message) =>
        service.receive(
          message.kind === "load" || message.kind === "import" ? message : structuredClone(message),
        ),
      close: () => service.close(),
    };
  };
}
