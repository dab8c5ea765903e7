// The calls that the wasm engine takes.

import type * as core from "./types.ts";

/** Those of `bindings/engine/src/session.rs`. The first argument of a graph's or a KB's is its handle. */
export interface EngineCalls {
  info(): core.ModelInfo;
  vocabulary(): [tokenizer: string, endTokens: number[]];
  tokenize(text: string): number[];
  embed(texts: string[]): number[][];
  bench(options: core.BenchOptions): core.BenchReport;
  useStore(saves: boolean): null;
  start(request: core.Request, graph?: number, kb?: number): null;
  step(): core.Step;
  cancel(): null;
  "graph.create"(id: number, graph: core.Graph, splitter?: core.Splitter): null;
  "graph.replace"(id: number, graph: core.Graph): null;
  "graph.putBlock"(id: number, block: core.Block): null;
  "graph.removeBlock"(id: number, block: string): null;
  "graph.addEdge"(id: number, edge: core.Edge): null;
  "graph.removeEdge"(id: number, edge: core.Edge): null;
  "graph.search"(id: number, question: string, limit: number): core.Found[];
  "graph.index"(id: number, like: core.Request, from: number): core.IndexReport;
  "graph.preview"(id: number, request: core.Request): core.Preview;
  "graph.states"(id: number, like: core.Request): core.PartState[];
  "graph.export"(id: number): core.Graph;
  "graph.dispose"(id: number): null;
  "kb.load"(id: number, file?: string): null;
  "kb.add"(id: number, facts: core.Fact[]): string[];
  "kb.update"(id: number, fact: string, changes: Partial<core.Fact>): null;
  "kb.remove"(id: number, fact: string): null;
  "kb.list"(id: number, about?: string): (core.Fact & { id: string })[];
  "kb.overruled"(id: number): core.Problem[];
  "kb.check"(id: number, fact: string): core.Problem | null;
  "kb.export"(id: number): string;
  "kb.dispose"(id: number): null;
}
