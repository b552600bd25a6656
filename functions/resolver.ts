import { resolveRequestSchema } from "../lib/model/reuse.js";
import { resolve } from "../lib/scheduler/resolver/resolver.js";
import { handle } from "./shared/handler.js";

export const handler = handle(resolveRequestSchema, resolve);
