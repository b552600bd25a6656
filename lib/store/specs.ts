import { deflateRawSync, inflateRawSync } from "node:zlib";
import { LRUCache } from "lru-cache";
import pMap from "p-map";
import { UnreadableError } from "../model/errors.js";
import type { GroupSpec, Item, JobSpec } from "../model/job.js";
import type { AdmittedJob, Job } from "../model/stored-job.js";
import { largestTaskBytes } from "../policy/placement/platform-limits.js";
import { matchColumnsOf } from "../policy/progress/links.js";
import { deserialize, serialize } from "./documents.js";
import { shareRepeats } from "./shared-values.js";
import { admittedSpelling } from "./spellings.js";
import type { Key, Table } from "./table.js";

type SpecRef = Pick<Job, "id" | "digest">;

export interface Header {
  job: SpecRef;
  admitted: AdmittedJob;
  /** This is the length of its JSON, in which a value that groups share counts once. */
  characters: number;
}

/** This stays under the 400 KB that an item may hold. */
const PART_BYTES = 350_000;
/**
 * A page ends with the item that takes it past this size, and an item has 128 KB at most. If all the items fit in
 * one page, they stay in the header.
 */
const PAGE_CHARACTERS = 64_000;
const CACHED_PAGES = 64;

const partPrefix = (digest: string): string => `SPEC#${digest}#`;
const keyOf = ({ id }: SpecRef, prefix: string, number: number): Key => ({
  pk: `JOB#${id}`,
  sk: `${prefix}${String(number).padStart(3, "0")}`,
});
export const partKey = (job: SpecRef, part: number): Key => keyOf(job, partPrefix(job.digest), part);
export const itemPageKey = (job: SpecRef, page: number): Key => keyOf(job, `ITEMS#${job.digest}#`, page);
const documentPrefix = (digest: string): string => `DOCUMENT#${digest}#`;
export const documentKey = (job: SpecRef, part: number): Key => keyOf(job, documentPrefix(job.digest), part);

/**
 * A spec is stored as a header, which is all that scheduling needs, and pages of items, which are read only to start
 * a task or to report on it. A spec of format 1 is a header that holds all its items.
 */
export class Specs {
  private readonly pages = new LRUCache<string, Item[], Key>({
    max: CACHED_PAGES,
    fetchMethod: async (_name, _stale, { context: key }) => {
      const item = await this.table.get(key);
      if (!item) throw new UnreadableError("a page of its items is missing");
      return deserialize<Item[]>(item.data);
    },
    ignoreFetchAbort: true,
  });

  constructor(private readonly table: Table) {}

  async put(job: SpecRef, admitted: AdmittedJob): Promise<void> {
    const { header, pages } = split(admitted);
    const parts = inParts(admittedSpelling.write(header), (part) => partKey(job, part));
    const items = pages.map((page, number) => ({ ...itemPageKey(job, number), data: serialize(page) }));
    await pMap([...parts, ...items], (item) => this.table.put(item), { concurrency: 8 });
  }

  /** The document is kept beside the spec only to be shown, so that the job can be run again. */
  async putDocument(job: SpecRef, document: unknown): Promise<void> {
    const parts = inParts(document, (part) => documentKey(job, part));
    await pMap(parts, (item) => this.table.put(item), { concurrency: 8 });
  }

  async documentText(job: SpecRef): Promise<string | undefined> {
    const data = await this.readParts(job, documentPrefix(job.digest));
    try {
      return data && inflateRawSync(data).toString();
    } catch {
      throw new UnreadableError("its stored document is damaged");
    }
  }

  async header(job: Job): Promise<Header> {
    const data = await this.readParts(job, partPrefix(job.digest));
    if (!data) throw new UnreadableError("its stored definition is missing");
    return deserialize<Header>(data, {
      read(stored: unknown): Header {
        const admitted = admittedSpelling.read(stored as AdmittedJob);
        if (admitted.spec.groups.length !== job.progress.groups.length)
          throw new RangeError("it lacks groups");
        const { groups, savedCharacters } = shareRepeats(admitted.spec.groups);
        return {
          job: { id: job.id, digest: job.digest },
          admitted: { ...admitted, spec: { ...admitted.spec, groups } },
          characters: JSON.stringify(stored).length - savedCharacters,
        };
      },
    });
  }

  /** Undoes what `split` did to a spec. */
  async whole({ job, admitted }: Header): Promise<JobSpec> {
    const { matchColumns: _, ...spec } = admitted.spec;
    const groups: GroupSpec[] = [];
    for (const { paged, largestTaskBytes: _, ...group } of spec.groups) {
      const positions =
        paged && Array.from({ length: paged.count ?? group.itemCount }, (_, at) => paged.first + at);
      groups.push(
        positions ? { ...group, items: await this.items(job, admitted.itemPages ?? [], positions) } : group,
      );
    }
    return { ...spec, groups };
  }

  /** `positions` count through all the job's paged items, and `starts` says where each page begins. */
  async items(job: SpecRef, starts: number[], positions: number[]): Promise<Item[]> {
    const items: Item[] = [];
    let [page, start]: [Item[] | undefined, number] = [undefined, 0];
    for (const position of positions) {
      if (!page?.[position - start]) {
        const number = starts.findLastIndex((first) => first <= position);
        const key = itemPageKey(job, number);
        [page, start] = [await this.pages.fetch(key.pk + key.sk, { context: key }), starts[number] ?? 0];
      }
      const item = page?.[position - start];
      if (!item) throw new UnreadableError("a page of its items is cut short");
      items.push(item);
    }
    return items;
  }

  private async readParts(job: SpecRef, prefix: string): Promise<Buffer | undefined> {
    const parts = await this.table.query({ pk: partKey(job, 0).pk, prefix });
    return parts.length > 0
      ? Buffer.concat(parts.map(({ data }) => Buffer.from(data as Uint8Array)))
      : undefined;
  }
}

function inParts(value: unknown, keyAt: (part: number) => Key): { pk: string; sk: string; data: Buffer }[] {
  const data = deflateRawSync(JSON.stringify(value), { level: 3 });
  return Array.from({ length: Math.ceil(data.length / PART_BYTES) }, (_, part) => ({
    ...keyAt(part),
    data: data.subarray(part * PART_BYTES, (part + 1) * PART_BYTES),
  }));
}

function split(admitted: AdmittedJob): { header: AdmittedJob; pages: Item[][] } {
  const { spec } = admitted;
  const pages: Item[][] = [];
  const itemPages: number[] = [];
  let [count, characters] = [0, Infinity];
  const page = ({ items, ...group }: GroupSpec): GroupSpec => {
    if (!items) return group;
    const first = count;
    for (const item of items) {
      if (characters >= PAGE_CHARACTERS) {
        pages.push([]);
        itemPages.push(count);
        characters = 0;
      }
      pages.at(-1)?.push(item);
      characters += JSON.stringify(item).length;
      count++;
    }
    const sized = items.some(({ size }) => size !== undefined);
    return {
      ...group,
      paged: { first, sized, ...(items.length !== group.itemCount && { count: items.length }) },
    };
  };
  const whole = spec.groups.map((group) => ({ ...group, largestTaskBytes: largestTaskBytes(group) }));
  const paged = whole.map(page);
  const withGroups = (groups: GroupSpec[]): AdmittedJob => ({
    ...admitted,
    spec: { ...spec, groups, matchColumns: matchColumnsOf(spec) },
  });
  return pages.length > 1
    ? { header: { ...withGroups(paged), itemPages }, pages }
    : { header: withGroups(whole), pages: [] };
}
