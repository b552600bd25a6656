import { z } from "zod";
import { NODE_STATES } from "./load.js";
import { resourcesSchema } from "./resources.js";

export const nodeReportSchema = z.object({
  name: z.string(),
  cluster: z.string(),
  state: z.enum(NODE_STATES),
  /** It tells why the node is not up. */
  reason: z.string().optional(),
  tags: z.array(z.string()),
  /** The agent announced these when it joined. An agent of release 0.1.0 announces none. */
  capabilities: z.array(z.string()).optional(),
  capacity: resourcesSchema,
  booked: resourcesSchema,
  attempts: z.int(),
  reservation: z.object({ user: z.string(), class: z.string() }).optional(),
  seenAt: z.iso.datetime(),
});
export type NodeReport = z.infer<typeof nodeReportSchema>;

export const clusterReportSchema = z.object({
  name: z.string(),
  status: z.enum(["UP", "OUT_OF_SERVICE", "TERMINATED"]),
  draining: z.boolean(),
  backend: z.enum(["agents", "fargate", "batch"]),
  tags: z.array(z.string()),
  /** `nodes` and `capacity` leave out nodes that are down or draining, except for what still runs on the latter. */
  nodes: z.int(),
  capacity: resourcesSchema,
  booked: resourcesSchema,
  running: z.int(),
  /** A task that several clusters could take is counted for the first of them. */
  waiting: z.int(),
});
export type ClusterReport = z.infer<typeof clusterReportSchema>;

export const licenseReportSchema = z.object({ name: z.string(), total: z.int(), held: z.int() });
export type LicenseReport = z.infer<typeof licenseReportSchema>;

/** `share` and `due` are fractions of all capacity, by dominant resource. */
const shareSchema = z.object({
  name: z.string(),
  share: z.number(),
  due: z.number(),
  held: resourcesSchema,
  running: z.int(),
  waiting: z.int(),
});

/** The list holds the classes that have work, each with its users. */
export const sharesSchema = z.array(shareSchema.extend({ users: z.array(shareSchema) }));
export type Shares = z.infer<typeof sharesSchema>;

export const classesReportSchema = z.object({
  default: z.string().nullable(),
  defaultFixed: z.string().nullable(),
  defaultReserve: z.string().nullable(),
  reserveClasses: z.array(z.string()),
  classes: z.array(
    z.object({
      name: z.string(),
      policy: z.enum(["FAIR_SHARE", "FIXED_SHARE", "RESERVE"]),
      tier: z.number(),
      weight: z.number(),
      preemptable: z.boolean(),
      debugClass: z.string().nullable(),
    }),
  ),
});
export type ClassesReport = z.infer<typeof classesReportSchema>;

export const configReportSchema = z.object({
  /** It is 0 until a configuration has been applied. */
  version: z.int(),
  /** The document is as it was written, with each selector script's `source` beside its name. */
  document: z.unknown(),
  appliedBy: z.string().optional(),
  appliedAt: z.iso.datetime().optional(),
});

export const healthSchema = z.object({
  user: z.string(),
  now: z.iso.datetime(),
  sweptAt: z.iso.datetime().optional(),
  activeJobs: z.int(),
  isolatedJobs: z.array(z.object({ id: z.string(), reason: z.string() })).optional(),
  longestWaitSeconds: z.number(),
});
export type Health = z.infer<typeof healthSchema>;
