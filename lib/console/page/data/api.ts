import { InputError } from "../../../model/errors.js";
import type { RequestOf, ResponseOf } from "../../../model/routes.js";
import { type Outage, type PageRoute, type RelayResult, SECRET_PARAMETER } from "../../protocol.js";
import { Cell } from "./cell.js";

/** A scope is a job, one of its groups, or one task. */
export interface Scope {
  job: string;
  group?: string;
  index?: number;
}

const SECRET_KEY = "drover-console-secret";
const NO_CONSOLE: Outage = {
  message: "`drover console` has stopped.",
  remedy: "Start it again, and open the address that it prints.",
};
const OTHER_CONSOLE: Outage = {
  message: "This page does not have the console's secret.",
  remedy: "Open the address that `drover console` printed.",
};

/** This is longer than the pause between refreshes, so that the banner does not flicker while only some calls fail. */
const STEADY_MS = 1500;
let lostAt = 0;

/** This is set when a call gets no answer, and cleared once all calls are answered again. */
export const outage = new Cell<Outage | undefined>(undefined);

/** This holds the console's notice while it reads a state folder in which no runtime is up. */
export const paused = new Cell<string | undefined>(undefined);

/** Moves the secret from the address bar to storage, where reloads and other tabs find it. */
export function keepSecret(): void {
  const url = new URL(location.href);
  const secret = url.searchParams.get(SECRET_PARAMETER);
  if (secret === null) return;
  localStorage.setItem(SECRET_KEY, secret);
  url.searchParams.delete(SECRET_PARAMETER);
  history.replaceState(null, "", url);
}

/** Calls a route through the console's server. A refusal is thrown as an `InputError`. */
export async function call<Name extends PageRoute>(
  name: Name,
  request: RequestOf<Name>,
): Promise<ResponseOf<Name>> {
  const result = await exchange(name, request).catch(() => ({ lost: NO_CONSOLE }));
  if ("lost" in result) {
    lostAt = performance.now();
    outage.set(result.lost);
    throw new Error(result.lost.message);
  }
  if (performance.now() - lostAt > STEADY_MS) outage.set(undefined);
  if ("refusal" in result) throw new InputError(result.refusal);
  paused.set(result.paused);
  return result.answer;
}

async function exchange<Name extends PageRoute>(
  name: Name,
  request: RequestOf<Name>,
): Promise<RelayResult<Name>> {
  const response = await fetch(`/api/${name}`, {
    method: "POST",
    headers: { authorization: `Bearer ${localStorage.getItem(SECRET_KEY)}` },
    body: JSON.stringify(request),
  });
  if (response.status === 403) return { lost: OTHER_CONSOLE };
  return response.ok ? response.json() : { refusal: await response.text() };
}
