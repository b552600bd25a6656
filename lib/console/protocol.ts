import type { ResponseOf, RouteName } from "../model/routes.js";

/** The page may call these routes, each as `POST /api/NAME`. None of them takes a command to run. */
export const PAGE_ROUTES = [
  "jobs",
  "job",
  "show",
  "tasks",
  "revisions",
  "logs",
  "history",
  "why",
  "capacity",
  "usage",
  "cancel",
  "retry",
  "skip",
  "hold",
  "release",
  "update",
] as const satisfies RouteName[];
export type PageRoute = (typeof PAGE_ROUTES)[number];

/** The printed URL hands the secret to the page in this query parameter. */
export const SECRET_PARAMETER = "secret";

export interface Outage {
  message: string;
  remedy: string;
}

/** All three results come with status 200, because the console's server did its part whatever the scheduler said. */
export type RelayResult<Name extends PageRoute = PageRoute> =
  { answer: ResponseOf<Name>; paused?: string } | { refusal: string } | { lost: Outage };
