import { selectClusterInput } from "../lib/model/steps.js";
import { select } from "../lib/scheduler/steps/select.js";
import { handleStep } from "./shared/handler.js";

export const handler = handleStep(selectClusterInput, select);
