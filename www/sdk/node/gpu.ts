// Lets the engine find a `GPU` object in Node, where it looks for a browser's.

/** The globals are put back as they were once `work` ends. */
export async function withGpu<T>(gpu: GPU, work: () => Promise<T>): Promise<T> {
  const found = {
    requestAdapter: async (options?: GPURequestAdapterOptions) => {
      const adapter = await gpu.requestAdapter(options);
      if (!adapter) return null;
      const requestDevice = adapter.requestDevice.bind(adapter);
      return define(withFeatureSet(adapter), "requestDevice", async (wanted: GPUDeviceDescriptor) =>
        withFeatureSet(await requestDevice(wanted)),
      );
    },
  };
  const shims = Object.entries({ Window: class {}, navigator: { gpu: found } });
  const before = shims.map(
    ([name]) => [name, Object.getOwnPropertyDescriptor(globalThis, name)] as const,
  );
  for (const [name, value] of shims) define(globalThis, name, value);
  try {
    return await work();
  } finally {
    for (const [name, descriptor] of before) {
      if (descriptor) Object.defineProperty(globalThis, name, descriptor);
      else Reflect.deleteProperty(globalThis, name);
    }
  }
}

/** Dawn's sets of features lack `values`. */
function withFeatureSet<T extends GPUAdapter | GPUDevice>(owner: T): T {
  return define(owner, "features", new Set(owner.features));
}

function define<T>(owner: T, name: string, value: unknown): T {
  return Object.defineProperty(owner, name, { value, configurable: true, writable: true });
}
