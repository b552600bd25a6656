import { Duration } from "aws-cdk-lib";
import { type IMetric, MathExpression, Metric } from "aws-cdk-lib/aws-cloudwatch";
import type { ITable } from "aws-cdk-lib/aws-dynamodb";
import { Function as Lambda } from "aws-cdk-lib/aws-lambda";
import { FilterPattern, type ILogGroup } from "aws-cdk-lib/aws-logs";
import type { StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import { HANDLER_FAILED_MESSAGE, LONGEST_WAIT_METRIC, METRICS_NAMESPACE } from "../model/environment.js";

export interface MetricSources {
  deployment: string;
  table: ITable;
  jobMachine: StateMachine;
  taskMachine: StateMachine;
  logGroup: ILogGroup;
}

export type Metrics = Record<"sweeps" | "longestWait" | "failures" | "throttles", IMetric>;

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
  const longestWait = new Metric({
    namespace: METRICS_NAMESPACE,
    metricName: LONGEST_WAIT_METRIC,
    dimensionsMap: { service: deployment },
    period: PERIOD,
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
    sweeps: longestWait.with({ statistic: "SampleCount" }),
    longestWait: longestWait.with({ statistic: "Maximum" }),
    failures: failures.metric(sum),
    throttles: new MathExpression({
      label: "Throttled calls",
      expression: `SUM([${Object.keys(throttled).join(", ")}])`,
      usingMetrics: throttled,
      period: PERIOD,
    }),
  };
}
