import { existsSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { z } from "zod";
import type { HandlerEnvironment } from "../../model/environment.js";
import { type Machine, parseDefinition } from "../states/definition.js";
import { Resolver, resourcesOf, type Template, templateSchema } from "./intrinsics.js";
import { type Role, readRoles } from "./roles.js";
import { type Route, readRoutes } from "./routes.js";
import { readTriggers, type Trigger } from "./rules.js";

export interface StackFunction {
  logicalId: string;
  /** This is the name of its bundle's folder, such as `sweeper`. */
  handlerName: string;
  name: string;
  arn: string;
  file: string;
  exportName: string;
  environment: Record<string, string>;
  timeoutSeconds: number;
  memoryMiB: number;
  /** A failed asynchronous invocation is tried again this many times. */
  retries: number;
  role: Role;
}

const tableSchema = z.object({
  KeySchema: z.array(z.unknown()),
  AttributeDefinitions: z.array(z.unknown()),
  TimeToLiveSpecification: z.object({ AttributeName: z.string() }).optional(),
  GlobalSecondaryIndexes: z.never("indexes are not supported").optional(),
  LocalSecondaryIndexes: z.never("indexes are not supported").optional(),
});
export type StackTable = z.infer<typeof tableSchema> & { name: string; arn: string };

/** These are the parts of a template that run here. Resources of any other type are ignored. */
export interface Stack {
  functions: StackFunction[];
  machines: Machine[];
  tables: StackTable[];
  triggers: Trigger[];
  routes: Route[];
  role(arn: string): Role;
}

const functionSchema = z.object({
  Handler: z.string().default("index.handler"),
  Role: z.string(),
  Timeout: z.number().default(3),
  MemorySize: z.number().default(128),
  Environment: z.object({ Variables: z.record(z.string(), z.string()) }).optional(),
});
const invokeConfigSchema = z.object({ FunctionName: z.string(), MaximumRetryAttempts: z.int().optional() });
const machineSchema = z.object({ DefinitionString: z.string(), RoleArn: z.string() });

/** Returns the package's `dist` folder, whether this file runs from its source or from a bundle. */
export function buildFolder(): string {
  const here = dirname(fileURLToPath(import.meta.url));
  for (let folder = here; folder !== dirname(folder); folder = dirname(folder)) {
    if (existsSync(join(folder, "dist", "template.json"))) return join(folder, "dist");
  }
  throw new Error("Drover is not built. Run `npm run build`.");
}

/** Bundles are found relative to the template's file, or relative to the build if the template is an object. */
export function loadStack(source: string | object = join(buildFolder(), "template.json")): Stack {
  const isPath = typeof source === "string";
  const template = templateSchema.parse(isPath ? JSON.parse(readFileSync(source, "utf8")) : source);
  const resolver = new Resolver(template);
  const identify = (id: string): { name: string; arn: string } => ({
    name: resolver.name(id),
    arn: resolver.arn(id),
  });
  const role = readRoles(template);
  return {
    functions: readFunctions(template, isPath ? dirname(source) : buildFolder(), role),
    machines: resourcesOf(template, "AWS::StepFunctions::StateMachine", machineSchema).map((machine) => ({
      ...identify(machine.id),
      roleArn: machine.RoleArn,
      source: machine.DefinitionString,
      definition: parseDefinition(machine.id, machine.DefinitionString),
    })),
    tables: resourcesOf(template, "AWS::DynamoDB::Table", tableSchema).map((table) => ({
      ...table,
      ...identify(table.id),
    })),
    triggers: readTriggers(template),
    routes: readRoutes(template),
    role,
  };
}

/** Returns a value from the environment that the construct gives its handlers. */
export function settingOf(stack: Stack, name: keyof HandlerEnvironment): string {
  const value = stack.functions.find(({ environment }) => name in environment)?.environment[name];
  if (value === undefined) throw new Error(`No function in the template has the variable ${name}.`);
  return value;
}

function readFunctions(template: Template, assetRoot: string, role: Stack["role"]): StackFunction[] {
  const resolver = new Resolver(template);
  const invokeConfigs = resourcesOf(template, "AWS::Lambda::EventInvokeConfig", invokeConfigSchema);
  return resourcesOf(template, "AWS::Lambda::Function", functionSchema).flatMap(({ id, ...properties }) => {
    const asset = template.Resources[id]?.Metadata?.["aws:asset:path"];
    if (asset === undefined) return [];
    const name = resolver.name(id);
    const [module, exportName = "handler"] = properties.Handler.split(".");
    return {
      logicalId: id,
      handlerName: basename(asset),
      name,
      arn: resolver.arn(id),
      file: resolve(assetRoot, asset, `${module}.cjs`),
      exportName,
      environment: { ...properties.Environment?.Variables, DEFAULT_BACKEND: "agents" },
      timeoutSeconds: properties.Timeout,
      memoryMiB: properties.MemorySize,
      retries: invokeConfigs.find((config) => config.FunctionName === name)?.MaximumRetryAttempts ?? 2,
      role: role(properties.Role),
    };
  });
}
