import { type Escalation, type GroupSpec, groupAt, type JobSpec } from "../../model/job.js";
import { OPERAND_KINDS } from "../../model/job-file.js";

/**
 * Format 1 did not keep the document that was submitted. This returns one that gives the same spec, with its defaults
 * and presets written out. It needs to know only the keys of release 0.1.0.
 */
export function documentOfFormat1(spec: JobSpec): object {
  const { name, priority, maxFailures } = spec;
  const groups = spec.groups.map((group) => groupOf(spec, group));
  return { name, class: spec.class.name, priority, maxFailures, groups };
}

function groupOf(spec: JobSpec, group: GroupSpec): object {
  const { name, command, shell, items, itemCount, chunk, env, secrets, workdir, image, maxRunning, sizing } =
    group;
  const { resources, retry, placement, stragglers } = group;
  const { startWithinSeconds, ...placementKeys } = placement;
  return {
    name,
    command,
    shell,
    ...(items ? { items } : { count: itemCount }),
    chunk,
    dependsOn: group.dependsOn.map(({ group: parent, mode, keys, when }) => ({
      group: groupAt(spec, parent).name,
      mode,
      keys: mode === "match" ? keys : undefined,
      when,
    })),
    env,
    secrets,
    workdir,
    image,
    maxRunning,
    resources: {
      cpus: resources.cpus,
      memory: withUnit(resources.memoryMiB, " MB"),
      time: withUnit(resources.timeSeconds, "s"),
      gpus: resources.gpus,
      disk: withUnit(resources.diskMiB, " MB"),
    },
    sizing,
    retry: {
      ...retry,
      memory: escalationOf(retry.memory, " MB"),
      time: escalationOf(retry.time, "s"),
    },
    placement: { ...placementKeys, startWithin: withUnit(startWithinSeconds, "s") },
    stragglerHandling: stragglers && {
      type: stragglers.type,
      parameters: { quantile: stragglers.quantile, multiplier: stragglers.multiplier },
      action: stragglers.action,
      minRuntime: withUnit(stragglers.minRuntimeSeconds, "s"),
      maxInterventions: stragglers.maxInterventions,
    },
  };
}

function escalationOf(escalation: Escalation | undefined, unit: string): object | undefined {
  const isAmount = escalation && OPERAND_KINDS[escalation.strategy] === "amount";
  return isAmount ? { ...escalation, operand: withUnit(escalation.operand, unit) } : escalation;
}

function withUnit(amount: number | undefined, unit: string): string | undefined {
  return amount === undefined ? undefined : `${amount}${unit}`;
}
