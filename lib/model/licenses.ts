import { z } from "zod";
import { accepting, wholeNumber } from "./fields.js";
import { MAX_LICENSE_NAME_LENGTH } from "./input-limits.js";

const LICENSE_NAME = new RegExp(String.raw`^[A-Za-z\d][\w.@-]{0,${MAX_LICENSE_NAME_LENGTH - 1}}$`);
const NAME_RULE = `a licence's name is up to ${MAX_LICENSE_NAME_LENGTH} letters, digits, dots, dashes, underscores and @`;

/** The configuration gives its totals in this form, and a group gives its needs. */
export const licensesSchema = z.record(z.string().regex(LICENSE_NAME), wholeNumber(0, 1_000_000), {
  error: (issue) =>
    issue.code === "invalid_key"
      ? NAME_RULE
      : accepting("names and counts, as in { matlab: 1 }").error(issue),
});
