import { awaitCapacityInput, stepInput, withToken } from "../lib/model/steps.js";
import { awaitCapacity } from "../lib/scheduler/steps/await-capacity.js";
import { handle } from "./shared/handler.js";

export const handler = handle(withToken(stepInput(awaitCapacityInput)), awaitCapacity);
