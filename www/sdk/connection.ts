// The page's end of a worker: calls as promises.

import { WeftlmError } from "./error.ts";
import type { CallName, Calls, PageMessage, WorkerMessage } from "./protocol.ts";

interface PendingCall {
  resolve(output: Calls[CallName]["output"]): void;
  reject(reason: unknown): void;
  onUpdate?(update: Calls[CallName]["update"]): void;
}

export class Connection {
  readonly #worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
  readonly #pending = new Map<number, PendingCall>();
  #nextId = 0;
  #closedBy: WeftlmError | undefined;

  constructor() {
    this.#worker.onmessage = ({ data }: MessageEvent<WorkerMessage>) => this.#receive(data);
    // The event has no message when the worker's script could not be fetched.
    this.#worker.onerror = ({ message = "its script did not load" }) =>
      this.close(new WeftlmError("crashed", `the model's worker failed: ${message}`));
  }

  async call<Name extends CallName>(
    kind: Name,
    input: Calls[Name]["input"],
    signal?: AbortSignal,
    onUpdate?: (update: Calls[Name]["update"]) => void,
  ): Promise<Calls[Name]["output"]> {
    signal?.throwIfAborted();
    if (this.#closedBy) throw this.#closedBy;

    const id = this.#nextId++;
    const abort = () => {
      this.#take(id)?.reject(signal?.reason);
      this.#send({ id, kind: "cancel" });
    };
    this.#send({ id, kind, input } as PageMessage);
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) =>
        this.#pending.set(id, { resolve, reject, onUpdate }),
      );
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  /** Ends the worker, which frees all its memory. Pending and later calls reject with `reason`. */
  close(reason = new WeftlmError("disposed", "the model was disposed")) {
    this.#closedBy ??= reason;
    this.#worker.terminate();
    for (const id of this.#pending.keys()) this.#take(id)?.reject(reason);
  }

  #send(message: PageMessage) {
    try {
      this.#worker.postMessage(message);
    } catch (error) {
      throw new WeftlmError("invalid_request", `options must be plain data: ${error}`);
    }
  }

  #receive(message: WorkerMessage) {
    const { id, kind } = message;
    if (kind === "update") this.#pending.get(id)?.onUpdate?.(message.update);
    else if (kind === "output") this.#take(id)?.resolve(message.output);
    else this.#take(id)?.reject(new WeftlmError(message.code, message.message));
  }

  #take(id: number): PendingCall | undefined {
    const call = this.#pending.get(id);
    this.#pending.delete(id);
    return call;
  }
}
