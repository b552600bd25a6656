import { Duration } from "aws-cdk-lib";
import { type IMetric, MathExpression, Metric } from "aws-cdk-lib/aws-cloudwatch";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import { Function as Lambda } from "aws-cdk-lib/aws-lambda";
import { FilterPattern, type ILogGroup } from "aws-cdk-lib/aws-logs";
import type { StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import {
  CYCLE_METRICS,
  HANDLER_FAILED_MESSAGE,
  ISOLATED_JOBS_METRIC,
  LONGEST_WAIT_METRIC,
  METRICS_NAMESPACE,
} from "../model/environment.js";

export interface MetricSources {
  deployment: string;
  table: ITable;
  jobMachine: StateMachine;
  taskMachine: StateMachine;
  logGroup: ILogGroup;
}

export type Metrics = Record<
  "sweeps" | "longestWait" | "failures" | "throttles" | "isolatedJobs" | keyof typeof CYCLE_METRICS,
  IMetric
>;

export const PERIOD = Duration.minutes(5);

/** Returns the metrics that the alarms watch and the dashboard shows. */
export function createMetrics({
  deployment,
  table,
  jobMachine,
  taskMachine,
  logGroup,
}: MetricSources): Metrics {
  const sum = { period: PERIOD, statistic: "Sum" };
  const own = (metricName: string, statistic: string): Metric =>
    new Metric({
      namespace: METRICS_NAMESPACE,
      metricName,
      dimensionsMap: { service: deployment },
      period: PERIOD,
      statistic,
    });
  // An alarm is billed for each metric that it reads, so the failures of all functions are counted in one
  // metric. The filter also matches Lambda's own lines, for a handler that died before it could log.
  const failures = logGroup.addMetricFilter("Failures", {
    filterPattern: FilterPattern.anyTerm(HANDLER_FAILED_MESSAGE, "Status: timeout", "Status: error"),
    metricNamespace: `${METRICS_NAMESPACE}/${deployment}`,
    metricName: "Failures",
  });
  const throttled = {
    jobs: jobMachine.metricThrottled(sum),
    tasks: taskMachine.metricThrottled(sum),
    reads: table.metric("ReadThrottleEvents", sum),
    writes: table.metric("WriteThrottleEvents", sum),
    // The concurrency limit applies to the whole account, so this metric counts the whole account too.
    functions: Lambda.metricAllThrottles(sum),
  };
  return {
    // Only a sweep that did all its work records the longest wait.
    sweeps: own(LONGEST_WAIT_METRIC, "SampleCount"),
    longestWait: own(LONGEST_WAIT_METRIC, "Maximum"),
    isolatedJobs: own(ISOLATED_JOBS_METRIC, "Maximum"),
    time: own(CYCLE_METRICS.time, "Maximum"),
    itemsRead: own(CYCLE_METRICS.itemsRead, "Sum"),
    bookings: own(CYCLE_METRICS.bookings, "Sum"),
    waitingAttempts: own(CYCLE_METRICS.waitingAttempts, "Maximum"),
    queuedJobs: own(CYCLE_METRICS.queuedJobs, "Maximum"),
    failures: failures.metric(sum),
    throttles: new MathExpression({
      label: "Throttled calls",
      expression: `SUM([${Object.keys(throttled).join(", ")}])`,
      usingMetrics: throttled,
      period: PERIOD,
    }),
  };
}
