import { runInput, stepInput, withToken } from "../lib/model/steps.js";
import { run } from "../lib/scheduler/steps/run.js";
import { handle } from "./shared/handler.js";

export const handler = handle(withToken(stepInput(runInput)), run);
