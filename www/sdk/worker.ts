// A browser's worker: the service, or one of its engine's threads.

import { Service } from "./service/service.ts";
import { openOpfs } from "./storage/opfs.ts";

const wakeUp = new MessageChannel();

const service = new Service(
  {
    cores: crossOriginIsolated ? navigator.hardwareConcurrency : 1,
    // A timer would be clamped to 4 ms.
    nextTask: () =>
      new Promise((resolve) => {
        wakeUp.port1.onmessage = resolve;
        wakeUp.port2.postMessage(null);
      }),
    openStorage: openOpfs,
    savesBlocksByDefault: true,
  },
  (message) => postMessage(message),
);

addEventListener("message", ({ data }) => service.receive(data));
// A trap within the engine's own promises ends up here.
addEventListener("unhandledrejection", ({ reason }) => reportError(reason));
