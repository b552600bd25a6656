import { z } from "zod";
import { keysOf, openEnum } from "./api-version.js";

/** Clients of version 1 of the API throw on any other code, so this list never grows. */
export const VERSION_1_CODES = [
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
] as const;

/** Add a new code here, with the nearest code of version 1, which older callers get in its place. */
export const ADDED_CODES = {
  "job-isolated": "set-aside",
  "job-held": "held",
  "after-job": "dependency",
  license: "quota",
} as const satisfies Record<string, (typeof VERSION_1_CODES)[number]>;

/** A reason tells why a task is not running. The code is stable, and the sentences are for people. */
export const waitReasonSchema = z.object({
  code: openEnum(z.enum([...VERSION_1_CODES, ...keysOf(ADDED_CODES)])),
  numbers: z.record(z.string(), z.number()),
  message: z.string(),
  /** The remedy tells what would let the task start. */
  remedy: z.string(),
});
export type WaitReason = z.infer<typeof waitReasonSchema>;
