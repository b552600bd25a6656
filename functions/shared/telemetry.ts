import { Logger } from "@aws-lambda-powertools/logger";
import { Metrics } from "@aws-lambda-powertools/metrics";
import { METRICS_NAMESPACE } from "../../lib/model/environment.js";
import type { Telemetry } from "../../lib/scheduler/core/services.js";
import { environment } from "./environment.js";
import { withInnerErrors } from "./errors.js";

const serviceName = environment.DEPLOYMENT;
export const logger = new Logger({ serviceName, jsonReplacerFn: (_key, value) => withInnerErrors(value) });
const metrics = new Metrics({ namespace: METRICS_NAMESPACE, serviceName });

export const telemetry: Telemetry = {
  warn: (message, fields) => logger.warn(message, fields),
  measure(name, value, unit, dimensions): void {
    const target = dimensions ? metrics.singleMetric() : metrics;
    for (const [dimension, text] of Object.entries(dimensions ?? {})) target.addDimension(dimension, text);
    target.addMetric(name, unit, value);
  },
};

/** Each line of the log is billed, so all of an invocation's metrics without dimensions share one line. */
export function publishMetrics(): void {
  if (metrics.hasStoredMetrics()) metrics.publishStoredMetrics();
}
