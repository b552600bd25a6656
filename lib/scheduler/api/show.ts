import { documentOfFormat1 } from "../../policy/admission/format-1-document.js";
import type { Operation } from "./caller.js";
import { findJob } from "./lookup.js";

/** Even if every character has to be escaped twice, a piece of this length fits in a reply. */
const PIECE_CHARACTERS = 500_000;

export const show: Operation<"show"> = async (services, request) => {
  const { jobs } = services.store;
  const job = await findJob(services, request.job);
  const [{ spec, folder }, stored] = await Promise.all([jobs.admitted(job.id), jobs.documentText(job)]);
  const text = stored ?? JSON.stringify(documentOfFormat1(spec));
  return { id: job.id, folder, json: text.match(new RegExp(`.{1,${PIECE_CHARACTERS}}`, "gsu")) ?? [] };
};
