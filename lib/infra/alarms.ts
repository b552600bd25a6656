import { Alarm, type AlarmProps, ComparisonOperator, TreatMissingData } from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import type { Construct } from "constructs";
import type { Metrics } from "./metrics.js";
import type { Settings } from "./props.js";

/** Each alarm's description ends with its entry in the runbook, which comes with the package. */
export function createAlarms(
  scope: Construct,
  metrics: Metrics,
  { alarmTopic, stuckAfter }: Settings,
): Alarm[] {
  const alarm = (name: string, symptom: string, props: AlarmProps): Alarm => {
    const made = new Alarm(scope, name, {
      alarmDescription: `${symptom} See drover-scheduler/docs/runbook.md#${name.toLowerCase()}`,
      treatMissingData: TreatMissingData.NOT_BREACHING,
      ...props,
    });
    if (alarmTopic) {
      made.addAlarmAction(new SnsAction(alarmTopic));
      made.addOkAction(new SnsAction(alarmTopic));
    }
    return made;
  };
  return [
    alarm("SweeperSilent", "No sweep has finished for ten minutes, so faults are not being repaired.", {
      metric: metrics.sweeps,
      comparisonOperator: ComparisonOperator.LESS_THAN_THRESHOLD,
      threshold: 1,
      evaluationPeriods: 2,
      treatMissingData: TreatMissingData.BREACHING,
    }),
    // A step that fails once is tried again, so a single failure is not worth an alarm.
    alarm("StepsFailing", "The scheduler's functions have been failing for ten minutes.", {
      metric: metrics.failures,
      threshold: 3,
      evaluationPeriods: 2,
    }),
    alarm("Throttled", "Step Functions, DynamoDB or Lambda has been throttling calls for fifteen minutes.", {
      metric: metrics.throttles,
      threshold: 1,
      evaluationPeriods: 3,
    }),
    alarm(
      "JobIsolated",
      "A job cannot be read or made a cycle throw. `drover doctor` says which job and why.",
      {
        metric: metrics.isolatedJobs,
        threshold: 1,
        evaluationPeriods: 1,
      },
    ),
    alarm("WorkStuck", `An attempt has waited for capacity for more than ${stuckAfter.toHumanString()}.`, {
      metric: metrics.longestWait,
      threshold: stuckAfter.toSeconds({ integral: false }),
      evaluationPeriods: 1,
    }),
  ];
}
