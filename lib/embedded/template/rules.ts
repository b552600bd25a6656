import { z } from "zod";
import { Resolver, resourcesOf, type Template } from "./intrinsics.js";

type Matcher = string | number | boolean | null | { prefix: string } | { exists: boolean };
interface Pattern {
  [field: string]: Pattern | Matcher[];
}

const matcherSchema = z.union([
  z.string(),
  z.number(),
  z.boolean(),
  z.null(),
  z.strictObject({ prefix: z.string() }),
  z.strictObject({ exists: z.boolean() }),
]);
const patternSchema: z.ZodType<Pattern> = z.lazy(() =>
  z.record(z.string(), z.union([z.array(matcherSchema), patternSchema])),
);
const ruleSchema = z.object({
  State: z.string().default("ENABLED"),
  ScheduleExpression: z.string().optional(),
  EventPattern: patternSchema.optional(),
  Targets: z.array(z.object({ Arn: z.string(), Input: z.string().optional() })).default([]),
});

/** A trigger is one function that a rule calls. If it has no pattern, it is called on a schedule. */
export interface Trigger {
  ruleArn: string;
  pattern?: Pattern;
  functionArn: string;
  /** This JSON is sent in place of the event. */
  input?: string;
}

export function readTriggers(template: Template): Trigger[] {
  const resolver = new Resolver(template);
  return resourcesOf(template, "AWS::Events::Rule", ruleSchema)
    .filter((rule) => rule.State === "ENABLED")
    .flatMap(({ id, EventPattern, Targets }) =>
      Targets.filter(({ Arn }) => Arn.includes(":function:")).map(({ Arn, Input }) => ({
        ruleArn: resolver.arn(id),
        pattern: EventPattern,
        functionArn: Arn,
        input: Input,
      })),
    );
}

export function matchesPattern(pattern: Pattern, event: unknown): boolean {
  const fields = new Map(Object.entries(event ?? {}));
  return Object.entries(pattern).every(([field, wanted]) =>
    // A list in an event matches if any of its values does.
    [fields.get(field)]
      .flat()
      .some((value) =>
        Array.isArray(wanted)
          ? wanted.some((matcher) => matchesValue(matcher, value))
          : matchesPattern(wanted, value),
      ),
  );
}

function matchesValue(matcher: Matcher, value: unknown): boolean {
  if (typeof matcher !== "object" || matcher === null) return matcher === value;
  if ("exists" in matcher) return matcher.exists === (value !== undefined);
  return typeof value === "string" && value.startsWith(matcher.prefix);
}
