import type { Cluster, Config } from "../../model/config.js";
import { byteLength } from "../../model/input-limits.js";
import type { Axis, GroupSpec, Item } from "../../model/job.js";
import { itemAt } from "../../model/job.js";
import type { PlatformType } from "../../model/platforms.js";
import { encodeCommand, encodeItem, encodeVariables } from "../../model/wrapper-fields.js";

/**
 * ECS allows a task's overrides 8,192 characters, of which a task's own text may take this much. Drover's variables
 * take the rest, and on Batch so do the wrapper and Batch's variables. Counting bytes, and not characters, also
 * keeps a task within Batch's 30 KiB.
 */
export const MAX_TASK_BYTES: Record<PlatformType, number> = { fargate: 7000, batch: 4000 };
/** Secrets and volumes may take this much of a definition, which holds 64 KiB on ECS and 24 KiB on Batch. */
const MAX_DEFINITION_BYTES: Record<PlatformType, number> = { fargate: 56_000, batch: 18_000 };
/** The keys and punctuation around one secret, or around one volume and its mount point, take this many bytes. */
const FRAME_BYTES = { secret: 30, volume: 220 };

/** The count includes the two quotes, which make up for the separator that follows the text. */
function jsonBytes(text: string): number {
  return byteLength(JSON.stringify(text));
}

const largestTasks = new WeakMap<Item[] | Axis[], { chunk: number; bytes: number }>();

/** Returns the bytes that the items of a group's largest task take. Admission asks often, so it is remembered. */
export function largestTaskBytes(group: GroupSpec): number {
  const { chunk, itemCount } = group;
  const items = group.matrix ?? group.items;
  if (group.largestTaskBytes !== undefined) return group.largestTaskBytes;
  if (!items) return Math.min(chunk, itemCount) * jsonBytes(encodeItem({}));
  const known = largestTasks.get(items);
  if (known?.chunk === chunk) return known.bytes;
  let [bytes, inTask] = [0, 0];
  for (let at = 0; at < itemCount; at++) {
    inTask = jsonBytes(encodeItem(itemAt(group, at))) + (at % chunk === 0 ? 0 : inTask);
    bytes = Math.max(bytes, inTask);
  }
  largestTasks.set(items, { chunk, bytes });
  return bytes;
}

function taskBytes(group: GroupSpec): number {
  const texts = [group.name, group.workdir ?? "", encodeCommand(group), ...encodeVariables(group.env)];
  return texts.reduce((sum, text) => sum + jsonBytes(text), largestTaskBytes(group));
}

function definitionBytes({ secrets }: GroupSpec, { volumes }: Cluster, config: Config): number {
  const sources = new Map(config.secrets.map(({ name, from }) => [name, JSON.stringify(from)]));
  return [
    ...Object.entries(secrets).map(
      ([variable, name]) => FRAME_BYTES.secret + byteLength(variable + sources.get(name)),
    ),
    ...volumes.map((volume) => FRAME_BYTES.volume + byteLength(JSON.stringify(volume))),
  ].reduce((sum, bytes) => sum + bytes, 0);
}

/** Describes the limit of the cluster's backend that one of the group's tasks would break, if there is one. */
export function exceededLimit(group: GroupSpec, cluster: Cluster, config: Config): string | undefined {
  const { type } = cluster.backend;
  if (type === "agents") return undefined;
  const over = (limit: number, bytes: number, what: string): string | undefined =>
    bytes > limit
      ? `takes at most ${limit.toLocaleString("en-US")} bytes of ${what}, and this group needs ${bytes.toLocaleString("en-US")}`
      : undefined;
  return (
    over(MAX_TASK_BYTES[type], taskBytes(group), "command, env and items for a task") ??
    over(MAX_DEFINITION_BYTES[type], definitionBytes(group, cluster, config), "secrets' ARNs and volumes")
  );
}
