import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { IncomingHttpHeaders } from "node:http";

const newSecret = (): string => randomBytes(24).toString("base64url");
const digest = (text: string): Buffer => createHash("sha256").update(text).digest();
const isSame = (given: string | null | undefined, wanted: string): boolean =>
  timingSafeEqual(digest(given ?? ""), digest(wanted));

/**
 * The page's own files hold no data, so anyone may read them. Data needs the secret, which the page keeps in its
 * origin's storage and sends in a header. A cookie would not do, because a browser sends it to every port of a host.
 */
export class Guard {
  readonly secret = newSecret();
  /**
   * The ticket is traded once for the secret. Other users can read a browser's command line, so only the
   * ticket goes there.
   */
  readonly ticket = newSecret();
  private isTicketUsed = false;
  private readonly hosts: string[];

  constructor(port: number) {
    this.hosts = ["127.0.0.1", "localhost"].map((name) => new URL(`http://${name}:${port}`).host);
  }

  isOwnSite({ host = "", origin }: IncomingHttpHeaders): boolean {
    return this.hosts.includes(host) && (origin === undefined || origin === `http://${host}`);
  }

  isSecret(given: string | null | undefined): boolean {
    return isSame(given, this.secret);
  }

  takeTicket(given: string | null): boolean {
    if (this.isTicketUsed || !isSame(given, this.ticket)) return false;
    this.isTicketUsed = true;
    return true;
  }

  mayCall({ authorization }: IncomingHttpHeaders): boolean {
    return isSame(authorization, `Bearer ${this.secret}`);
  }
}
