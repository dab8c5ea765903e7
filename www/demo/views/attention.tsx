// Where an answer looked: at blocks, then by layer and head, then at words.

import { useSignal } from "@preact/signals";
import type { Heads } from "weftlm";
import { Maths } from "../parts/controls.tsx";
import { Bar, heat, percent, ScaleLegend, shown } from "../parts/scale.tsx";
import { useWork } from "../parts/use-work.ts";
import { attention, focus, picked, stop } from "../state/conversation.ts";
import { model, revision } from "../state/runtime.ts";

const ALL = -1;
const LISTED_BLOCKS = 12;

export function AttentionView() {
  const chosen = useSignal("");
  const { turn, index, token } = focus.value;
  const isCurrent = turn?.revision === revision.value;
  const wanted = picked.value && isCurrent && !stop.value ? turn?.request : undefined;
  // Answers are repeatable, so the model writes this one again as far as the token.
  const detail = useWork(
    (signal) =>
      wanted && model.value?.run({ ...wanted, headsOf: index, maxTokens: index + 1, signal }),
    [wanted, wanted && index],
  );
  const shares = [...attention.value].sort(([, a], [, b]) => b - a).slice(0, LISTED_BLOCKS);
  const [[best, most] = ["", 0]] = shares;
  const block = attention.value.has(chosen.value) ? chosen.value : best;
  return (
    <>
      <p class="lead">
        Attention shows where the model looked. That is not proof of why it answered as it did.
      </p>
      {shares.length === 0 ? (
        <p class="quiet">Ask a question, then select a word of its answer.</p>
      ) : (
        <div class="columns">
          <div>
            <h3>
              {picked.value || stop.value
                ? `Blocks, as it wrote “${shown(token?.token ?? "")}”`
                : "Blocks, over the whole answer"}
            </h3>
            <div class="shares">
              {shares.map(([id, share]) => (
                <button
                  key={id}
                  type="button"
                  aria-pressed={id === block}
                  onClick={() => (chosen.value = id)}
                >
                  <span>{id}</span> <Bar share={share / most} /> <span>{percent(share)}</span>
                </button>
              ))}
            </div>
            <p class="quiet">
              Shares of all attention. The rest goes to the question, the answer so far, and the
              prompt's first token, where idle heads rest.
            </p>
          </div>
          {detail.value?.heads ? (
            <HeadsView heads={detail.value.heads} block={block} />
          ) : (
            <p class="quiet">
              {detail.error ??
                (detail.isBusy
                  ? "Tracing…"
                  : isCurrent
                    ? "Select a word of the answer to see its layers, heads and words."
                    : "The notes, facts or model have changed. Ask again to see layers and heads.")}
            </p>
          )}
        </div>
      )}
      <Maths>
        <p>
          In each layer and head, a token's query <var>q</var> meets the key <var>k</var> of each
          token that it may see: <code>weight = softmax(q·k / √d + bias)</code>. The bias is 0 for
          the blocks that a search ranks best for the question, and down to −2 for the others. A
          block's share is the sum over its tokens, averaged over layers and heads.
        </p>
      </Maths>
    </>
  );
}

function HeadsView({ heads: { texts, attention }, block }: { heads: Heads; block: string }) {
  const [layer, head] = [useSignal(ALL), useSignal(ALL)];
  const keys = texts.flatMap(({ block, tokens }) => tokens.map((token) => ({ block, token })));
  const own = keys.flatMap((key, at) => (key.block === block ? [{ ...key, at }] : []));
  const sums = attention.map((heads) =>
    heads.map((weights) => own.reduce((sum, { at }) => sum + (weights[at] ?? 0), 0)),
  );
  const isIn = (choice: number, at: number) => choice === ALL || choice === at;
  const rows = attention
    .filter((_, at) => isIn(layer.value, at))
    .flatMap((heads) => heads.filter((_, at) => isIn(head.value, at)));
  const weights = own.map(
    ({ at }) => rows.reduce((sum, row) => sum + (row[at] ?? 0), 0) / rows.length,
  );
  const [mostByHead, mostByWord] = [Math.max(...sums.flat()), Math.max(...weights)];
  return (
    <div>
      <h3>“{block}”, by layer (across) and head (down)</h3>
      <div
        class="heads"
        aria-hidden="true"
        style={{ gridTemplateRows: `repeat(${sums[0]?.length}, 1fr)` }}
      >
        {sums.flatMap((heads, across) =>
          heads.map((sum, down) => (
            // biome-ignore lint/a11y: The two lists below make the same choice from the keyboard.
            <span
              key={`${across} ${down}`}
              class={across === layer.value && down === head.value ? "chosen" : ""}
              style={heat(sum / mostByHead)}
              title={`Layer ${across}, head ${down}: ${percent(sum)}`}
              onClick={() => ([layer.value, head.value] = [across, down])}
            />
          )),
        )}
      </div>
      <ScaleLegend label="A head's attention on the block" most={percent(mostByHead)} />
      <div class="row">
        <h3 class="grow">Its words</h3>
        {[
          { name: "Layer", choice: layer, count: sums.length },
          { name: "Head", choice: head, count: sums[0]?.length ?? 0 },
        ].map(({ name, choice, count }) => (
          <select
            key={name}
            aria-label={name}
            value={choice}
            onChange={(event) => (choice.value = Number(event.currentTarget.value))}
          >
            <option value={ALL}>All {name.toLowerCase()}s</option>
            {Array.from({ length: count }, (_, at) => (
              <option key={at} value={at}>
                {name} {at}
              </option>
            ))}
          </select>
        ))}
      </div>
      <p class="words">
        {own.map(({ token, at }, place) => (
          <span
            key={at}
            style={heat((weights[place] ?? 0) / mostByWord)}
            title={percent(weights[place] ?? 0)}
          >
            {place === own.length - 1 ? token.trimEnd() : token}
          </span>
        ))}
      </p>
      <ScaleLegend
        label={`Attention on a word, most on “${shown(own[weights.indexOf(mostByWord)]?.token ?? "")}”`}
        most={percent(mostByWord)}
      />
    </div>
  );
}
