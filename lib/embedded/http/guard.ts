import { timingSafeEqual } from "node:crypto";
import { ServiceError } from "../errors.js";
import { allows, type Role } from "../template/roles.js";
import type { Request } from "./messages.js";
import { ALGORITHM, type Credentials, MUST_BE_SIGNED, signatureOf, signingKey } from "./signature.js";

export interface Caller {
  arn: string;
  credentials: Credentials;
  /** The holder of the state folder's secret has no role, and may do anything. */
  role?: Role;
}

interface SignatureClaim {
  caller: Caller;
  scope: string;
  service: string;
  signedHeaders: string[];
  signature: string;
}

const AUTHORIZATION = new RegExp(
  `^${ALGORITHM} Credential=([^/]+)/(\\d{8}/[\\w-]+/([\\w-]+)/aws4_request), ?SignedHeaders=([^,]+), ?Signature=([0-9a-f]{64})$`,
);
const MAX_SKEW_MS = 15 * 60_000;
const MAX_CACHED_KEYS = 256;

/** Identifies the sender of a request by its signature. */
export class Guard {
  private readonly callers: Map<string, Caller>;
  private readonly keys = new Map<string, Buffer>();

  constructor(callers: Caller[]) {
    this.callers = new Map(callers.map((caller) => [caller.credentials.accessKeyId, caller]));
  }

  /** Checks what it can from the headers alone, so that the body of a stranger's request need not be read. */
  checkHeaders(headers: Request["headers"]): SignatureClaim {
    if (headers.authorization === undefined) {
      const remedy = "`drover env` prints the credentials for this runtime.";
      throw new ServiceError(
        "MissingAuthenticationTokenException",
        `The request is not signed. ${remedy}`,
        403,
      );
    }
    const [, keyId = "", scope, service, names, signature] = AUTHORIZATION.exec(headers.authorization) ?? [];
    const signedHeaders = names?.split(";") ?? [];
    const mustBeSigned = MUST_BE_SIGNED.filter((name) => name in headers);
    if (!scope || !service || !signature || !mustBeSigned.every((name) => signedHeaders.includes(name))) {
      throw new ServiceError(
        "IncompleteSignatureException",
        "The request has no complete Signature Version 4.",
        403,
      );
    }
    const caller = this.callers.get(keyId);
    if (!caller)
      throw new ServiceError("UnrecognizedClientException", "The access key is not this runtime's.", 403);
    const date = headers["x-amz-date"] ?? "";
    const signedAt = Date.parse(date.replace(/^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)/, "$1-$2-$3T$4:$5:"));
    if (!(Math.abs(Date.now() - signedAt) <= MAX_SKEW_MS)) {
      throw new ServiceError(
        "InvalidSignatureException",
        "Signature expired: its date is not within 15 minutes of now.",
        403,
      );
    }
    return { caller, scope, service, signedHeaders, signature };
  }

  /** Returns the caller, and the service for which the request was signed. */
  verify(request: Request): { caller: Caller; service: string } {
    const { caller, scope, service, signedHeaders, signature } = this.checkHeaders(request.headers);
    const expected = signatureOf(request, signedHeaders, scope, this.keyFor(caller.credentials, scope));
    if (!timingSafeEqual(Buffer.from(expected), Buffer.from(signature))) {
      throw new ServiceError(
        "InvalidSignatureException",
        "The signature does not match. Check the secret access key.",
        403,
      );
    }
    return { caller, service };
  }

  private keyFor({ accessKeyId, secretAccessKey }: Credentials, scope: string): Buffer {
    if (this.keys.size >= MAX_CACHED_KEYS) this.keys.clear();
    const name = `${accessKeyId}/${scope}`;
    const key = this.keys.get(name) ?? signingKey(secretAccessKey, scope);
    this.keys.set(name, key);
    return key;
  }
}

export function authorize(
  { arn, role }: Pick<Caller, "arn" | "role">,
  action: string,
  resource: string,
): void {
  if (!role || allows(role, action, resource)) return;
  throw new ServiceError(
    "AccessDeniedException",
    `User: ${arn} is not authorized to perform: ${action} on resource: ${resource} because no identity-based policy allows the ${action} action`,
    // The REST services answer 403, and the JSON services answer 400.
    /^(lambda|batch|execute-api):/.test(action) ? 403 : 400,
  );
}
