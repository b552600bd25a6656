import { basename } from "node:path";
import { z } from "zod";
import { type Tally, totalOf, under } from "./tally.js";

/** These are dollars in us-east-1, with no free tier. */
const PRICES = {
  transition: 0.025 / 1000,
  invocation: 0.2 / 1e6,
  gbSecond: { x86_64: 0.0000166667, arm64: 0.0000133334 },
  restRequest: 3.5 / 1e6,
  writeUnit: 0.625 / 1e6,
  readUnit: 0.125 / 1e6,
  logByte: 0.5 / 2 ** 30,
  metricMonth: 0.3,
  alarmedMetricMonth: 0.1,
};

export const MONTH_SECONDS = 730 * 3600;

/** This allows for the START, END and REPORT lines that Lambda itself logs for an invocation. */
const PLATFORM_LOG_BYTES = 350;

const templateSchema = z.object({
  Resources: z.record(
    z.string(),
    z.object({
      Type: z.string(),
      Properties: z.unknown().optional(),
      Metadata: z.object({ "aws:asset:path": z.string().optional() }).optional(),
    }),
  ),
});
const functionSchema = z.object({
  MemorySize: z.number().default(128),
  Architectures: z.tuple([z.enum(["x86_64", "arm64"])]).default(["x86_64"]),
  LoggingConfig: z.object({ SystemLogLevel: z.string().optional() }).optional(),
});
const alarmSchema = z.object({
  Metrics: z.array(z.object({ MetricStat: z.unknown().optional() })).optional(),
});
const filterSchema = z.object({
  MetricTransformations: z.array(z.object({ DefaultValue: z.number().optional() })),
});
const metricLineSchema = z.looseObject({
  _aws: z.object({
    CloudWatchMetrics: z.array(
      z.object({
        Namespace: z.string(),
        Dimensions: z.array(z.array(z.string())),
        Metrics: z.array(z.object({ Name: z.string() })),
      }),
    ),
  }),
});

/** A tariff holds the parts of a template that its bill depends on. */
export interface Tariff {
  /** The functions are indexed by handler. */
  functions: Map<string, z.infer<typeof functionSchema>>;
  /** An alarm is billed for each metric that it reads. */
  alarmedMetrics: number;
  /** So many log filters publish a value even when no line matches. */
  standingMetrics: number;
}

export function tariffOf(template: unknown): Tariff {
  const resources = Object.values(templateSchema.parse(template).Resources);
  const ofType = (type: string) => resources.filter(({ Type }) => Type === type);
  return {
    functions: new Map(
      ofType("AWS::Lambda::Function").map(({ Metadata, Properties }) => [
        basename(Metadata?.["aws:asset:path"] ?? ""),
        functionSchema.parse(Properties),
      ]),
    ),
    alarmedMetrics: ofType("AWS::CloudWatch::Alarm")
      .map(({ Properties }) => alarmSchema.parse(Properties).Metrics)
      .reduce((count, metrics) => count + (metrics?.filter((one) => one.MetricStat).length ?? 1), 0),
    standingMetrics: ofType("AWS::Logs::MetricFilter")
      .flatMap(({ Properties }) => filterSchema.parse(Properties).MetricTransformations)
      .filter(({ DefaultValue }) => DefaultValue !== undefined).length,
  };
}

/** Returns the dollars on each line of the bill, for what `Deployment.tally` counted. */
export function price(used: Tally, { functions }: Tariff): Tally {
  let lambdaTime = 0;
  let logBytes = used.logBytes ?? 0;
  for (const [handler, invocations] of Object.entries(under(used, "invocations"))) {
    const settings = functions.get(handler);
    if (!settings) throw new Error(`The template has no function ${handler}.`);
    const gbSeconds = ((used[`milliseconds:${handler}`] ?? 0) / 1000) * (settings.MemorySize / 1024);
    lambdaTime += gbSeconds * PRICES.gbSecond[settings.Architectures[0]];
    if (settings.LoggingConfig?.SystemLogLevel !== "WARN") logBytes += invocations * PLATFORM_LOG_BYTES;
  }
  return {
    "State transitions": (used.transitions ?? 0) * PRICES.transition,
    "Lambda requests": totalOf(under(used, "invocations")) * PRICES.invocation,
    "Lambda time": lambdaTime,
    "API requests": (used.apiRequests ?? 0) * PRICES.restRequest,
    "Table writes": totalOf(under(used, "writeUnits")) * PRICES.writeUnit,
    "Table reads": totalOf(under(used, "readUnits")) * PRICES.readUnit,
    Logs: logBytes * PRICES.logByte,
  };
}

/** Returns the dollars a month for the alarms, and for the custom metrics that the functions printed in `log`. */
export function priceMonitoring(log: string, { alarmedMetrics, standingMetrics }: Tariff): Tally {
  const metrics = log
    .split("\n")
    .filter((line) => line.includes('"CloudWatchMetrics"'))
    .map((line) => metricLineSchema.parse(JSON.parse(line.slice(line.indexOf("{")))))
    .flatMap((line) =>
      line._aws.CloudWatchMetrics.flatMap(({ Namespace, Dimensions, Metrics }) =>
        Dimensions.flatMap((names) =>
          Metrics.map(({ Name }) =>
            JSON.stringify([Namespace, Name, names.map((name) => [name, line[name]])]),
          ),
        ),
      ),
    );
  return {
    Alarms: alarmedMetrics * PRICES.alarmedMetricMonth,
    "Custom metrics": (new Set(metrics).size + standingMetrics) * PRICES.metricMonth,
  };
}
