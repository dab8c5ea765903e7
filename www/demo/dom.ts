import { WeftlmError } from "weftlm";

export function element<Type extends HTMLElement>(id: string, type: new () => Type): Type {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} with the id ${id}`);
  return found;
}

export function onSubmit(formId: string, handle: () => void) {
  element(formId, HTMLFormElement).addEventListener("submit", (event) => {
    event.preventDefault();
    handle();
  });
}

export function describeError(error: unknown): string {
  return error instanceof WeftlmError ? `${error.message} (${error.code})` : String(error);
}
