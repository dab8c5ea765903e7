// The client's end of a service: calls as promises.

import type { EngineCalls } from "../engine-calls.ts";
import { WeftlmError } from "../error.ts";
import type {
  CallName,
  Calls,
  Channel,
  ClientMessage,
  OpenChannel,
  ServiceMessage,
} from "../protocol.ts";

export interface Abortable {
  /** Cancels the call, running or queued. It then rejects with the signal's reason. */
  signal?: AbortSignal;
}

interface PendingCall {
  resolve(output: Calls[CallName]["output"]): void;
  reject(reason: unknown): void;
  onUpdate?(update: Calls[CallName]["update"]): void;
}

export class Connection {
  readonly #open: OpenChannel;
  readonly #service: Channel;
  readonly #threads: Channel[] = [];
  readonly #pending = new Map<number, PendingCall>();
  #nextId = 0;
  #closedBy: WeftlmError | undefined;

  constructor(open: OpenChannel) {
    this.#open = open;
    this.#service = open((message) => this.#receive(message));
  }

  /** For a call, a graph or a KB. */
  newId(): number {
    return this.#nextId++;
  }

  async call<Name extends CallName>(
    kind: Name,
    input: Calls[Name]["input"],
    signal?: AbortSignal,
    onUpdate?: (update: Calls[Name]["update"]) => void,
  ): Promise<Calls[Name]["output"]> {
    signal?.throwIfAborted();
    if (this.#closedBy) throw this.#closedBy;

    const id = this.newId();
    const abort = () => this.#cancel(id, signal?.reason);
    this.#send({ id, kind, input } as ClientMessage);
    signal?.addEventListener("abort", abort);
    try {
      return await new Promise((resolve, reject) => {
        this.#pending.set(id, { resolve, reject, onUpdate });
        this.#service.setBusy?.(true);
      });
    } finally {
      signal?.removeEventListener("abort", abort);
    }
  }

  /** A call that the service hands on to the engine. */
  engine<Name extends keyof EngineCalls>(
    name: Name,
    args: Parameters<EngineCalls[Name]>,
    { signal }: Abortable = {},
  ): Promise<ReturnType<EngineCalls[Name]>> {
    return this.call("engine", { name, args }, signal) as Promise<ReturnType<EngineCalls[Name]>>;
  }

  /** Ends the service, which frees all its memory. Pending and later calls reject with `reason`. */
  close(reason = new WeftlmError("disposed", "the model was disposed")) {
    if (this.#closedBy) return;
    this.#closedBy = reason;
    for (const id of this.#pending.keys()) this.#take(id)?.reject(reason);
    for (const channel of [this.#service, ...this.#threads]) channel.close();
  }

  #cancel(id: number, reason: unknown) {
    this.#take(id)?.reject(reason);
    if (!this.#closedBy) this.#send({ id, kind: "cancel" });
  }

  #send(message: ClientMessage) {
    try {
      this.#service.post(message);
    } catch (error) {
      throw new WeftlmError("invalid_request", `options must be plain data: ${error}`);
    }
  }

  #receive(message: ServiceMessage) {
    if (this.#closedBy) return;
    switch (message.kind) {
      case "update":
        try {
          return this.#pending.get(message.id)?.onUpdate?.(message.update);
        } catch (error) {
          return this.#cancel(message.id, error);
        }
      case "output":
        return this.#take(message.id)?.resolve(message.output);
      case "error":
        return this.#take(message.id)?.reject(new WeftlmError(message.code, message.message));
      case "crash":
        return this.close(new WeftlmError("crashed", `the engine failed: ${message.message}`));
      case "spawn":
        while (this.#threads.length < message.count) {
          const thread = this.#open((message) => this.#receive(message));
          thread.setBusy?.(false);
          thread.post({ kind: "thread", shared: message.shared });
          this.#threads.push(thread);
        }
    }
  }

  #take(id: number): PendingCall | undefined {
    const call = this.#pending.get(id);
    this.#pending.delete(id);
    this.#service.setBusy?.(this.#pending.size > 0);
    return call;
  }
}
