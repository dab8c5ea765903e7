// The form that picks and loads a model.

import { type Device, load, type Model, type ModelInfo, type Progress, type Quant } from "weftlm";
import { describeError, element, onSubmit } from "./dom.ts";

const name = element("model", HTMLInputElement);
const device = element("device", HTMLSelectElement);
const quant = element("quant", HTMLSelectElement);
const button = element("load", HTMLButtonElement);
const progress = element("load-progress", HTMLProgressElement);
const status = element("load-status", HTMLElement);
const failure = element("load-error", HTMLElement);

let model: Model | undefined;

export function startLoadForm(onChange: (model: Model | undefined) => void) {
  name.value = new URLSearchParams(location.search).get("model") ?? name.value;
  onSubmit("load-form", async () => {
    // The old model goes first, since a phone may not have the memory for two.
    onChange(undefined);
    await model?.dispose();
    model = await loadChosenModel();
    onChange(model);
  });
}

async function loadChosenModel(): Promise<Model | undefined> {
  button.disabled = true;
  progress.removeAttribute("value");
  progress.hidden = false;
  status.textContent = "Loading…";
  failure.textContent = "";
  try {
    const loaded = await load(name.value.trim(), {
      device: device.value as Device,
      quant: quant.value as Quant,
      onProgress: showProgress,
    });
    status.textContent = describeModel(loaded.info);
    return loaded;
  } catch (error) {
    status.textContent = "No model is loaded.";
    failure.textContent = describeError(error);
    return undefined;
  } finally {
    button.disabled = false;
    progress.hidden = true;
  }
}

function showProgress({ phase, done, total }: Progress) {
  if (phase !== "load") return;
  progress.max = total;
  progress.value = done;
  status.textContent = `Loading: ${Math.floor((100 * done) / total)}%`;
}

function describeModel({ device, layers, window, weightBytes }: ModelInfo): string {
  const backend = `Running on the ${device.kind.toUpperCase()} (${device.name}): ${device.reason}.`;
  const megabytes = Math.round(weightBytes / 1e6);
  return `${backend} ${layers} layers, ${megabytes} MB of weights, a window of ${window} tokens.`;
}
