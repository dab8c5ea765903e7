// Which blocks attend to which, and where each sits, under each layout.

import { useSignal } from "@preact/signals";
import type { Positions, Preview } from "weftlm";
import { Maths } from "../parts/controls.tsx";
import { percent } from "../parts/scale.tsx";
import { useWork } from "../parts/use-work.ts";
import { topic } from "../state/conversation.ts";
import { live, revision } from "../state/runtime.ts";

const BUDGET = 2048;
const LAYOUTS: Record<Positions, string> = {
  packed:
    "End to end, with the blocks that bear on the question most placed last. Answers here use this.",
  shared:
    "Blocks without sources share one range, and all others the next. It saves window, but models that were not tuned for it answer badly.",
  distance: "One range for each depth in the graph. It has the same drawback.",
  sequential:
    "A plain prompt. Each block reads all before it, so a new order means encoding again.",
};

/** A stretch of the tokens, laid end to end as the mask's rows and columns are. */
interface Stretch {
  name: string;
  offset: number;
  length: number;
  position: number;
  isBlock: boolean;
  /** The offset and length of each stretch that it attends to in full. */
  reads: [number, number][];
}

function stretchesOf({ prefixLength, parts, questionStart, questionLength }: Preview): Stretch[] {
  const all: Stretch[] = [
    { name: "Prefix", offset: 0, length: prefixLength, position: 0, isBlock: false, reads: [] },
  ];
  let offset = prefixLength;
  for (const { id, length, start } of parts) {
    all.push({
      name: id,
      offset,
      length,
      position: start,
      isBlock: true,
      reads: [[0, prefixLength]],
    });
    offset += length;
  }
  const firstOf = (id: string) => all.find(({ name, isBlock }) => isBlock && name === id);
  for (const [at, { sources }] of parts.entries()) {
    const seen = new Map<string, number>();
    for (const { id, length } of sources) {
      const source = firstOf(id);
      if (source) all[at + 1]?.reads.push([source.offset + (seen.get(id) ?? 0), length]);
      seen.set(id, (seen.get(id) ?? 0) + length);
    }
  }
  return [
    ...all,
    {
      name: "Question",
      offset,
      length: questionLength,
      position: questionStart,
      isBlock: false,
      reads: [[0, offset]],
    },
  ];
}

/** Of the query-key pairs that a plain prompt of these tokens has. */
function skippedShare({ prefixLength, parts, questionLength }: Preview): number {
  const causal = (length: number) => (length * (length + 1)) / 2;
  const inBlocks = parts.reduce((sum, { length }) => sum + length, 0);
  const pairs = parts.reduce(
    (sum, { length, sources }) =>
      sum + causal(length) + length * sources.reduce((read, it) => read + it.length, 0),
    0,
  );
  return (causal(inBlocks) - pairs) / causal(prefixLength + inBlocks + questionLength);
}

export function MaskView() {
  const positions = useSignal<Positions>("packed");
  const { value: preview, error } = useWork(
    (signal) =>
      live.value?.preview({
        question: topic.value,
        positions: positions.value,
        budget: BUDGET,
        signal,
      }),
    [live.value, revision.value, topic.value, positions.value],
  );
  const stretches = preview ? stretchesOf(preview) : [];
  return (
    <>
      <p class="lead">
        A block attends only to the prefix, its sources and itself. So it is encoded once, and can
        then be put anywhere.
      </p>
      <fieldset class="row">
        <legend>Positions</legend>
        {(Object.keys(LAYOUTS) as Positions[]).map((name) => (
          <label key={name}>
            <input
              type="radio"
              name="positions"
              checked={name === positions.value}
              onChange={() => (positions.value = name)}
            />{" "}
            {name}
          </label>
        ))}
        <span class="quiet">{LAYOUTS[positions.value]}</span>
      </fieldset>
      {preview ? (
        <div class="columns">
          <div>
            <h3>
              The mask: {percent(skippedShare(preview))} of a plain prompt's attention is skipped
            </h3>
            <Mask stretches={stretches} />
          </div>
          <Places stretches={stretches} />
        </div>
      ) : (
        <p class="quiet">
          {error ??
            (live.value ? "Laying out…" : "Load a model to see this: the sizes are in its tokens.")}
        </p>
      )}
      <Maths>
        <p>
          Keys are stored rotated to their positions within their own block. Rotary attention
          depends only on the distance between a query and a key, so a reader turns its own query by
          the block's offset, and nothing is copied. The skipped share counts pairs of tokens within
          one round; a source's opening is also encoded once for its readers.
        </p>
      </Maths>
    </>
  );
}

function Mask({ stretches }: { stretches: Stretch[] }) {
  const size = stretches.reduce((sum, { length }) => sum + length, 0);
  const margin = size * 0.3;
  return (
    <>
      <svg
        class="mask"
        viewBox={`${-margin} 0 ${size + margin} ${size}`}
        role="img"
        aria-label="The attention mask, with a row and a column for each token"
      >
        <path class="skipped" d={`M0 0V${size}H${size}Z`} />
        {stretches.map(({ name, offset, length, reads, isBlock }) => (
          <g key={offset} class={isBlock ? "block" : "other"}>
            <title>{name}</title>
            <path d={`M${offset} ${offset}v${length}h${length}Z`} />
            {reads.map(([x, width], at) => (
              <rect
                key={at}
                class={isBlock && at > 0 ? "source" : "other"}
                x={x}
                y={offset}
                width={width}
                height={length}
              />
            ))}
            {length > size / 40 && (
              <text x={-size / 60} y={offset + length / 2} font-size={size / 32}>
                {name.length > 17 ? `${name.slice(0, 16)}…` : name}
              </text>
            )}
          </g>
        ))}
      </svg>
      <p class="legend">
        A row reads the columns of: <i class="swatch own" /> itself <i class="swatch source" /> its
        sources <i class="swatch other" /> the prefix, or for the question all{" "}
        <i class="swatch skipped" /> skipped
      </p>
    </>
  );
}

function Places({ stretches }: { stretches: Stretch[] }) {
  const [end, tokens] = [
    Math.max(...stretches.map((it) => it.position + it.length)),
    stretches.reduce((sum, it) => sum + it.length, 0),
  ];
  return (
    <div>
      <h3>
        Where they sit: {tokens} tokens in {end} positions
      </h3>
      <div class="places">
        {stretches.map(({ name, offset, position, length, isBlock }) => (
          <div key={offset}>
            <span>{name}</span>
            <span class="bar" aria-hidden="true">
              <span
                class={isBlock ? "own" : "other"}
                style={{
                  marginLeft: `${(100 * position) / tokens}%`,
                  width: `${(100 * length) / tokens}%`,
                }}
              />
            </span>
            <span class="quiet">
              {position}–{position + length - 1}
            </span>
          </div>
        ))}
      </div>
    </div>
  );
}
