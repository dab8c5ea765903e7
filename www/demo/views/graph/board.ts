// The graph's canvases: their layout, pan, zoom and clicks.

import { computed, effect, type ReadonlySignal, signal } from "@preact/signals";
import { select } from "d3-selection";
import { zoom, zoomIdentity } from "d3-zoom";
import { selectedBlock, states } from "../../state/blocks.ts";
import { attention, focus, stop } from "../../state/conversation.ts";
import { graph } from "../../state/workspace.ts";
import { drawActivity, drawStructure, onScreen, type Point, radiusOf, type Scene } from "./draw.ts";
import type { LayoutRequest } from "./layout-worker.ts";

const MARGIN = 56;
const PAN_KEYS: Record<string, [number, number]> = {
  ArrowLeft: [1, 0],
  ArrowRight: [-1, 0],
  ArrowUp: [0, 1],
  ArrowDown: [0, -1],
};

export interface Board {
  showAll(): void;
  zoomBy(factor: number): void;
  show(id: string): void;
  dispose(): void;
}

export function createBoard(
  frame: HTMLElement,
  found: ReadonlySignal<Set<string> | undefined>,
  onClick: (id: string | undefined) => void,
): Board {
  const [below, above] = [...frame.querySelectorAll("canvas")] as [
    HTMLCanvasElement,
    HTMLCanvasElement,
  ];
  const scene = signal<Scene>({ places: new Map(), transform: zoomIdentity, width: 0, height: 0 });
  const update = (changes: Partial<Scene>) => (scene.value = { ...scene.peek(), ...changes });
  let followsLayout = true;
  const zoomer = zoom<HTMLElement, unknown>()
    .scaleExtent([0.005, 4])
    .on("zoom", ({ transform, sourceEvent }) => {
      followsLayout &&= !sourceEvent;
      update({ transform });
    });
  const area = select(frame).call(zoomer);

  function centre({ x, y }: Point, scale: number) {
    const { width, height } = scene.peek();
    zoomer.transform(
      area,
      zoomIdentity
        .translate(width / 2, height / 2)
        .scale(scale)
        .translate(-x, -y),
    );
  }

  function showAll() {
    followsLayout = true;
    const { places, width, height } = scene.peek();
    if (places.size === 0 || width === 0) return;
    const [left, right, top, bottom] = (["x", "y"] as const).flatMap((axis) => {
      const sorted = Float64Array.from(places.values(), (place) => place[axis]).sort();
      return [sorted[0], sorted.at(-1)];
    }) as [number, number, number, number];
    const scale = Math.min(
      1.3,
      (width - 2 * MARGIN) / (right - left),
      (height - 1.5 * MARGIN) / (bottom - top),
    );
    centre({ x: (left + right) / 2, y: (top + bottom) / 2 }, scale);
  }

  function zoomBy(factor: number) {
    followsLayout = false;
    zoomer.scaleBy(area, factor);
  }

  frame.onclick = ({ offsetX, offsetY }) => {
    const now = scene.peek();
    let [nearest, reach]: [string | undefined, number] = [undefined, radiusOf(now) + 12];
    for (const id of now.places.keys()) {
      const { x, y } = onScreen(now, id) as Point;
      const distance = Math.hypot(x - offsetX, y - offsetY);
      if (distance < reach) [nearest, reach] = [id, distance];
    }
    onClick(nearest);
  };
  frame.onkeydown = (event) => {
    const [pan, { k }] = [PAN_KEYS[event.key], scene.peek().transform];
    if (!pan) return;
    event.preventDefault();
    zoomer.translateBy(area, (40 * pan[0]) / k, (40 * pan[1]) / k);
  };
  const resizes = new ResizeObserver(() => {
    update({ width: frame.clientWidth, height: frame.clientHeight });
    if (followsLayout) showAll();
  });
  resizes.observe(frame);
  const theme = matchMedia("(prefers-color-scheme: dark)");
  theme.onchange = () => update({});

  // A change of text alone moves nothing.
  const shape = computed(() =>
    JSON.stringify([graph.value.blocks.map(({ id }) => id), graph.value.edges]),
  );
  const read = computed(
    () =>
      focus.value.turn?.preview?.parts.flatMap(({ id: target, sources }) =>
        sources.map(({ id: source }) => ({ source, target })),
      ) ?? [],
  );
  const isStill = matchMedia("(prefers-reduced-motion)").matches;
  const effects = [
    effect(() => {
      const [ids, edges]: [string[], LayoutRequest["edges"]] = JSON.parse(shape.value);
      const worker = new Worker(new URL("./layout-worker.ts", import.meta.url), { type: "module" });
      worker.onmessage = ({ data }: MessageEvent<(Point & { id: string })[]>) => {
        update({ places: new Map(data.map(({ id, x, y }) => [id, { x, y }])) });
        if (followsLayout) showAll();
      };
      worker.postMessage({
        places: ids.map((id) => ({ id, ...scene.peek().places.get(id) })),
        edges,
      } satisfies LayoutRequest);
      return () => worker.terminate();
    }),
    onFrame(() => {
      const [now, structure] = [
        scene.value,
        { edges: graph.value.edges, states: states.value, found: found.value },
      ];
      return () => drawStructure(below, now, structure);
    }),
    onFrame(() => {
      const phase = stop.value && !isStill ? focus.value.index * 2 : 0;
      const [now, activity] = [
        scene.value,
        { attention: attention.value, read: read.value, selected: selectedBlock.value, phase },
      ];
      return () => drawActivity(above, now, activity);
    }),
  ];

  return {
    showAll,
    zoomBy,
    show(id) {
      const { places, transform } = scene.peek();
      const place = places.get(id);
      if (!place || places.size < 50) return;
      followsLayout = false;
      centre(place, Math.max(transform.k, 0.6));
    },
    dispose() {
      resizes.disconnect();
      theme.onchange = null;
      for (const dispose of effects) dispose();
    },
  };
}

/** `prepare` reads signals. What it returns runs at most once a frame. */
function onFrame(prepare: () => () => void): () => void {
  return effect(() => {
    const frame = requestAnimationFrame(prepare());
    return () => cancelAnimationFrame(frame);
  });
}
