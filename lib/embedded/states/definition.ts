import { z } from "zod";

export const INVOKE = "arn:aws:states:::lambda:invoke";
const INVOKE_WITH_TOKEN = `${INVOKE}.waitForTaskToken`;

const path = z.string().regex(/^\$\$?(\.[A-Za-z_]\w*)*$/, "only plain paths such as $.a.b are supported");
const comment = { Comment: z.string().optional() };

function hasPlainPaths(template: unknown): boolean {
  if (typeof template !== "object" || template === null) return true;
  return Object.entries(template).every(([key, value]) =>
    key.endsWith(".$") ? path.safeParse(value).success : hasPlainPaths(value),
  );
}

const retrierSchema = z.strictObject({
  ErrorEquals: z.array(z.string()),
  IntervalSeconds: z.int().positive().default(1),
  MaxAttempts: z.int().nonnegative().default(3),
  BackoffRate: z.number().min(1).default(2),
  MaxDelaySeconds: z.int().positive().optional(),
  JitterStrategy: z.enum(["FULL", "NONE"]).default("NONE"),
});

const taskSchema = z
  .strictObject({
    ...comment,
    Type: z.literal("Task"),
    Resource: z.enum([INVOKE, INVOKE_WITH_TOKEN]),
    Parameters: z
      .strictObject({
        FunctionName: z.string(),
        Payload: z.unknown().optional(),
        "Payload.$": path.optional(),
      })
      .refine(hasPlainPaths, "only plain paths are supported, and no intrinsic function"),
    ResultPath: path.nullable().default("$"),
    OutputPath: path.default("$"),
    Retry: z.array(retrierSchema).default([]),
    Catch: z
      .array(
        z.strictObject({
          ErrorEquals: z.array(z.string()),
          ResultPath: path.nullable().default("$"),
          Next: z.string(),
        }),
      )
      .default([]),
    Next: z.string().optional(),
    End: z.literal(true).optional(),
  })
  .refine((task) => (task.Next === undefined) !== (task.End === undefined), "needs one of Next and End");

const stateSchema = z.discriminatedUnion("Type", [
  taskSchema,
  z.strictObject({
    ...comment,
    Type: z.literal("Choice"),
    Choices: z.array(z.strictObject({ Variable: path, StringEquals: z.string(), Next: z.string() })),
    Default: z.string(),
  }),
  z.strictObject({ ...comment, Type: z.literal("Wait"), SecondsPath: path, Next: z.string() }),
  z.strictObject({ ...comment, Type: z.literal("Succeed"), OutputPath: path.default("$") }),
  z.strictObject({ ...comment, Type: z.literal("Fail"), Error: z.string(), CausePath: path.optional() }),
]);

const definitionSchema = z.strictObject({
  ...comment,
  StartAt: z.string(),
  States: z.record(z.string(), stateSchema).transform((states) => new Map(Object.entries(states))),
});

export type Definition = z.infer<typeof definitionSchema>;
export type State = z.infer<typeof stateSchema>;
export type TaskState = z.infer<typeof taskSchema>;
export type Retrier = z.infer<typeof retrierSchema>;

export interface Machine {
  arn: string;
  name: string;
  roleArn: string;
  /** This is the text of the definition, as it was deployed. */
  source: string;
  definition: Definition;
}

/** Reads the part of the States Language that Drover's machines use, and refuses the rest. */
export function parseDefinition(machineName: string, source: string): Definition {
  const refusal = (reason: string): Error =>
    new Error(`The embedded runtime cannot run the state machine ${machineName}:\n${reason}`);
  const { data: definition, error } = definitionSchema.safeParse(JSON.parse(source));
  if (error) throw refusal(z.prettifyError(error));
  const targets = [definition.StartAt, ...[...definition.States.values()].flatMap(successors)];
  const missing = targets.find((name) => !definition.States.has(name));
  if (missing !== undefined) throw refusal(`There is no state named ${missing}.`);
  return definition;
}

function successors(state: State): string[] {
  switch (state.Type) {
    case "Task":
      return [state, ...state.Catch].flatMap(({ Next }) => Next ?? []);
    case "Choice":
      return [state.Default, ...state.Choices.map(({ Next }) => Next)];
    case "Wait":
      return [state.Next];
    default:
      return [];
  }
}
