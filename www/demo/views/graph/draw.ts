// Draws a graph on two canvases: what changes with an edit, and what changes with every token.

import type { ZoomTransform } from "d3-zoom";
import type { Edge } from "weftlm";
import type { State } from "../../state/blocks.ts";

export type Point = { x: number; y: number };

export interface Scene {
  places: Map<string, Point>;
  transform: ZoomTransform;
  width: number;
  height: number;
}

export interface Structure {
  edges: Edge[];
  states: Map<string, State>;
  /** If a search is under way, what it finds. */
  found?: Set<string>;
}

export interface Activity {
  attention: Map<string, number>;
  /** The sources that the blocks being read were encoded with. */
  read: Edge[];
  selected?: string;
  /** How far the dashes have moved. */
  phase: number;
}

const MOST_LABELS = 60;
const MOST_ARROWS = 400;

/** With few blocks in view, each gets a size to click on. */
export function radiusOf({ transform }: Scene): number {
  return Math.max(1.5, Math.min(9, transform.k * 12));
}

export function onScreen({ places, transform }: Scene, id: string): Point | undefined {
  const place = places.get(id);
  return place && { x: transform.applyX(place.x), y: transform.applyY(place.y) };
}

function start(canvas: HTMLCanvasElement, { width, height }: Scene) {
  const [context, style] = [
    canvas.getContext("2d") as CanvasRenderingContext2D,
    getComputedStyle(canvas),
  ];
  const size = [width, height].map((length) => Math.round(length * devicePixelRatio));
  if (canvas.width !== size[0] || canvas.height !== size[1])
    [canvas.width = 0, canvas.height = 0] = size;
  context.reset();
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, {
    font: `12px ${style.fontFamily}`,
    textAlign: "center",
    lineJoin: "round",
  });
  return { context, colour: (name: string) => style.getPropertyValue(`--${name}`) };
}

function circle(path: CanvasPath, { x, y }: Point, radius: number) {
  path.moveTo(x + radius, y);
  path.arc(x, y, radius, 0, 2 * Math.PI);
}

/** From rim to rim. Only if `heads` is given does it get an arrow. */
function link(scene: Scene, { source, target }: Edge, lines: CanvasPath, heads?: CanvasPath) {
  const [from, to] = [onScreen(scene, source), onScreen(scene, target)];
  if (!from || !to) return;
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  const [x, y, gap] = [(to.x - from.x) / length, (to.y - from.y) / length, radiusOf(scene) + 2];
  const tip = { x: to.x - x * gap, y: to.y - y * gap };
  lines.moveTo(from.x + x * gap, from.y + y * gap);
  lines.lineTo(tip.x, tip.y);
  heads?.moveTo(tip.x, tip.y);
  heads?.lineTo(tip.x - 9 * x + 4 * y, tip.y - 9 * y - 4 * x);
  heads?.lineTo(tip.x - 9 * x - 4 * y, tip.y - 9 * y + 4 * x);
}

/** Below each block, or above it where another label is in the way. */
function drawLabels(
  context: CanvasRenderingContext2D,
  named: [string, { x: number; y: number }][],
  radius: number,
) {
  const placed: { x: number; y: number; width: number }[] = [];
  for (const [id, { x, y }] of named) {
    const text = id.length > 24 ? `${id.slice(0, 23)}…` : id;
    const { width } = context.measureText(text);
    const isFree = (line: number) =>
      placed.every(
        (it) => Math.abs(it.y - line) > 13 || 2 * Math.abs(it.x - x) > it.width + width + 6,
      );
    const [below, above] = [y + radius + 15, y - radius - 6];
    const line = isFree(below) || !isFree(above) ? below : above;
    placed.push({ x, y: line, width });
    context.strokeText(text, x, line);
    context.fillText(text, x, line);
  }
}

export function drawStructure(
  canvas: HTMLCanvasElement,
  scene: Scene,
  { edges, states, found }: Structure,
) {
  const [{ context, colour }, radius] = [start(canvas, scene), radiusOf(scene)];
  const visible = new Map<string, Point>();
  for (const id of scene.places.keys()) {
    const point = onScreen(scene, id);
    if (
      point &&
      point.x > -40 &&
      point.x < scene.width + 40 &&
      point.y > -20 &&
      point.y < scene.height + 20
    )
      visible.set(id, point);
  }
  const shown = edges.filter(({ source, target }) => visible.has(source) || visible.has(target));
  const [lines, heads] = [new Path2D(), new Path2D()];
  for (const edge of shown)
    link(scene, edge, lines, shown.length < MOST_ARROWS ? heads : undefined);
  // Lines thinner than a pixel are far quicker to draw.
  Object.assign(context, {
    strokeStyle: colour("edge"),
    fillStyle: colour("edge"),
    lineWidth: shown.length < MOST_ARROWS ? 1.2 : 0.3,
  });
  context.stroke(lines);
  context.fill(heads);

  // Shape tells the states apart as well as colour does.
  const colours = Object.fromEntries(
    ["blank", "cached", "fresh", "stale", "card"].map((name) => [name, colour(name)]),
  );
  for (const [id, point] of visible) {
    const state = states.get(id) ?? "blank";
    context.globalAlpha = found && !found.has(id) ? 0.15 : 1;
    context.fillStyle = colours[state] ?? "";
    if (radius < 3 || state === "stale") {
      context.fillRect(point.x - radius, point.y - radius, 2 * radius, 2 * radius);
      continue;
    }
    context.beginPath();
    circle(context, point, radius);
    if (state !== "cached") circle(context, point, radius * (state === "blank" ? 0.78 : 0.35));
    context.fill("evenodd");
  }
  context.globalAlpha = 1;
  const named = [...visible].filter(([id]) => !found || found.has(id));
  if (named.length > MOST_LABELS) return;
  Object.assign(context, { strokeStyle: colour("card"), fillStyle: colour("ink"), lineWidth: 4 });
  drawLabels(context, named, radius);
}

export function drawActivity(
  canvas: HTMLCanvasElement,
  scene: Scene,
  { attention, read, selected, phase }: Activity,
) {
  const [{ context, colour }, radius] = [start(canvas, scene), radiusOf(scene)];
  const most = Math.max(...attention.values());
  const strength = (id: string) => (attention.get(id) ?? 0) / most || 0;
  Object.assign(context, {
    strokeStyle: colour("hot"),
    fillStyle: colour("hot"),
    lineDashOffset: -phase,
    lineCap: "round",
  });
  context.setLineDash([2, 8]);
  for (const edge of read.filter(({ target }) => strength(target) > 0.15)) {
    context.beginPath();
    link(scene, edge, context);
    Object.assign(context, {
      lineWidth: 1 + 3 * strength(edge.target),
      globalAlpha: 0.3 + 0.7 * strength(edge.target),
    });
    context.stroke();
  }
  context.setLineDash([]);
  for (const id of attention.keys()) {
    const point = onScreen(scene, id);
    if (!point) continue;
    context.beginPath();
    circle(context, point, radius + 3 + 24 * Math.sqrt(strength(id)));
    circle(context, point, radius + 1);
    context.globalAlpha = 0.12 + 0.3 * strength(id);
    context.fill("evenodd");
  }
  const point = selected === undefined ? undefined : onScreen(scene, selected);
  if (!point) return;
  context.beginPath();
  circle(context, point, radius + 4);
  Object.assign(context, { strokeStyle: colour("ink"), lineWidth: 2, globalAlpha: 1 });
  context.stroke();
}
