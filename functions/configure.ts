import { z } from "zod";
import { deployConfig } from "../lib/scheduler/events/deployment.js";
import { handle } from "./shared/handler.js";
import { logger } from "./shared/telemetry.js";

/** This is CloudFormation's request to a custom resource. */
const requestSchema = z.object({
  RequestType: z.enum(["Create", "Update", "Delete"]),
  ResponseURL: z.string(),
  StackId: z.string(),
  RequestId: z.string(),
  LogicalResourceId: z.string(),
  ResourceProperties: z.object({ Document: z.string() }),
});

/** The reason is cut short, because CloudFormation accepts an answer of 4,096 bytes at most. */
const MAX_REASON_CHARACTERS = 900;

/** CloudFormation waits for an answer at a URL of its own, so a failure is sent there and not thrown. */
export const handler = handle(requestSchema, async (services, request) => {
  const { RequestType, ResponseURL, ResourceProperties, ...identifiers } = request;
  let outcome: object = { Status: "SUCCESS" };
  try {
    if (RequestType !== "Delete") await deployConfig(services, JSON.parse(ResourceProperties.Document));
  } catch (error) {
    logger.warn("The stack's configuration was not applied", { error });
    const reason = error instanceof Error ? error.message : String(error);
    outcome = { Status: "FAILED", Reason: reason.slice(0, MAX_REASON_CHARACTERS) };
  }
  // The body is sent as bytes, because a string would get a content type that the URL was not signed for.
  const body = Buffer.from(
    JSON.stringify({ ...identifiers, ...outcome, PhysicalResourceId: "configuration" }),
  );
  const { ok, status } = await fetch(ResponseURL, { method: "PUT", body });
  if (!ok) throw new Error(`CloudFormation refused the answer with status ${status}`);
});
