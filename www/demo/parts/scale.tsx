// One scale for every weight: a single hue that only grows stronger, which needs no colour vision.

export function heat(share: number) {
  const strength = Math.round(100 * Math.min(Math.max(share, 0), 1));
  return {
    background: `color-mix(in oklab, var(--hot) ${strength}%, var(--cold))`,
    color: strength > 60 ? "var(--on-hot)" : "inherit",
  };
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
}

export function ScaleLegend({ label, most }: { label: string; most: string }) {
  return (
    <p class="legend">
      {label}: 0 <span class="ramp" aria-hidden="true" /> {most}
    </p>
  );
}

export function Bar({ share }: { share: number }) {
  return (
    <span class="bar" aria-hidden="true">
      <span style={{ width: `${100 * Math.min(share, 1)}%` }} />
    </span>
  );
}

/** A token with its white space made visible. */
export function shown(token: string): string {
  return token.replaceAll("\n", "↵").trim() || "␣";
}
