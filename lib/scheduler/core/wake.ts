import type { Services } from "./services.js";

/** Comes after any write that the dispatcher should see. A dispatcher at work makes one more pass for it. */
export async function wakeDispatcher(services: Services): Promise<void> {
  const { mustInvoke } = await services.store.lease.markDirty(services.now());
  if (mustInvoke) await services.invokeDispatcher();
}
