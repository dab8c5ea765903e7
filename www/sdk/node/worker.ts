// A worker thread of Node or Deno: the service, or one of its engine's threads.

import { parentPort } from "node:worker_threads";
import { Service } from "../service/service.ts";
import { environment } from "./environment.ts";

// The engine looks for WebGPU only under this name, which Deno hides from Node's workers.
if (globalThis.navigator?.gpu) Object.assign(globalThis, { WorkerGlobalScope: class {} });

const service = new Service(environment, (message) => parentPort?.postMessage(message));
parentPort?.on("message", (message) => service.receive(message));
