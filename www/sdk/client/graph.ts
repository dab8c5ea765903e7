// A graph that lives beside a model.

import type { BlockState, GraphHandle } from "../protocol.ts";
import type {
  Block,
  Edge,
  Found,
  Graph,
  IndexProgress,
  IndexReport,
  Preview,
  Request,
} from "../types.ts";
import type { Abortable, Connection } from "./connection.ts";

/** Questions find what was indexed only if they are given the same of these fields. */
export interface IndexOptions extends Pick<Request, "system" | "hops" | "maxSources">, Abortable {
  onProgress?: (progress: IndexProgress) => void;
}

/** Only what an edit touches is encoded again. An edit that fails changes nothing. */
export class LiveGraph {
  /** @internal */
  readonly connection: Connection;
  /** @internal */
  readonly handle: GraphHandle;

  constructor(connection: Connection, handle: GraphHandle) {
    this.connection = connection;
    this.handle = handle;
  }

  /** Adds a block, or changes the one with its id and keeps that one's edges. */
  async putBlock(block: Block, options?: Abortable): Promise<void> {
    await this.connection.engine("graph.putBlock", [this.handle.id, block], options);
  }

  /** Its edges go with it. */
  async removeBlock(id: string, options?: Abortable): Promise<void> {
    await this.connection.engine("graph.removeBlock", [this.handle.id, id], options);
  }

  async addEdge(edge: Edge, options?: Abortable): Promise<void> {
    await this.connection.engine("graph.addEdge", [this.handle.id, edge], options);
  }

  async removeEdge(edge: Edge, options?: Abortable): Promise<void> {
    await this.connection.engine("graph.removeEdge", [this.handle.id, edge], options);
  }

  /** Takes `graph` as the whole content, keeping what is known of the blocks that are unchanged. */
  async replace(graph: Graph, options?: Abortable): Promise<void> {
    await this.connection.engine("graph.replace", [this.handle.id, graph], options);
  }

  /** The parts that bear on a question most, by its words. Default limit 10. */
  search(question: string, options: Abortable & { limit?: number } = {}): Promise<Found[]> {
    return this.connection.engine(
      "graph.search",
      [this.handle.id, question, options.limit ?? 10],
      options,
    );
  }

  /** Encodes and stores every block ahead of any question. All other calls go first. */
  index({
    signal,
    onProgress,
    ...like
  }: IndexOptions = {}): Promise<Pick<IndexReport, "parts" | "writtenBytes">> {
    return this.connection.call("index", { graph: this.handle, like }, signal, onProgress);
  }

  /** What a request would read, where each part would sit, and what it attends to. Nothing is run. */
  preview({ signal, ...request }: Omit<Request, "graph" | "facts"> & Abortable): Promise<Preview> {
    return this.connection.engine("graph.preview", [this.handle.id, request], { signal });
  }

  /** Which blocks a question would find already encoded. Empty blocks are left out. */
  states({ signal, ...like }: Omit<IndexOptions, "onProgress"> = {}): Promise<BlockState[]> {
    return this.connection.call("states", { graph: this.handle, like }, signal);
  }

  export(options?: Abortable): Promise<Graph> {
    return this.connection.engine("graph.export", [this.handle.id], options);
  }

  async dispose(): Promise<void> {
    await this.connection.engine("graph.dispose", [this.handle.id]);
  }
}
