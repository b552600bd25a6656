import type { Resources, Size } from "./resources.js";

/** A configuration as it is in force: defaults filled in, units parsed, inheritance applied, every reference checked. */
export interface Config {
  clusters: Cluster[];
  localNodes: LocalNode[];
  limits: Limits;
  presets: Preset[];
  selectors: Selector[];
  /** Abstract classes are left out. */
  classes: SchedulingClass[];
  /** The name `*` stands for everyone else. */
  users: UserRule[];
  secrets: Secret[];
  dispatch: { maxTasksPerPass: number; maxCoresPerPass: number; maxReservationFailures: number };
  preemption: { enabled: boolean; minRuntimeSeconds: number };
}

export interface Cluster {
  name: string;
  /** The name, unless it is given. */
  id: string;
  version?: string;
  status: "UP" | "OUT_OF_SERVICE" | "TERMINATED";
  tags: string[];
  backend: AgentsBackend | FargateBackend | BatchBackend;
  volumes: Volume[];
}

export interface AgentsBackend {
  type: "agents";
  containers: boolean;
}

export interface FargateBackend {
  type: "fargate";
  spot: boolean;
  maxCpus: number;
  /** For groups that name none. */
  image: string;
  /** The ARN of a Secrets Manager secret with a private registry's login. */
  registryCredentials?: string;
}

export interface BatchBackend {
  type: "batch";
  jobQueue: string;
  maxCpus: number;
  /** The most that one attempt can be given. */
  largest: Resources;
  image: string;
  registryCredentials?: string;
}

export type Volume = { mountPath: string; readOnly: boolean } & ({ hostPath: string } | { efs: string });

/** What is left out is taken from the machine. */
export interface LocalNode extends Partial<Resources> {
  name: string;
  cluster: string;
  tags: string[];
}

export interface Limits {
  min: Partial<Size>;
  max: Partial<Size>;
}

export interface Preset {
  /** A regular expression for a group's whole name. */
  withName?: string;
  /** One of a group's labels must match this regular expression, or none may if it starts with `!`. */
  withLabel?: string;
  /** Group keys, as in a job file. */
  settings: Record<string, unknown>;
}

export type Selector =
  | { builtin: "most-free" | "random" }
  | { script: string; source: string; timeoutSeconds: number; properties: Record<string, unknown> };

export type Quota = Partial<Record<"cpus" | "memoryMiB" | "gpus" | "tasks", number>>;

export interface SchedulingClass {
  name: string;
  policy: "FAIR_SHARE" | "FIXED_SHARE" | "RESERVE";
  /** The lower is served first. */
  tier: number;
  weight: number;
  /** Whether this is its policy's default. */
  default: boolean;
  debug?: string;
  /** Absent means everyone. */
  users?: string[];
  /** Absent means every cluster. */
  clusters?: string[];
  quota: Quota;
  role?: string;
  initializationCap?: number;
  expandByDoubling: boolean;
}

export interface UserRule {
  name: string;
  class?: string;
  quota: Quota;
  /** Memory that the user may hold in classes that cannot be preempted. */
  allotmentMiB: number;
}

export type SecretSource = { arn: string } | { env: string } | { file: string };

export interface Secret {
  name: string;
  from: SecretSource;
  /** Absent means every class. */
  classes?: string[];
}

export interface StoredConfig {
  version: number;
  /** As it was written, with each script's source beside its name. */
  document: unknown;
  appliedBy: string;
  appliedAt: number;
  /** The digest of the document that the stack last deployed. If this one's differs, it was applied live. */
  deployed?: string;
}

/** Fargate and Batch are platforms: they start containers when they are asked to, and have no nodes of Drover's. */
export function isPlatform({ backend }: Cluster): boolean {
  return backend.type !== "agents";
}

export const DEFAULT_ALLOTMENT_MIB = 64 * 1024;

/** Merges quotas key by key. The first quota that gives a key wins. */
export function mergeQuotas(quotas: (Quota | undefined)[]): Quota {
  const given = quotas.toReversed().flatMap((quota) => Object.entries(quota ?? {}));
  return Object.fromEntries(given.filter(([, amount]) => amount !== undefined));
}
