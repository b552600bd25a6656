import { z } from "zod";

/** A reason tells why a task is not running. The code is stable, and the sentences are for people. */
export const waitReasonSchema = z.object({
  code: z.enum([
    "dependency",
    "no-cluster",
    "no-nodes",
    "no-room",
    "held",
    "share",
    "quota",
    "allotment",
    "max-running",
    "initialization-cap",
    "no-reservation",
    "set-aside",
    "preempting",
    "spare-capacity",
    "backing-off",
    "platform",
    "starting",
  ]),
  numbers: z.record(z.string(), z.number()),
  message: z.string(),
  /** The remedy tells what would let the task start. */
  remedy: z.string(),
});
export type WaitReason = z.infer<typeof waitReasonSchema>;
