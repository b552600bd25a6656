import { Logger } from "@aws-lambda-powertools/logger";
import { Metrics } from "@aws-lambda-powertools/metrics";
import { METRICS_NAMESPACE } from "../../lib/model/environment.js";
import type { Telemetry } from "../../lib/scheduler/core/services.js";
import { environment } from "./environment.js";
import { withInnerErrors } from "./errors.js";

const serviceName = environment.DEPLOYMENT;
export const logger = new Logger({ serviceName, jsonReplacerFn: (_key, value) => withInnerErrors(value) });
const metrics = new Metrics({ namespace: METRICS_NAMESPACE, serviceName, singleMetric: true });

export const telemetry: Telemetry = {
  warn: (message, fields) => logger.warn(message, fields),
  measure(name, value, unit, dimensions = {}): void {
    for (const [dimension, text] of Object.entries(dimensions)) metrics.addDimension(dimension, text);
    metrics.addMetric(name, unit, value);
  },
};
