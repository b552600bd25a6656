import { randomBytes } from "node:crypto";
import { userInfo } from "node:os";
import { ACCOUNT, arnOf } from "./account.js";
import type { Caller } from "./http/guard.js";
import type { StackFunction } from "./template/stack.js";

/** Returns the caller that stands for whoever holds the state folder's secret. */
export function ownerCaller(secret: string): Caller {
  return {
    arn: arnOf("iam", `user/${userName()}`),
    credentials: { accessKeyId: "DROVEROWNER", secretAccessKey: secret },
  };
}

/** Returns the caller for a function under its role. Its credentials last as long as this process. */
export function functionCaller({ name, logicalId, role }: StackFunction): Caller {
  return {
    arn: `arn:aws:sts::${ACCOUNT}:assumed-role/${role.arn.split("/").at(-1)}/${name}`,
    credentials: { accessKeyId: `DROVER${logicalId}`, secretAccessKey: randomBytes(32).toString("hex") },
    role,
  };
}

export function userName(): string {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a user id that has no name.
    return `uid-${process.getuid?.()}`;
  }
}
