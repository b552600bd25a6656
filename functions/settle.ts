import { settleInput } from "../lib/model/steps.js";
import { settle } from "../lib/scheduler/steps/settle.js";
import { handleStep } from "./shared/handler.js";

export const handler = handleStep(settleInput, settle);
