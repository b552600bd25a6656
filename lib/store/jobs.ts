import { deflateRawSync } from "node:zlib";
import { LRUCache } from "lru-cache";
import type { JobSpec } from "../model/job.js";
import type { AdmittedJob, Job } from "../model/stored-job.js";
import { Documents, deserialize, type Versioned } from "./documents.js";
import { usedKeyItems } from "./job-keys.js";
import type { Retention } from "./retention.js";
import { admittedSpelling, jobSpelling } from "./spellings.js";
import { EXISTS, type Key, type Table } from "./table.js";

/** Under the 400 KB that an item may hold. */
const PART_BYTES = 350_000;
const CACHED_ITEMS = 1_000_000;

const jobKey = (id: string): Key => ({ pk: `JOB#${id}`, sk: "JOB" });
const partPrefix = (digest: string): string => `SPEC#${digest}#`;
const partKey = (id: string, digest: string, part: number): Key => ({
  pk: `JOB#${id}`,
  sk: `${partPrefix(digest)}${String(part).padStart(3, "0")}`,
});
const idKey = (id: string): Key => ({ pk: "JOBS-BY-ID", sk: id });
const timeKey = ({ id, submittedAt }: Job): Key => ({
  pk: "JOBS-BY-TIME",
  sk: `${new Date(submittedAt).toISOString()}#${id}`,
});

export class Jobs {
  private readonly documents: Documents<Job>;
  private readonly specs = new LRUCache<string, AdmittedJob>({
    maxSize: CACHED_ITEMS,
    sizeCalculation: ({ spec }) =>
      spec.groups.reduce((size, { items }) => size + 20 + (items?.length ?? 0), 0),
    fetchMethod: (id) => this.readAdmitted(id),
    ignoreFetchAbort: true,
  });

  constructor(
    private readonly table: Table,
    private readonly retention: Retention,
  ) {
    this.documents = new Documents(table, ({ ended }) => ended && retention.ofJob(ended.at), jobSpelling);
  }

  async get(id: string): Promise<Job | undefined> {
    return (await this.documents.read(jobKey(id)))?.value;
  }

  getMany(ids: string[]): Promise<Versioned<Job>[]> {
    return this.documents.readMany([...new Set(ids)].map(jobKey));
  }

  /** Returns the job that is stored, which is an earlier one if that had the same id. */
  create(job: Job): Promise<Job> {
    return this.documents.change(jobKey(job.id), (stored) => stored ?? job, true);
  }

  replace(job: Job, version: string): Promise<boolean> {
    return this.documents.write(jobKey(job.id), job, version);
  }

  change(id: string, change: (job: Job) => Job | Promise<Job>): Promise<Job> {
    return this.documents.change(jobKey(id), (job) => change(job ?? missing(id)));
  }

  /** Comes before `create`, so that a job never lacks its spec. */
  async putAdmitted(id: string, digest: string, admitted: AdmittedJob): Promise<void> {
    const data = deflateRawSync(JSON.stringify(admittedSpelling.write(admitted)), { level: 3 });
    const parts = Math.ceil(data.length / PART_BYTES);
    for (let part = 0; part < parts; part++) {
      const piece = data.subarray(part * PART_BYTES, (part + 1) * PART_BYTES);
      await this.table.put({ ...partKey(id, digest, part), data: piece });
    }
  }

  async admitted(id: string): Promise<AdmittedJob> {
    return (await this.specs.fetch(id)) ?? missing(id);
  }

  async spec(id: string): Promise<JobSpec> {
    return (await this.admitted(id)).spec;
  }

  /** Makes the job findable by a prefix of its id, by its age and by its key. */
  async index(job: Job): Promise<void> {
    const expiresAt = job.ended && this.retention.ofJob(job.ended.at);
    await Promise.all(
      [idKey(job.id), timeKey(job), ...usedKeyItems(job)].map((key) =>
        this.table.put({ ...key, id: job.id, expiresAt }),
      ),
    );
  }

  /** Lets the rest of the job's items expire with it, or keeps them again now that it is reopened. */
  async alignExpiry(job: Job): Promise<void> {
    const expiry = job.ended
      ? { set: [["expiresAt", this.retention.ofJob(job.ended.at)] as const] }
      : { remove: ["expiresAt"] };
    await this.index(job);
    let part = 0;
    while (await this.table.update(partKey(job.id, job.digest, part), { ...expiry, when: [EXISTS] })) part++;
  }

  async idsStartingWith(prefix: string, limit: number): Promise<string[]> {
    return (await this.table.query({ pk: idKey(prefix).pk, prefix, limit })).map(({ sk }) => sk);
  }

  async newestFirst(limit: number, after?: string): Promise<{ jobs: Job[]; next?: string }> {
    const entries = await this.table.query({ pk: "JOBS-BY-TIME", descending: true, limit, after });
    const jobs = (await this.getMany(entries.map(({ id }) => String(id)))).map(({ value }) => value);
    return {
      jobs: jobs.sort((a, b) => (timeKey(a).sk < timeKey(b).sk ? 1 : -1)),
      next: entries.length === limit ? entries.at(-1)?.sk : undefined,
    };
  }

  private async readAdmitted(id: string): Promise<AdmittedJob> {
    const { digest } = (await this.get(id)) ?? missing(id);
    const parts = await this.table.query({ pk: jobKey(id).pk, prefix: partPrefix(digest) });
    return admittedSpelling.read(deserialize(Buffer.concat(parts.map(({ data }) => data as Uint8Array))));
  }
}

function missing(id: string): never {
  throw new Error(`job ${id} is not in the table`);
}
