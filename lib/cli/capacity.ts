import type { ResponseOf } from "../model/routes.js";
import type { CommonFlags } from "./command.js";
import { noteIfPaused, withScheduler } from "./scheduler.js";

export function readCapacity(flags: CommonFlags): Promise<ResponseOf<"capacity">> {
  return withScheduler(flags, "look", async (scheduler) => {
    if (scheduler.kind === "empty")
      await (await import("./configure.js")).seedDefaultConfig(scheduler, flags);
    const capacity = await scheduler.client.call("capacity", {});
    if (capacity.shares.length > 0) noteIfPaused(scheduler, flags);
    return capacity;
  });
}
