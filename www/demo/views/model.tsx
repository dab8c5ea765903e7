import { useSignal } from "@preact/signals";
import { type Device, type Model, storage } from "weftlm";
import { FileButton, Form } from "../parts/controls.tsx";
import { percent } from "../parts/scale.tsx";
import { useWork } from "../parts/use-work.ts";
import { report } from "../state/notice.ts";
import { loading, loadModel, MODELS, model, modelName, unloadModel } from "../state/runtime.ts";

const OTHER = "other";
const named = new URLSearchParams(location.search).get("model");

export function ModelBar() {
  const { progress, stop } = loading.value ?? {};
  return (
    <section class="card model" aria-label="Model">
      {stop ? (
        <div class="row">
          <span role="status">
            Loading the model… {progress && percent(progress.done / progress.total)}
          </span>
          <progress aria-label="Loading" value={progress?.done} max={progress?.total} />
          <button type="button" onClick={stop}>
            Cancel
          </button>
        </div>
      ) : model.value ? (
        <Loaded model={model.value} />
      ) : (
        <Chooser />
      )}
    </section>
  );
}

function Loaded({ model: { info } }: { model: Model }) {
  const place = info.device.kind === "gpu" ? "the GPU" : "the processor";
  return (
    <div class="row">
      <p class="grow" role="status">
        <b>{modelName.value.split("/").findLast(Boolean)}</b> runs on {place}{" "}
        <span class="quiet">
          ({info.device.name}: {info.device.reason}).{" "}
          {info.storage === "none"
            ? "It is not kept in this browser."
            : "It is kept for your next visit."}
        </span>
      </p>
      <button type="button" onClick={unloadModel}>
        Change model
      </button>
    </div>
  );
}

function Chooser() {
  const choice = useSignal(named ? OTHER : (MODELS[0]?.name ?? OTHER));
  const [device, clearings] = [useSignal<Device>("auto"), useSignal(0)];
  const { value: stored = [] } = useWork(() => storage().list(), [clearings.value]);
  const megabytes = Math.round(stored.reduce((sum, { bytes }) => sum + bytes, 0) / 1e6);
  const preset = MODELS.find(({ name }) => name === choice.value);
  const isStored =
    preset && stored.some(({ kind, name }) => kind === "model" && name.includes(preset.name));
  const size = isStored ? " (already here)" : preset ? ` (${preset.megabytes} MB download)` : "";
  const memory = (navigator as { deviceMemory?: number }).deviceMemory ?? Number.POSITIVE_INFINITY;
  const load = (name: string) => loadModel(name, name, device.value);
  return (
    <Form onSubmit={({ name }) => load(preset?.name ?? name?.trim() ?? "")}>
      <select
        aria-label="Model"
        value={choice}
        onChange={(event) => (choice.value = event.currentTarget.value)}
      >
        {MODELS.map(({ name, label }) => (
          <option key={name} value={name}>
            {label}
          </option>
        ))}
        <option value={OTHER}>Another, by name or URL</option>
      </select>
      {!preset && (
        <input
          name="name"
          class="grow"
          aria-label="Name or URL"
          required
          defaultValue={named ?? ""}
          placeholder="owner/name"
        />
      )}
      <select
        aria-label="Device"
        value={device}
        onChange={(event) => (device.value = event.currentTarget.value as Device)}
      >
        <option value="auto">Best device</option>
        <option value="gpu">GPU</option>
        <option value="cpu">Processor</option>
      </select>
      <button type="submit" class="primary">
        Load{size}
      </button>
      <FileButton
        label="Open a local model"
        onFiles={(files) => files[0] && loadModel(files, files[0].name, device.value)}
      />
      {megabytes > 0 && (
        <button
          type="button"
          onClick={() =>
            storage()
              .clear()
              .then(() => clearings.value++, report)
          }
        >
          Free {megabytes} MB of models and blocks
        </button>
      )}
      {!navigator.gpu && (
        <p class="quiet">
          This browser has no WebGPU, so the model will run on the processor, which is slower.
        </p>
      )}
      {preset && preset.megabytes > memory * 250 && (
        <p class="quiet">This device may have too little memory for that model.</p>
      )}
    </Form>
  );
}
