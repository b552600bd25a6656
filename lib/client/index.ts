// These are the exports of `drover-scheduler/client`. All of them must be supported for ever.
export { ConflictError, ForbiddenError, InputError, NotFoundError } from "../model/errors.js";
export type { JobReport, TaskReport } from "../model/report.js";
export { DroverClient, type DroverClientOptions } from "./client.js";
export { CredentialsError, UnreachableError } from "./errors.js";
