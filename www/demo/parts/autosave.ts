// Saves a field's text when typing pauses, the field is left, or the page is closed.

const PAUSE_MS = 700;

type Typed = { currentTarget: { value: string } };

let pending: (() => void) | undefined;
let timer: ReturnType<typeof setTimeout> | undefined;

export function saveTyped() {
  const save = pending;
  pending = undefined;
  clearTimeout(timer);
  save?.();
}

/** The field's event handlers. */
export function autosave(save: (text: string) => void) {
  function onInput({ currentTarget: { value } }: Typed) {
    pending = () => save(value);
    clearTimeout(timer);
    timer = setTimeout(saveTyped, PAUSE_MS);
  }
  return { onInput, onBlur: saveTyped };
}

addEventListener("beforeunload", (event) => {
  // The write may not outlive the page, so the browser asks first.
  if (pending) event.preventDefault();
  saveTyped();
});
