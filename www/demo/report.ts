// The tables under a finished answer.

import type { Answer, BlockRead } from "weftlm";
import { element } from "./dom.ts";

const report = element("report", HTMLElement);
const attentionRows = element("attention", HTMLTableSectionElement);
const usageRows = element("usage", HTMLTableSectionElement);

export function hideReport() {
  report.hidden = true;
}

export function showReport({ blocks, usage, timings }: Answer) {
  const ranked = blocks.toSorted((a, b) => b.attention - a.attention);
  attentionRows.replaceChildren(...ranked.map(attentionRow));
  usageRows.replaceChildren(
    row("Prompt tokens", `${usage.promptTokens}`),
    row("Tokens computed", `${usage.computedTokens}`),
    row("Tokens from the cache", `${usage.cachedTokens}`),
    row("Answer tokens", `${usage.completionTokens}`),
    row("First token", `${Math.round(timings.firstTokenMs)} ms`),
    row("Whole answer", `${Math.round(timings.totalMs)} ms`),
  );
  report.hidden = false;
}

function attentionRow({ id, attention }: BlockRead) {
  const bar = document.createElement("progress");
  bar.value = attention;
  bar.ariaHidden = "true";
  return row(id, `${(100 * attention).toFixed(1)}%`, bar);
}

function row(label: string, ...content: (string | Node)[]) {
  const heading = document.createElement("th");
  heading.scope = "row";
  heading.textContent = label;
  const tableRow = document.createElement("tr");
  tableRow.append(heading);
  tableRow.insertCell().append(...content);
  return tableRow;
}
