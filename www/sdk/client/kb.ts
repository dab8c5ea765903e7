// A table of facts that lives beside a model.

import type { Fact, LoadProgress, Problem } from "../types.ts";
import type { Abortable, Connection } from "./connection.ts";

/** The next answer follows each edit. An edit that fails changes nothing. */
export class Kb {
  /** @internal */
  readonly connection: Connection;
  /** @internal */
  readonly handle: number;

  constructor(connection: Connection, handle: number) {
    this.connection = connection;
    this.handle = handle;
  }

  /** Adds all the facts or none, and resolves to their ids. */
  add(facts: Fact | Fact[], options?: Abortable): Promise<string[]> {
    return this.connection.engine(
      "kb.add",
      [this.handle, Array.isArray(facts) ? facts : [facts]],
      options,
    );
  }

  async update(id: string, changes: Partial<Omit<Fact, "id">>, options?: Abortable): Promise<void> {
    await this.connection.engine("kb.update", [this.handle, id, changes], options);
  }

  async remove(id: string, options?: Abortable): Promise<void> {
    await this.connection.engine("kb.remove", [this.handle, id], options);
  }

  /** All facts, or those of the subject with the name or alias `about`. Oldest first. */
  list(options: Abortable & { about?: string } = {}): Promise<(Fact & { id: string })[]> {
    return this.connection.engine("kb.list", [this.handle, options.about], options);
  }

  /** Duplicates, contradictions and facts that fail to fire. It runs the model on every fact. */
  check(
    options: Abortable & { onProgress?: (progress: LoadProgress) => void } = {},
  ): Promise<Problem[]> {
    return this.connection.call("checkKb", this.handle, options.signal, options.onProgress);
  }

  /** The text of a KB file, which `importFacts` and the command line read. */
  export(options?: Abortable): Promise<string> {
    return this.connection.engine("kb.export", [this.handle], options);
  }

  /** What is stored stays. */
  async dispose(): Promise<void> {
    await this.connection.engine("kb.dispose", [this.handle]);
  }
}
