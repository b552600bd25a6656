import { randomUUID } from "node:crypto";
import { messageOf, ServiceError } from "../errors.js";

/** This is a whole request, from the socket or from a handler's SDK. Header names are in lower case. */
export interface Request {
  method: string;
  /** The path is as it was sent, so it is still percent-encoded. */
  path: string;
  query: [name: string, value: string][];
  headers: Record<string, string>;
  body: string | Uint8Array;
}

export interface Response {
  status: number;
  headers: Record<string, string>;
  body: string | Uint8Array;
}

export function textOf({ body }: Pick<Request, "body">): string {
  return typeof body === "string" ? body : Buffer.from(body.buffer, body.byteOffset, body.length).toString();
}

export function jsonOf(request: Request): Record<string, unknown> {
  try {
    const value = JSON.parse(textOf(request) || "{}");
    if (typeof value === "object" && value !== null && !Array.isArray(value)) return value;
  } catch {
    // The body is refused below, as is JSON that is not an object.
  }
  throw new ServiceError("SerializationException", "The request's body is not a JSON object.");
}

/** Returns the operation that a call names, in one of AWS's JSON protocols. */
export function operationOf({ headers }: Request): string {
  return headers["x-amz-target"]?.split(".").at(-1) ?? "";
}

export function jsonResponse(value: unknown, status = 200): Response {
  const headers = { "content-type": "application/x-amz-json-1.0", "x-amzn-requestid": randomUUID() };
  return { status, headers, body: JSON.stringify(value) };
}

/** The JSON protocols read an error's name from the body, and the REST ones from a header. */
export function errorResponse(error: unknown): Response {
  const { name, message, status } =
    error instanceof ServiceError ? error : new ServiceError("InternalFailure", messageOf(error), 500);
  const response = jsonResponse({ __type: name, message }, status);
  response.headers["x-amzn-errortype"] = name;
  return response;
}
