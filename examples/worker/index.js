// A Cloudflare Worker that answers `?q=...` from a few notes.

import { load } from "weftlm/edge";

const graph = {
  blocks: [
    { id: "lantern", text: "The Lantern project is led by Mara Voss." },
    { id: "mara", text: "Mara Voss lives in Tromsø." },
  ],
  edges: [{ source: "mara", target: "lantern" }],
};

/** @type {import("weftlm/edge").Model | undefined} An isolate has room for one. */
let model;
let isLoading = false;

/** @param {string} name */
async function loadOnce(name) {
  // A request cannot wait on another's promise, only on timers of its own.
  while (isLoading) await new Promise((resolve) => setTimeout(resolve, 50));
  isLoading = true;
  try {
    model ??= await load(name);
    return model;
  } finally {
    isLoading = false;
  }
}

export default {
  /**
   * @param {Request} request
   * @param {{ MODEL: string }} env
   * @param {{ waitUntil(work: Promise<unknown>): void }} context
   */
  async fetch(request, env, context) {
    const question = new URL(request.url).searchParams.get("q");
    if (!question) return new Response("Ask with ?q=...\n", { status: 400 });
    const answering = loadOnce(env.MODEL).then((it) => it.ask(question, { graph, maxTokens: 48 }));
    // Other requests queue behind this one, so it must not be dropped when its visitor leaves.
    context.waitUntil(answering);
    const { text, blocks } = await answering;
    return Response.json({ text, blocks });
  },
};
