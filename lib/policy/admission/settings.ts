import { type Path, quote } from "../../model/errors.js";
import type { Settings } from "../../model/job-file.js";
import { isMapping, type Problems } from "../../model/parse.js";

/** A layer is one source of a group's keys: a preset, the job's `defaults`, or the group itself. */
export interface Layer {
  settings: Settings;
  /** This is the layer's place in the document. A preset is not in the job, so its faults are shown at the group. */
  path: Path;
  preset?: string;
}

export const TASK_SOURCES = ["count", "items", "itemsFrom", "range", "matrix"] as const;

/** Merges a group's layers key by key, and remembers where each key came from. */
export class MergedSettings {
  readonly values: Settings;
  /** It is true once anything has been refused. Later checks are then skipped, because their results would mislead. */
  faulty = false;

  /** The last layer wins. */
  constructor(
    private readonly layers: Layer[],
    private readonly problems: Problems,
  ) {
    this.values = layers.map(({ settings }) => settings).reduce(override, {});
  }

  /** Reports a fault at the layer that gave the key. If no layer gave it, the nearest enclosing key decides. */
  refuse(keys: Path, message: string): void {
    this.faulty = true;
    const { path, preset } = this.originOf(keys);
    const remark = preset === undefined ? "" : `, as set by the preset ${quote(preset)}`;
    this.problems.add([...path, ...keys], message + remark);
  }

  isInherited(key: keyof Settings): boolean {
    return this.layers.at(-1)?.settings[key] === undefined;
  }

  private originOf(keys: Path): Omit<Layer, "settings"> {
    if (keys.length === 0) return this.layers.at(-1) ?? { path: [] };
    const gives = ({ settings }: Layer): boolean => valueAt(settings, keys) !== undefined;
    return this.layers.findLast(gives) ?? this.originOf(keys.slice(0, -1));
  }
}

/** If a layer has one of `TASK_SOURCES`, the other sources are dropped from the layers below it. */
function override(base: Settings, top: Settings): Settings {
  const merged: Settings = merge(base, top);
  // A source of items or of an axis is one value, though it is written as a mapping.
  if (top.itemsFrom) merged.itemsFrom = top.itemsFrom;
  if (top.matrix) merged.matrix = { ...base.matrix, ...top.matrix };
  if (TASK_SOURCES.some((key) => top[key] !== undefined)) {
    for (const key of TASK_SOURCES) if (top[key] === undefined) delete merged[key];
  }
  return merged;
}

function merge(base: Record<string, unknown>, top: Record<string, unknown>): Record<string, unknown> {
  const merged = { ...base, ...top };
  for (const [key, value] of Object.entries(top)) {
    const below = base[key];
    if (isMapping(value) && isMapping(below)) merged[key] = merge(below, value);
  }
  return merged;
}

function valueAt(root: unknown, keys: Path): unknown {
  return keys.reduce((value, key) => (value instanceof Object ? Reflect.get(value, key) : undefined), root);
}
