import {
  type Alarm,
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  type IMetric,
  SearchExpression,
} from "aws-cdk-lib/aws-cloudwatch";
import type { StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import type { Construct } from "constructs";
import { METRICS_NAMESPACE } from "../model/environment.js";
import { type MetricSources, type Metrics, PERIOD } from "./metrics.js";

export function createDashboard(
  scope: Construct,
  watched: MetricSources,
  metrics: Metrics,
  alarms: Alarm[],
): void {
  const { deployment, table, jobMachine, taskMachine } = watched;
  const graph = (title: string, ...left: IMetric[]): GraphWidget =>
    new GraphWidget({ title, left, width: 8 });
  const executions = (machine: StateMachine): IMetric[] => [
    machine.metricStarted(),
    machine.metricSucceeded(),
    machine.metricFailed(),
  ];
  const selectorTime = new SearchExpression({
    expression: `SEARCH('{${METRICS_NAMESPACE},service,outcome,cluster} service="${deployment}" MetricName="SelectorTime"', 'Maximum')`,
    period: PERIOD,
  });
  new Dashboard(scope, "Dashboard", {
    widgets: [
      [new AlarmStatusWidget({ title: "Alarms", alarms, width: 24 })],
      [
        graph("Jobs", ...executions(jobMachine)),
        graph("Tasks", ...executions(taskMachine)),
        graph("Longest wait for capacity, in seconds", metrics.longestWait),
      ],
      [
        graph("Length of the queue", metrics.queuedJobs, metrics.waitingAttempts),
        graph("Longest dispatcher cycle, in milliseconds", metrics.time),
        graph("What the cycles read and booked", metrics.itemsRead, metrics.bookings),
      ],
      [
        graph("Failures and throttling", metrics.failures, metrics.throttles),
        graph(
          "Table units",
          table.metricConsumedReadCapacityUnits(),
          table.metricConsumedWriteCapacityUnits(),
        ),
        graph("Selector time, in milliseconds", selectorTime),
      ],
    ],
  });
}
