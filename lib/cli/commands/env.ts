import { resolve } from "node:path";
import type { Command } from "commander";
import { type CommonFlags, command } from "../command.js";
import { findRuntime } from "../find-runtime.js";
import { answer } from "../output.js";
import { noRuntime, refuseDeployment } from "../scheduler.js";
import { shellWord } from "../target.js";

export function envCommand(): Command {
  return command("env", "Print what points the AWS CLI at a running serve", 'eval "$(drover env)"').action(
    async (flags: CommonFlags) => {
      refuseDeployment(flags, "env");
      const connection = await findRuntime(resolve(flags.state));
      if (!connection) throw noRuntime(flags);
      const variables = {
        AWS_ENDPOINT_URL: connection.url,
        AWS_ACCESS_KEY_ID: connection.accessKeyId,
        AWS_SECRET_ACCESS_KEY: connection.secretAccessKey,
        AWS_REGION: connection.region,
        // Version 1 of the AWS CLI, and boto3, read only this one.
        AWS_DEFAULT_REGION: connection.region,
        DROVER_JOB_MACHINE_ARN: connection.jobMachineArn,
      };
      answer(flags, variables, () =>
        Object.entries(variables)
          .map(([name, value]) => `export ${name}=${shellWord(value)}`)
          .join("\n"),
      );
    },
  );
}
