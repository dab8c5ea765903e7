// The graph, the question and the streamed answer.

import { type Graph, type Model, WeftlmError } from "weftlm";
import exampleGraph from "../../examples/graph.json?raw";
import { describeError, element, onSubmit } from "./dom.ts";
import { hideReport, showReport } from "./report.ts";

const graph = element("graph", HTMLTextAreaElement);
const question = element("question", HTMLInputElement);
const askButton = element("ask", HTMLButtonElement);
const stopButton = element("stop", HTMLButtonElement);
const status = element("ask-status", HTMLElement);
const failure = element("ask-error", HTMLElement);
const answer = element("answer", HTMLElement);

let model: Model | undefined;
let running: AbortController | undefined;

export function startAskForm() {
  graph.value = exampleGraph;
  stopButton.addEventListener("click", () => running?.abort());
  onSubmit("ask-form", () => model && ask(model));
}

export function setModel(loaded: Model | undefined) {
  running?.abort();
  model = loaded;
  status.textContent = model ? "" : "Load a model to ask.";
  updateButtons();
}

function updateButtons() {
  askButton.disabled = !model || running !== undefined;
  stopButton.disabled = running === undefined;
}

async function ask(model: Model) {
  running = new AbortController();
  const { signal } = running;
  updateButtons();
  hideReport();
  answer.textContent = "";
  failure.textContent = "";
  status.textContent = "Reading…";
  try {
    const stream = model.stream(question.value, {
      graph: readGraph(),
      signal,
      onPrefill: showPrefill,
    });
    for await (const piece of stream) {
      status.textContent = "Answering…";
      answer.append(piece.text);
    }
    const result = await stream.answer;
    status.textContent =
      result.finishReason === "length" ? "Cut short at the token limit." : "Done.";
    showReport(result);
  } catch (error) {
    status.textContent = signal.aborted ? "Stopped." : "";
    failure.textContent = signal.aborted ? "" : describeError(error);
  } finally {
    running = undefined;
    updateButtons();
  }
}

function showPrefill({ done, total }: { done: number; total: number }) {
  status.textContent = `Reading: ${done} of ${total} tokens`;
}

/** The engine checks the graph's shape. */
function readGraph(): Graph | undefined {
  if (graph.value.trim() === "") return undefined;
  try {
    return JSON.parse(graph.value);
  } catch (error) {
    throw new WeftlmError("invalid_graph", `the graph is not JSON: ${(error as Error).message}`);
  }
}
