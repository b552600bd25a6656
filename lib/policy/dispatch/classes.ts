import type { ClassesReport } from "../../model/capacity-report.js";
import type { Config, SchedulingClass, UserRule } from "../../model/config.js";
import { DEFAULT_ALLOTMENT_MIB, mergeQuotas } from "../../model/config.js";
import { InputError, quote } from "../../model/errors.js";
import type { JobSpec } from "../../model/job.js";
import { unknownName } from "../../model/parse.js";

type Policy = SchedulingClass["policy"];

export function isPreemptable({ policy }: SchedulingClass): boolean {
  return policy === "FAIR_SHARE";
}

export function isMember(user: string, { users }: SchedulingClass): boolean {
  return !users || users.includes(user) || users.includes("*");
}

/** If the configuration has dropped a job's class, the job keeps the settings that the class had at admission. */
export function classOf(spec: JobSpec, config: Config): SchedulingClass {
  return config.classes.find(({ name }) => name === spec.class.name) ?? spec.class;
}

function defaultClass(policy: Policy, { classes }: Config): SchedulingClass | undefined {
  return classes.find((one) => one.policy === policy && one.default);
}

function debugClassOf({ debug }: SchedulingClass, config: Config): SchedulingClass | undefined {
  return config.classes.find(({ name }) => name === debug) ?? defaultClass("FIXED_SHARE", config);
}

export function userRule(user: string, { users }: Config): UserRule {
  const own = users.find(({ name }) => name === user);
  const everyone = users.find(({ name }) => name === "*");
  return {
    name: user,
    class: own?.class ?? everyone?.class,
    quota: mergeQuotas([own?.quota, everyone?.quota]),
    allotmentMiB: own?.allotmentMiB ?? everyone?.allotmentMiB ?? DEFAULT_ALLOTMENT_MIB,
  };
}

/** Returns the class that a job runs under. With `debug`, the user must be allowed in both classes. */
export function classFor(
  { requested, debug, user }: { requested?: string; debug: boolean; user: string },
  config: Config,
): SchedulingClass {
  const refuse = (key: string, message: string): never => {
    throw new InputError([{ path: [key], message }]);
  };
  const admit = (one: SchedulingClass, key: string): SchedulingClass =>
    isMember(user, one)
      ? one
      : refuse(key, `user ${quote(user)} is not among the users of class ${quote(one.name)}`);

  const names = config.classes.map(({ name }) => name);
  const name =
    requested ??
    userRule(user, config).class ??
    (defaultClass("FAIR_SHARE", config) ?? defaultClass("FIXED_SHARE", config))?.name ??
    refuse("class", `there is no default class: name one of ${names.join(", ")}`);
  const named = admit(
    config.classes.find((one) => one.name === name) ?? refuse("class", unknownName("class", name, names)),
    "class",
  );
  if (!debug) return named;
  return admit(
    debugClassOf(named, config) ??
      refuse(
        "debug",
        `class ${quote(name)} names no debug class, and there is no FIXED_SHARE class to stand in`,
      ),
    "debug",
  );
}

/** DUCC keeps this class for its own coordinators, so an imported one is not offered for reservations. */
const DUCC_SYSTEM_CLASS = "JobDriver";

export function describeClasses(config: Config): ClassesReport {
  return {
    default: defaultClass("FAIR_SHARE", config)?.name ?? null,
    defaultFixed: defaultClass("FIXED_SHARE", config)?.name ?? null,
    defaultReserve: defaultClass("RESERVE", config)?.name ?? null,
    reserveClasses: config.classes
      .filter((one) => !isPreemptable(one) && one.name !== DUCC_SYSTEM_CLASS)
      .map(({ name }) => name)
      .sort(),
    classes: config.classes.map((one) => ({
      name: one.name,
      policy: one.policy,
      tier: one.tier,
      weight: one.weight,
      preemptable: isPreemptable(one),
      debugClass: debugClassOf(one, config)?.name ?? null,
    })),
  };
}
