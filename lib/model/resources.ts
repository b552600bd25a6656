import { z } from "zod";
import { formatMiB, formatSeconds, plural } from "./units.js";

export const DIMENSIONS = ["cpus", "memoryMiB", "gpus", "diskMiB"] as const;

/** Describes what a node offers, or what attempts take of it. */
export const resourcesSchema = z.object({
  cpus: z.number().nonnegative(),
  memoryMiB: z.number().nonnegative(),
  gpus: z.int().nonnegative(),
  diskMiB: z.number().nonnegative(),
});
export type Resources = z.infer<typeof resourcesSchema>;

/** A size is what one attempt is given. Without `timeSeconds`, the attempt may run for ever. */
export const sizeSchema = resourcesSchema.extend({ timeSeconds: z.number().positive().optional() });
export type Size = z.infer<typeof sizeSchema>;

export const NOTHING: Resources = { cpus: 0, memoryMiB: 0, gpus: 0, diskMiB: 0 };

/** Cpus are counted in thousandths, so that fractions add up and return to exactly zero. */
export function roundCpus(cpus: number): number {
  return Math.round(cpus * 1000) / 1000;
}

export function plus(a: Resources, b: Resources, times = 1): Resources {
  return {
    cpus: roundCpus(a.cpus + b.cpus * times),
    memoryMiB: a.memoryMiB + b.memoryMiB * times,
    gpus: a.gpus + b.gpus * times,
    diskMiB: a.diskMiB + b.diskMiB * times,
  };
}

export function minus(a: Resources, b: Resources): Resources {
  return plus(a, b, -1);
}

export function total(all: readonly Resources[]): Resources {
  return all.reduce((sum, one) => plus(sum, one), NOTHING);
}

export function fits(size: Resources, available: Resources): boolean {
  return (
    size.cpus <= available.cpus &&
    size.memoryMiB <= available.memoryMiB &&
    size.gpus <= available.gpus &&
    size.diskMiB <= available.diskMiB
  );
}

export function describeAmount(dimension: keyof Resources | "tasks", amount: number): string {
  if (dimension === "memoryMiB") return formatMiB(amount);
  if (dimension === "diskMiB") return `${formatMiB(amount)} of disk`;
  return plural(amount, { cpus: "cpu", gpus: "GPU", tasks: "task" }[dimension]);
}

export function describeSize(size: Size): string {
  const shown = DIMENSIONS.filter((key) => key === "cpus" || key === "memoryMiB" || size[key] > 0);
  const time = size.timeSeconds === undefined ? [] : [formatSeconds(size.timeSeconds)];
  return [...shown.map((key) => describeAmount(key, size[key])), ...time].join(", ");
}

export function minimum(a: Resources, b: Resources): Resources {
  return {
    cpus: Math.min(a.cpus, b.cpus),
    memoryMiB: Math.min(a.memoryMiB, b.memoryMiB),
    gpus: Math.min(a.gpus, b.gpus),
    diskMiB: Math.min(a.diskMiB, b.diskMiB),
  };
}

/** Returns by how much `a` exceeds `b`, in each resource. */
export function excess(a: Resources, b: Resources): Resources {
  return minus(a, minimum(a, b));
}

const SIZE_KEYS = sizeSchema.keyof().options;

/** Returns the names of the resources that a partial size sets. */
export function givenResources(size: Partial<Size>): (keyof Size)[] {
  return SIZE_KEYS.filter((key) => size[key] !== undefined);
}
