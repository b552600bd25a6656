import { ForbiddenError } from "../../model/errors.js";
import type { ParsedRequest, ResponseOf, RouteName } from "../../model/routes.js";
import type { Services } from "../core/services.js";

export interface Caller {
  user: string;
  /** Whether the call came by the admins' prefix, which IAM has let through. */
  admin: boolean;
  /** The whole IAM identity, a role's session included. */
  principal: string;
}

export type Operation<Name extends RouteName> = (
  services: Services,
  request: ParsedRequest<Name>,
  caller: Caller,
) => Promise<ResponseOf<Name>>;

/** The name that a role's caller goes by is the caller's own choice, so it counts only for a trusted role. */
export function userOf(principal: string, trustedRoles: readonly string[]): string {
  const [kind = "", ...names] = principal.split(":").slice(5).join(":").split("/");
  if (kind !== "assumed-role") return names.at(-1) ?? kind;
  const [role = "", chosenName = role] = names;
  return trustedRoles.includes(role) ? chosenName : role;
}

export function requireOwner({ user, admin }: Caller, owner: string, what: string): void {
  if (!admin && user !== owner) throw new ForbiddenError(`${what} belongs to ${owner}, and you are ${user}`);
}
