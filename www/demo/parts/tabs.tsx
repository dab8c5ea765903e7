import { useSignal } from "@preact/signals";
import type { FunctionComponent } from "preact";

const STEPS: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1 };

export function Tabs({ tabs }: { tabs: Record<string, FunctionComponent> }) {
  const open = useSignal(0);
  const [names, Panel] = [Object.keys(tabs), Object.values(tabs)[open.value] as FunctionComponent];
  function move({ key, currentTarget }: KeyboardEvent & { currentTarget: HTMLElement }) {
    if (!(key in STEPS)) return;
    open.value = (open.value + (STEPS[key] ?? 0) + names.length) % names.length;
    currentTarget.querySelectorAll("button")[open.value]?.focus();
  }
  return (
    <>
      <div role="tablist" onKeyDown={move}>
        {names.map((name, at) => (
          <button
            key={name}
            type="button"
            role="tab"
            aria-selected={at === open.value}
            tabIndex={at === open.value ? 0 : -1}
            onClick={() => (open.value = at)}
          >
            {name}
          </button>
        ))}
      </div>
      <div role="tabpanel" aria-label={names[open.value]}>
        <Panel />
      </div>
    </>
  );
}
