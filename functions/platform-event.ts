import { handlePlatformEvent, platformEventSchema } from "../lib/scheduler/events/platform.js";
import { handle } from "./shared/handler.js";

export const handler = handle(platformEventSchema, handlePlatformEvent);
