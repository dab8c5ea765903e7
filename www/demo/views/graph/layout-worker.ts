// Lays a graph out by forces, away from the page's thread.

import { forceCollide, forceLink, forceManyBody, forceSimulation, forceX, forceY } from "d3-force";

export interface Place {
  id: string;
  x?: number;
  y?: number;
}

export interface LayoutRequest {
  /** Those that have a place already start from it. */
  places: Place[];
  edges: { source: string; target: string }[];
}

const TICKS = 240;
const REPORT_MS = 400;

addEventListener("message", ({ data: { places, edges } }: MessageEvent<LayoutRequest>) => {
  const isNew = places.filter(({ x }) => x === undefined).length > places.length / 2;
  // A large graph gets fewer, bolder steps, and leaves the processor to the model sooner.
  const ticks = places.length > 1000 ? TICKS / 4 : TICKS;
  const simulation = forceSimulation(places)
    .force(
      "link",
      forceLink<Place, (typeof edges)[number]>(edges)
        .id(({ id }) => id)
        .distance(110),
    )
    .force("charge", forceManyBody().strength(-520).theta(1.2))
    .force("x", forceX().strength(0.045))
    .force("y", forceY().strength(0.11))
    .force("room", places.length > 1000 ? null : forceCollide(46))
    .alpha(isNew ? 1 : 0.1)
    .alphaDecay(1 - 0.001 ** (1 / ticks))
    .stop();
  let reported = performance.now();
  for (let tick = 1; tick <= ticks; tick++) {
    simulation.tick();
    if (tick < ticks && performance.now() - reported < REPORT_MS) continue;
    postMessage(places.map(({ id, x, y }) => ({ id, x, y })));
    reported = performance.now();
  }
});
