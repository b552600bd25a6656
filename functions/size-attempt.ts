import { sizeAttemptInput } from "../lib/model/steps.js";
import { size } from "../lib/scheduler/steps/size.js";
import { handleStep } from "./shared/handler.js";

export const handler = handleStep(sizeAttemptInput, size);
