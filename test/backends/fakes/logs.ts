import { check, type Json } from "./service.js";

/** This is far below the service's 10,000, so that a short log has several pages. */
const LINES_PER_PAGE = 100;

/** Fakes GetLogEvents. It answers a first call with an empty page, as the service may. */
export function logs(streams: Map<string, string[]>): Record<string, (request: Json) => Json> {
  return {
    GetLogEvents({ logStreamName, startFromHead, nextToken, limit = LINES_PER_PAGE }) {
      const lines = streams.get(logStreamName);
      check(lines, "The specified log stream does not exist.", "ResourceNotFoundException");
      const page = (from: number, to: number) => ({
        events: lines.slice(from, to).map((message) => ({ message })),
        nextBackwardToken: `b/${from}`,
        nextForwardToken: `f/${to}`,
      });
      if (!nextToken) return startFromHead ? page(0, 0) : page(lines.length, lines.length);
      check(
        /^[fb]\/\d+$/.test(nextToken),
        "The specified nextToken is invalid.",
        "InvalidParameterException",
      );
      const at = Number(nextToken.slice(2));
      if (nextToken.startsWith("b")) return page(Math.max(0, at - limit), at);
      check(startFromHead, "A forward token needs startFromHead.", "InvalidParameterException");
      return page(at, Math.min(lines.length, at + limit));
    },
  };
}
