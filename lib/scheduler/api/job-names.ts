import { InputError, NotFoundError, quote } from "../../model/errors.js";
import { oneLine } from "../../model/visible.js";
import type { Services } from "../core/services.js";
import type { Caller } from "./caller.js";

const LAST = "last";
const IDS_SHOWN = 10;
/** Jobs of format 1 have to be read to learn their names, so only this many of the newest are searched. */
const FORMAT_1_SEARCH = { page: 100, pages: 200 };

/** Returns the id that `last` or a name stands for. Any other text is returned as it is, as an id or its prefix. */
export async function resolveJobName(services: Services, text: string, { user }: Caller): Promise<string> {
  if (/^[0-9a-f]{16}$/.test(text)) return text;
  const { jobIndex } = services.store;
  const name = text === LAST ? undefined : text;
  const [indexed, prefixed] = await Promise.all([
    jobIndex.newestOf(user, name),
    /^[0-9a-f]{1,15}$/.test(text) ? jobIndex.idsStartingWith(text, IDS_SHOWN) : [],
  ]);
  const named = indexed ?? (prefixed.length > 0 ? undefined : await newestOfFormat1(services, user, name));
  if (named === undefined) {
    if (text === LAST)
      throw new NotFoundError(`there is no last job: ${oneLine(user)} has none that is kept`);
    return text;
  }
  const others = prefixed.filter((id) => id !== named);
  if (others.length === 0) return named;
  throw new InputError(
    `${quote(text)} is the name of job ${named}, and the start of ${others.join(", ")}: give the id`,
  );
}

async function newestOfFormat1(
  { store }: Services,
  user: string,
  name?: string,
): Promise<string | undefined> {
  let after: string | undefined;
  for (let page = 0; page < FORMAT_1_SEARCH.pages; page++) {
    const entries = await store.jobIndex.newestOfFormat1(FORMAT_1_SEARCH.page, after);
    const jobs = await store.jobs.getManyUnexpired(entries.map(({ id }) => id));
    const found = jobs.find((job) => job.user === user && (name ?? job.name) === job.name);
    if (found || entries.length < FORMAT_1_SEARCH.page) return found?.id;
    after = entries.at(-1)?.sk;
  }
  return undefined;
}
