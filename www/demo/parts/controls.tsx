import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";

export function FileButton(props: {
  label: string;
  isFolder?: boolean;
  onFiles(files: File[]): void;
}) {
  const input = useRef<HTMLInputElement>(null);
  function take({ currentTarget }: { currentTarget: HTMLInputElement }) {
    props.onFiles([...(currentTarget.files ?? [])]);
    currentTarget.value = "";
  }
  return (
    <>
      <button type="button" onClick={() => input.current?.click()}>
        {props.label}
      </button>
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={take}
        {...(props.isFolder && { webkitdirectory: true })}
      />
    </>
  );
}

/** Gives `onSubmit` each named field's text. */
export function Form(props: {
  class?: string;
  children: ComponentChildren;
  onSubmit(fields: Record<string, string | undefined>, form: HTMLFormElement): void;
}) {
  function submit(event: SubmitEvent & { currentTarget: HTMLFormElement }) {
    event.preventDefault();
    const fields = [...new FormData(event.currentTarget)].map(([name, value]) => [
      name,
      String(value),
    ]);
    props.onSubmit(Object.fromEntries(fields), event.currentTarget);
  }
  return (
    <form class={props.class ?? "row"} onSubmit={submit}>
      {props.children}
    </form>
  );
}

export function Maths({ children }: { children: ComponentChildren }) {
  return (
    <details>
      <summary>The maths</summary>
      {children}
    </details>
  );
}
